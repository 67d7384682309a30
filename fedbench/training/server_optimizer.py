"""The server's optimizers of Reddi et al., "Adaptive Federated Optimization", ICLR 2021."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Literal

import torch
from torch import Tensor, nn

from fedbench.core.errors import InputError
from fedbench.core.settings import Settings
from fedbench.models.modules import extras, restore_extras

_SECOND_DECAY, _EPSILON = 0.999, 1e-3
_DEFAULT_LR = {"momentum": 1.0, "adam": 0.01, "yogi": 0.01}


class ServerOptimizer(nn.Module):
    """Treats the way from the global model to the clients' mean as a negative gradient. Make it in `setup`."""

    def __init__(
        self, kind: Literal["momentum", "adam", "yogi"], lr: float | None = None, momentum: float = 0.9
    ) -> None:
        super().__init__()
        self.kind, self.lr, self.momentum, self.steps = kind, lr or _DEFAULT_LR[kind], momentum, 0
        self._moments: list[list[Tensor]] = []  # for each weight, m and perhaps v

    @contextmanager
    def stepping(self, model: nn.Module) -> Iterator[None]:
        """Set `model` to the clients' mean within this block, and it takes a step towards that mean instead.

        Buffers and frozen weights keep the plain mean, since momentum could make a variance negative.
        """
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        before = [weight.detach().clone() for weight in weights]
        yield
        if not self.steps:
            self._moments = [[torch.zeros_like(old) for _ in range(1 + (self.kind != "momentum"))] for old in before]
        self.steps += 1
        with torch.no_grad():
            for weight, old, moments in zip(weights, before, self._moments, strict=True):
                weight.copy_(old + self.lr * self._direction(weight - old, *moments))

    def _direction(self, change: Tensor, mean: Tensor, square: Tensor | None = None) -> Tensor:
        if square is None:
            return mean.mul_(self.momentum).add_(change)
        mean.lerp_(change, 1 - self.momentum)
        gap = change.square() - square
        square.add_(gap if self.kind == "adam" else change.square() * gap.sign(), alpha=1 - _SECOND_DECAY)
        correction: float = (1 - _SECOND_DECAY**self.steps) ** 0.5 / (1 - self.momentum**self.steps)
        return correction * mean / (square.sqrt() + _EPSILON)


class ServerRule:
    """The suite's `server_optimizer`, with a state for each model that a method aggregates."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._optimizers: dict[int, ServerOptimizer] = {}
        self.models: list[nn.Module] = []  # all that `setup` has made, in an order that a resume repeats

    @property
    def is_unused(self) -> bool:
        """Whether the suite asks for an optimizer that has not yet taken a step."""
        return self._settings.server_optimizer != "average" and not self._optimizers

    def stepping(self, model: nn.Module) -> AbstractContextManager[None]:
        if self._settings.server_optimizer == "average":
            return nullcontext()
        if model not in self.models:
            raise InputError("`server_optimizer` keeps a state for the model that is aggregated, so make it in `setup`")
        return self._optimizer(self.models.index(model)).stepping(model)

    def state_dict(self) -> dict[int, Any]:
        return {number: extras(optimizer) for number, optimizer in self._optimizers.items()}

    def load_state_dict(self, state: dict[int, Any], device: torch.device) -> None:
        for number, saved in state.items():
            restore_extras(self._optimizer(number), saved, device)

    def _optimizer(self, number: int) -> ServerOptimizer:
        assert self._settings.server_optimizer != "average"
        new = ServerOptimizer(self._settings.server_optimizer, self._settings.server_lr)
        return self._optimizers.setdefault(number, new)
