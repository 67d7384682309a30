"""Averages and copies of models."""

import copy
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from fedbench.core.torch_internals import copy_all, lerp_all
from fedbench.training.batches import Client

Model = TypeVar("Model", bound=nn.Module)

# The last client to send each model. Clients take turns on one working copy, so its earlier updates are gone.
_senders: WeakKeyDictionary[nn.Module, int] = WeakKeyDictionary()


def _state(model: nn.Module) -> tuple[list[Tensor], list[Tensor]]:
    """The floating-point tensors of its state dict, and the others."""
    tensors = [each for each in model.state_dict(keep_vars=True).values() if isinstance(each, Tensor)]
    return [each for each in tensors if each.is_floating_point()], [e for e in tensors if not e.is_floating_point()]


@torch.no_grad()
def _copy(targets: tuple[list[Tensor], ...], sources: tuple[list[Tensor], ...]) -> None:
    for own, other in zip(targets, sources, strict=True):
        if [each.shape for each in own] != [each.shape for each in other]:
            raise ValueError("the two models differ in their shapes")
        if own:
            copy_all(own, other)


def copy_weights(target: nn.Module, source: nn.Module) -> None:
    """Gives `target` the parameters and BatchNorm statistics of `source`."""
    _copy(_state(target), _state(source))


@dataclass(frozen=True)
class Update:
    """One client's model and weight for aggregation. The model is valid only until the next update is read."""

    client: Client
    model: nn.Module  # after local training
    weight: float = 1  # in the average

    def __post_init__(self) -> None:
        _senders[vars(self)["model"]] = self.client.index

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if name == "model" and _senders[value] != self.client.index:
            remedy = "To keep every client's model, take `frozen_copy(update.model)` as each update comes."
            raise RuntimeError(f"another client has since trained on the model of this update. {remedy}")
        return value


class Average:
    """A running weighted mean of parameters and BatchNorm statistics. Integer buffers take the maximum."""

    def __init__(self) -> None:
        self._means: list[Tensor] = []
        self._counters: list[Tensor] = []
        self._weight = 0.0

    def __bool__(self) -> bool:
        return bool(self._weight)

    @torch.no_grad()
    def add(self, model: nn.Module, weight: float = 1) -> None:
        """Adds a model to the mean. Its tensors are read at once, so it may change afterwards."""
        if not weight:
            return
        values, counters = _state(model)
        if self._weight:
            lerp_all(self._means, values, weight / (self._weight + weight))
            self._counters = [torch.maximum(*pair) for pair in zip(self._counters, counters, strict=True)]
        else:
            self._means, self._counters = ([tensor.clone() for tensor in part] for part in (values, counters))
        self._weight += weight

    def write_to(self, model: nn.Module) -> None:
        """Sets `model` to the mean. It stays as it is if nothing was added."""
        if self._weight:
            _copy(_state(model), (self._means, self._counters))


def to_vector(model: nn.Module) -> Tensor:
    """Returns all of `model.parameters()`, in their order and each as `reshape(-1)`, as one vector."""
    return torch.cat([weight.reshape(-1) for weight in model.parameters()])


@torch.no_grad()
def from_vector(vector: Tensor, model: nn.Module) -> None:
    """Sets a model's parameters from a vector such as `to_vector` gives."""
    weights = list(model.parameters())
    for weight, values in zip(weights, vector.split([each.numel() for each in weights]), strict=True):
        weight.copy_(values.view(weight.shape))


def frozen_copy(model: Model) -> Model:
    """A copy of a model that gets no gradient, and that no optimizer updates."""
    return copy.deepcopy(model).requires_grad_(False)


@torch.no_grad()
def follow(target: nn.Module, source: nn.Module, keep: float) -> None:
    """Updates an exponential moving average: target ← keep · target + (1 - keep) · source. Buffers are unchanged."""
    lerp_all(list(target.parameters()), list(source.parameters()), 1 - keep)
