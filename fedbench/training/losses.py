"""Loss terms that several methods share. All keep shapes fixed and never read a value back from the device."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench.data.arrays import UNLABELED


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of `values` (B,) where `mask` is true, or 0 if it never is."""
    return (values * mask).sum() / mask.sum().clamp_min(1)


def masked_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean cross-entropy of the samples that have a label."""
    return masked_mean(F.cross_entropy(logits, labels, ignore_index=UNLABELED, reduction="none"), labels != UNLABELED)


def kl_divergence(target: Tensor, logits: Tensor) -> Tensor:
    """KL(target ‖ softmax(logits)) for each sample. `target` holds probabilities."""
    return F.kl_div(logits.log_softmax(-1), target, reduction="none").sum(-1)


def squared_distance(model: nn.Module, fixed: nn.Module) -> Tensor:
    """‖w - w'‖² over the parameters. Only `model` gets a gradient."""
    pairs = zip(model.parameters(), fixed.parameters(), strict=True)
    return torch.stack([F.mse_loss(own, other.detach(), reduction="sum") for own, other in pairs]).sum()


def nt_xent(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """SimCLR's loss on two views' embeddings (B, D): each of the 2B must pick out its partner among the others."""
    embeddings = F.normalize(torch.cat([first, second]), dim=1)
    position = torch.arange(len(embeddings), device=embeddings.device)
    logits = (embeddings @ embeddings.T / temperature).masked_fill(position[:, None] == position, -torch.inf)
    return F.cross_entropy(logits, position.roll(len(first)))
