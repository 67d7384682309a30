"""A simulated GPU, which finds device mismatches on a machine with no GPU. It computes on the CPU.

A tensor is on it if its storage carries a mark. Like CUDA, it refuses a call that mixes its tensors with the CPU's,
unless those are scalars or indices. It does not look inside torch's own functions, and has no streams, graphs
or generators.
"""

import copy
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from fedbench.core.torch_internals import tree_leaves

DEVICE = torch.device("cpu", 1)  # torch drops the index, so `PretendDevice` has to remember it.

# These functions accept arguments on either device, and put the result on the first argument's.
_COPYING = {"copy_", "_foreach_copy_", "__set__", "view_as", "expand_as", "reshape_as", "new_tensor"}
_INDEXING = {"__getitem__", "__setitem__"}
_HARMLESS = {"_has_compatible_shallow_copy_type", "_parse_to", "is_set_to", "untyped_storage"}
_NUMPY = {"numpy", "__array__"}


class PretendDevice(TorchFunctionMode):
    """A torch function mode in which `DEVICE` behaves as a separate device from the CPU."""

    def __torch_function__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in _HARMLESS:
            return func(*args, **kwargs)
        if name == "__get__" and func.__self__.__name__ in ("device", "is_cpu") and is_on_device(args[0]):
            return DEVICE if func.__self__.__name__ == "device" else False
        if name in _NUMPY and is_on_device(args[0]):
            raise TypeError("a tensor on a GPU cannot become a NumPy array. Call `.cpu()` on it first")
        if name == "__deepcopy__":
            return _placed(copy.deepcopy(args[0], args[1]), is_on_device(args[0]), ())

        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        there = _destination(name, args, kwargs)
        if there is None:
            there = _checked(name, args, tensors)
        return _placed(func(*args, **kwargs), there, tensors if _moves(name) else ())


def is_on_device(tensor: Tensor) -> bool:
    with suppress(RuntimeError, NotImplementedError):  # Sparse tensors and those of `torch.func` have no storage.
        return getattr(tensor.untyped_storage(), "is_on_device", False)
    return True


def _moves(name: str) -> bool:
    return name in ("to", "cpu", "type_as", "as_tensor", "asarray")


def _destination(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | None:
    """True if the call asks for the device, False if it asks for the CPU, and None if it asks for neither."""
    if name == "cpu":
        return False
    for target in (kwargs.get("device"), *(args[1:2] if name in ("to", "type_as") else ())):
        if isinstance(target, Tensor):
            return is_on_device(target)
        if isinstance(target, str | torch.device):
            return torch.device(target) == DEVICE
    return None


def _checked(name: str, args: tuple[Any, ...], tensors: list[Tensor]) -> bool:
    """Whether the call computes on the device. Raises where CUDA would."""
    on_cpu = [each for each in tensors if not is_on_device(each)]
    if len(on_cpu) in (0, len(tensors)) or name in _COPYING:
        return bool(tensors) and is_on_device(tensors[0])
    first_is_there = is_on_device(tensors[0])
    if name in _INDEXING:
        is_allowed = first_is_there or all(not each.ndim for each in tensors if is_on_device(each))
        there = first_is_there
    else:
        is_in_place = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
        is_joining = name in ("stack", "cat")
        is_allowed = not (any(each.ndim for each in on_cpu) or is_joining or (is_in_place and not first_is_there))
        there = True
    if not is_allowed:
        raise RuntimeError(f"`{name}` has tensors on a GPU and on the CPU. Make a new one with `device=other.device`")
    return there


def _placed(result: Any, there: bool, sources: Any) -> Any:
    """Marks the result as on the device if `there`.

    A move between devices is copied here, because torch sees only one device and would return the source itself.
    """
    if sources and isinstance(result, Tensor) and is_on_device(result) != there:
        result = result.clone()
    for each in tree_leaves(result) if there else ():
        if isinstance(each, Tensor):
            with suppress(RuntimeError, NotImplementedError):
                each.untyped_storage().is_on_device = True  # type: ignore[attr-defined]
    return result
