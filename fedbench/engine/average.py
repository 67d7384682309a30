"""Averages of models: over clients, and over time."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn

Model = TypeVar("Model", bound=nn.Module)


class Average:
    """A running weighted mean of parameters and BatchNorm statistics. Integer buffers take the maximum."""

    def __init__(self) -> None:
        self._state: dict[str, Tensor] = {}
        self._weight = 0.0

    def add(self, model: nn.Module, weight: float = 1) -> None:
        if not weight:
            return
        self._weight += weight
        for name, tensor in model.state_dict().items():
            if name not in self._state:
                self._state[name] = tensor.clone()
            elif tensor.is_floating_point():
                self._state[name].lerp_(tensor, weight / self._weight)
            else:
                self._state[name] = torch.maximum(self._state[name], tensor)

    def write_to(self, model: nn.Module) -> None:
        """Leaves `model` unchanged if nothing was added."""
        if self._state:
            model.load_state_dict(self._state)


def frozen_copy(model: Model) -> Model:
    """A copy that gets no gradient, and that no optimizer moves."""
    return copy.deepcopy(model).requires_grad_(False)


@torch.no_grad()
def follow(target: nn.Module, source: nn.Module, keep: float) -> None:
    """target ← keep · target + (1 - keep) · source, for the parameters. BatchNorm's statistics stay the target's."""
    torch._foreach_lerp_(list(target.parameters()), list(source.parameters()), 1 - keep)
