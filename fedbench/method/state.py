"""Captures and restores a method's attributes, so that no method has save code."""

import copy
from collections import OrderedDict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fedbench.core import plain_values
from fedbench.method.base import Method
from fedbench.models.cpu.layers import accelerate
from fedbench.models.modules import extras, restore_extras
from fedbench.training.federation import Federation
from fedbench.training.learner import Learner
from fedbench.training.local_training import ClientLearners

_STATEFUL = (nn.Module, Learner, ClientLearners, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler)
_LOADS_IN_PLACE = "__state_dict__"


class MethodState:
    """Builds a method, sets it up on the device, and tracks all the attributes that are the method's own."""

    def __init__(self, method_class: type[Method], federation: Federation, options: dict[str, Any]) -> None:
        self._device = federation.device
        self.method = method_class(federation, method_class.Options(**options))
        federation.begin(0)
        self.method.setup()
        self._built = {id(found): found for found in _stateful(self._own())}
        for found in self._built.values():
            if isinstance(found, nn.Module):
                accelerate(found).to(self._device)
        models = (each.model if isinstance(each, Learner) else each for each in self._built.values())
        federation.server.models = [part for each in models if isinstance(each, nn.Module) for part in each.modules()]
        for name, value in self._own().items():
            setattr(self.method, name, _placed(value, self._device))

    def capture(self) -> dict[str, Any]:
        return {name: self._capture(value, f"self.{name}") for name, value in self._own().items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name in self._own().keys() - state.keys():
            delattr(self.method, name)
        for name, saved in state.items():
            if isinstance(own := vars(self.method).get(name), nn.Parameter):  # An optimizer may hold it.
                own.data = self._restore(saved).data
            else:
                setattr(self.method, name, self._restore(saved))

    def _own(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self.method).items() if name not in self.method._given}

    def _capture(self, value: Any, path: str) -> Any:
        if isinstance(value, _STATEFUL):
            if id(value) not in self._built:
                raise TypeError(f"{path} cannot be checkpointed: make models, learners and optimizers in `setup`")
            rest = extras(value) if isinstance(value, nn.Module) else None
            return {_LOADS_IN_PLACE: list(self._built).index(id(value)), "state": value.state_dict(), "extras": rest}
        if type(value) in (dict, OrderedDict):
            keys = (self._capture(key.item() if isinstance(key, np.generic) else key, path) for key in value)
            return type(value)((key, self._capture(value[key], f"{path}[{key!r}]")) for key in keys)
        if type(value) in (list, tuple):
            return type(value)(self._capture(item, f"{path}[{index}]") for index, item in enumerate(value))
        try:
            return value if isinstance(value, Tensor) else plain_values.stored(value)
        except TypeError as error:
            raise TypeError(f"{path} cannot be checkpointed: {error}") from None

    def _restore(self, saved: Any) -> Any:
        if isinstance(saved, dict) and _LOADS_IN_PLACE in saved:
            built = list(self._built.values())[saved[_LOADS_IN_PLACE]]
            # An optimizer would keep the checkpoint's own tensors.
            is_optimizer = isinstance(built, torch.optim.Optimizer)
            built.load_state_dict(copy.deepcopy(saved["state"]) if is_optimizer else saved["state"])
            if isinstance(built, nn.Module):
                restore_extras(built, saved["extras"], self._device)
            return built
        if isinstance(saved, dict) and not plain_values.is_wrapped(saved):
            return type(saved)((key, self._restore(item)) for key, item in saved.items())
        if isinstance(saved, list | tuple):
            return type(saved)(self._restore(item) for item in saved)
        return plain_values.restored(saved, self._device)


def _placed(value: Any, device: torch.device) -> Any:
    """`value` with all the tensors within it on the device. Its lists, dicts and parameters stay the same objects."""
    if isinstance(value, nn.Parameter):
        value.data = value.data.to(device)
    elif isinstance(value, Tensor):
        return value.to(device)
    elif isinstance(value, list | dict):
        for key in range(len(value)) if isinstance(value, list) else list(value):
            value[key] = _placed(value[key], device)
    elif type(value) is tuple:
        return tuple(_placed(item, device) for item in value)
    return value


def _stateful(value: Any) -> list[Any]:
    """The models and learners within `value`, in a fixed order."""
    if isinstance(value, dict | list | tuple):
        return [found for item in (value.values() if isinstance(value, dict) else value) for found in _stateful(item)]
    return [value] if isinstance(value, _STATEFUL) else []
