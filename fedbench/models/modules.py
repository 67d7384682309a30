"""What a module holds besides its state dict: its modes, what is frozen, and its other buffers and attributes."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from fedbench.core import plain_values

# Attributes that `mark_frozen` gives a module, and that its copies inherit.
_STAYS_IN_EVAL, _FROZEN = "_stays_in_eval", "_frozen_weights"
_TORCHS_OWN = frozenset(vars(nn.Module())) - {"training"}


def mark_frozen(model: nn.Module) -> None:
    """Notes what a new model's author has frozen: the weights without a gradient, and the modules in eval mode.

    A model that is wholly in eval mode is taken to be left so by accident, as after measuring its width. Only its parts
    whose weights are all frozen stay in that mode.
    """
    parts = [model] if model.training else [module for module in model.modules() if _has_only_frozen_weights(module)]
    for module in (module for part in parts for module in part.modules() if not module.training):
        vars(module)[_STAYS_IN_EVAL] = True
    for module in model.modules():
        if frozen := [name for name, weight in module.named_parameters(recurse=False) if not weight.requires_grad]:
            vars(module)[_FROZEN] = tuple(frozen)


def _has_only_frozen_weights(module: nn.Module) -> bool:
    return {weight.requires_grad for weight in module.parameters()} == {False}


def start_training(model: nn.Module) -> None:
    """`model.train()`, except for the frozen modules."""
    model.train()
    for module in model.modules():
        if _STAYS_IN_EVAL in vars(module):
            module.training = False


@contextmanager
def keeping_modes(model: nn.Module) -> Iterator[None]:
    """Restores each submodule's train or eval mode when the block ends."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        yield
    finally:
        model.train(modes[0][1])  # A model may override this, to do more than set flags.
        for module, mode in modes:
            if module.training != mode:
                module.training = mode


def changing_tensors(model: nn.Module) -> dict[Tensor, int]:
    """Maps each tensor of the state dict that is not frozen to its size, counting any entries dropped for speed."""
    found: dict[Tensor, int] = {}
    for module in model.modules():
        own = vars(module)
        for name, weight in module._parameters.items():
            if weight is not None and (weight.requires_grad or name not in own.get(_FROZEN, ())):
                found[weight] = own.get("full_size", weight.numel())
        for name, buffer in module._buffers.items() if module.training or _STAYS_IN_EVAL not in own else ():
            if buffer is not None and name not in module._non_persistent_buffers_set:
                found[buffer] = buffer.numel()
    return found


def detach_attributes(model: nn.Module) -> None:
    """Detaches the tensors that modules keep from their last pass, as weight norm does.

    Otherwise the model could not be copied.
    """
    for module in model.modules():
        for name in vars(module).keys() - _TORCHS_OWN:
            vars(module)[name] = _detached(vars(module)[name])


def _detached(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value if value.is_leaf else value.detach()
    if isinstance(value, list | dict):
        for key in range(len(value)) if isinstance(value, list) else list(value):
            value[key] = _detached(value[key])
    is_holder = type(value) is tuple and any(isinstance(item, Tensor) for item in value)
    return tuple(map(_detached, value)) if is_holder else value


@torch.no_grad()
def copy_extras(target: nn.Module, source: nn.Module) -> None:
    """Copies the modes, attributes and buffers that the state dict lacks.

    Together with `copy_weights`, this resets a used copy of `source` faster than a new deep copy.
    """
    pairs = list(zip(target.modules(), source.modules(), strict=True))
    for own, other in (pair for pair in pairs if not isinstance(pair[0], torch.jit.ScriptModule)):
        mine, theirs = vars(own), vars(other)
        for name in mine.keys() - theirs.keys():
            del mine[name]
        for name in theirs.keys() - _TORCHS_OWN:
            if name not in mine or mine[name] is not theirs[name]:
                mine[name] = _copied(mine.get(name), theirs[name], pairs)
        for name in own._non_persistent_buffers_set:
            own._buffers[name] = _copied(own._buffers.get(name), other._buffers.get(name), pairs)


def _copied(old: Any, value: Any, pairs: list[tuple[nn.Module, nn.Module]]) -> Any:
    if _is_like(old, value):
        return old.copy_(value)  # A recorded step keeps reading this address.
    # What refers to a part of the source must refer to that part of the copy.
    parts = chain(pairs, zip(*(model.parameters() for model in pairs[0]), strict=True))
    return copy.deepcopy(value, {id(other): own for own, other in parts})


def _is_like(old: Any, value: Any) -> TypeGuard[Tensor]:
    are_tensors = isinstance(old, Tensor) and old.is_leaf and isinstance(value, Tensor)
    return are_tensors and (old.shape, old.dtype) == (value.shape, value.dtype) and old.is_contiguous()


def extras(model: nn.Module, with_statistics: bool = False) -> list[dict[str, Any]]:
    """For each submodule, a copy of its mode, its plain attributes, and the buffers that its state dict lacks."""
    found: list[dict[str, Any]] = []
    for module in model.modules():
        found.append({})
        if not isinstance(module, torch.jit.ScriptModule):
            buffers = module._buffers if with_statistics else module._non_persistent_buffers_set
            values = vars(module) | {name: module._buffers.get(name) for name in buffers}
            for name in values.keys() - _TORCHS_OWN:
                with suppress(TypeError):  # A function, say, or a reference to a layer, is no state.
                    found[-1][name] = plain_values.stored(values[name])
    return found


@torch.no_grad()
def restore_extras(model: nn.Module, saved: list[dict[str, Any]], device: torch.device) -> None:
    for module, values in zip(model.modules(), saved, strict=True):
        for name, stored in values.items():
            value = plain_values.restored(stored, device)
            if _is_like(buffer := module._buffers.get(name), value):
                buffer.copy_(value)  # In place, since the buffer may be offloaded to disk.
            elif name not in vars(module) or vars(module)[name] is not value:
                setattr(module, name, value)
