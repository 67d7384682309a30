"""Converts plain values to and from a form that a checkpoint can load without running code."""

import random
from collections import OrderedDict
from typing import Any

import numpy as np
import torch
from torch import Tensor

_KIND = "__kind__"


def stored(value: Any) -> Any:
    """A copy of `value` that a checkpoint can hold.

    It accepts numbers, text, tensors, arrays, random generators, and lists and dicts of them. Anything else raises
    TypeError.
    """
    if type(value) in (bool, int, float, str, type(None)):
        return value
    if type(value) is Tensor:
        return value.detach().clone()
    if type(value) in (list, tuple):
        return type(value)(stored(item) for item in value)
    if type(value) in (dict, OrderedDict):
        keys = (key.item() if isinstance(key, np.generic) else stored(key) for key in value)
        return type(value)(zip(keys, (stored(item) for item in value.values()), strict=True))
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return {_KIND: "array", "state": torch.from_numpy(np.array(value))}
    if isinstance(value, torch.Generator):
        return {_KIND: "torch", "state": value.get_state(), "device": str(value.device)}
    if isinstance(value, np.random.Generator) and type(value.bit_generator) is np.random.PCG64:
        return {_KIND: "numpy", "state": value.bit_generator.state}
    if isinstance(value, np.random.RandomState):
        name, key, *rest = value.get_state()
        return {_KIND: "older numpy", "state": (name, np.asarray(key).tolist(), *rest)}
    if type(value) is random.Random:
        return {_KIND: "python", "state": value.getstate()}
    raise TypeError(f"it is a {type(value).__name__}, not a tensor or a plain value")


def restored(saved: Any, device: torch.device) -> Any:
    if is_wrapped(saved):
        return _rebuilt(saved[_KIND], saved["state"], saved.get("device"))
    if isinstance(saved, dict):
        return type(saved)((key, restored(item, device)) for key, item in saved.items())
    if isinstance(saved, list | tuple):
        return type(saved)(restored(item, device) for item in saved)
    return saved.to(device, copy=True) if isinstance(saved, Tensor) else saved


def is_wrapped(saved: Any) -> bool:
    """Whether `saved` is a dict that encodes an array or a random generator."""
    return isinstance(saved, dict) and _KIND in saved


def _rebuilt(kind: str, state: Any, device: str | None) -> Any:
    if kind == "array":
        return state.numpy().copy()[()]  # `[()]` turns a 0-d array back into a scalar.
    if kind == "torch":
        return torch.Generator(device).set_state(state)
    if kind == "numpy":
        generator = np.random.default_rng()
        generator.bit_generator.state = state
        return generator
    if kind == "older numpy":
        older = np.random.RandomState()
        older.set_state(state)
        return older
    of_python = random.Random()
    of_python.setstate(state)
    return of_python
