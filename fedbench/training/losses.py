"""Loss terms that several methods share. All keep shapes fixed and never read a value back from the device."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function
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


class _SquaredDistance(Function):
    """One node for all the tensors. A node for each would take a tenth of a small model's step."""

    @staticmethod
    def forward(context: Any, fixed: list[Tensor], *weights: Tensor) -> Tensor:
        context.save_for_backward(*weights)
        context.fixed, context.differences = fixed, [own - other for own, other in zip(weights, fixed, strict=True)]
        return torch.stack([each.square().sum() for each in context.differences]).sum()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        differences, factor = context.differences, 2 * gradient
        if torch.is_grad_enabled():  # A second derivative will be taken, so they need a history.
            differences = [own - other for own, other in zip(context.saved_tensors, context.fixed, strict=True)]
        return None, *(each * factor for each in differences)


def squared_distance(model: nn.Module, fixed: nn.Module) -> Tensor:
    """‖w - w'‖² over the parameters. Only `model` gets a gradient."""
    distance: Tensor = _SquaredDistance.apply([each.detach() for each in fixed.parameters()], *model.parameters())
    return distance


def nt_xent(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """SimCLR's loss on two views' embeddings (B, D): each of the 2B must pick out its partner among the others."""
    embeddings = F.normalize(torch.cat([first, second]), dim=1)
    position = torch.arange(len(embeddings), device=embeddings.device)
    logits = (embeddings @ embeddings.T / temperature).masked_fill(position[:, None] == position, -torch.inf)
    return F.cross_entropy(logits, position.roll(len(first)))
