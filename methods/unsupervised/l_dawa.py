"""Rehman et al., "L-DAWA: Layer-wise Divergence Aware Weight Aggregation", ICCV 2023."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from fedbench import Update, changing_buffers

from .f_simclr import FSimCLR


def agreement(own: Tensor, shared: Tensor) -> Tensor:
    """The cosine between two tensors. It is 1 if either is zero, as a bias is at first, and so has no direction."""
    lengths = own.norm() * shared.norm()
    return torch.where(lengths > 0, (own * shared).sum() / lengths, 1).clamp_max(1)


def layers(model: nn.Module) -> list[Tensor]:
    """The weights and the statistics that training changes."""
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    return [*trained, *(buffer for buffer in changing_buffers(model) if buffer.is_floating_point())]


class LDawa(FSimCLR):
    """SimCLR, where the server scales each layer of a client by its cosine with that layer of the global model."""

    name = "l_dawa"

    def aggregate(self, model: nn.Module, updates: Iterable[Update]) -> None:
        super().aggregate(model, (Update(each.client, self.scaled(each.model, model)) for each in updates))

    @torch.no_grad()
    def scaled(self, upload: nn.Module, shared: nn.Module) -> nn.Module:
        for own, other in zip(layers(upload), layers(shared), strict=True):
            own *= (cosine := agreement(own, other))
            self.log("layer_cosine", cosine)
        return upload
