"""Model averaging."""

import torch
from torch import Tensor, nn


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
