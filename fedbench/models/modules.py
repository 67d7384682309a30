"""What a module holds besides its state dict: its modes, what is frozen, and its other buffers and attributes."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

# Attributes that `mark_frozen` gives a module, and that its copies inherit.
_STAYS_IN_EVAL, _FROZEN = "_stays_in_eval", "_frozen_weights"
_TORCHS_OWN = frozenset(vars(nn.Module())) - {"training"}


def mark_frozen(model: nn.Module) -> None:
    """Notes what a new model's author has frozen: the modules in eval mode, and the weights without a gradient."""
    for module in model.modules():
        if not module.training:
            vars(module)[_STAYS_IN_EVAL] = True
        if frozen := [name for name, weight in module.named_parameters(recurse=False) if not weight.requires_grad]:
            vars(module)[_FROZEN] = tuple(frozen)


def start_training(model: nn.Module) -> None:
    """`model.train()`, except for the frozen modules."""
    model.train()
    for module in model.modules():
        if _STAYS_IN_EVAL in vars(module):
            module.training = False


@contextmanager
def keeping_modes(model: nn.Module) -> Iterator[None]:
    """Afterwards, each submodule is in the mode that it had."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        yield
    finally:
        model.train(modes[0][1])  # A model may override this, to do more than set flags.
        for module, mode in modes:
            if module.training != mode:
                module.training = mode


def changing_tensors(model: nn.Module) -> dict[Tensor, int]:
    """The tensors of its state dict that are not frozen, each with its entries, counting any dropped for speed."""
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
    """A module that keeps a result of its last pass, as weight norm does, could not be copied."""
    for module in model.modules():
        for name, value in vars(module).items():
            if isinstance(value, Tensor) and not value.is_leaf:
                vars(module)[name] = value.detach()


@torch.no_grad()
def copy_extras(target: nn.Module, source: nn.Module) -> None:
    """With `copy_weights`, this makes a used copy of `source` as good as a new one, in less time."""
    pairs = list(zip(target.modules(), source.modules(), strict=True))
    for own, other in pairs:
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
    """For each submodule, a copy of its mode, its numbers and tensors, and the buffers that its state dict lacks."""
    found = []
    for module in model.modules():
        buffers = module._buffers if with_statistics else module._non_persistent_buffers_set
        values = vars(module) | {name: module._buffers.get(name) for name in buffers}
        found.append({name: _cloned(values[name]) for name in values.keys() - _TORCHS_OWN if _is_plain(values[name])})
    return found


@torch.no_grad()
def restore_extras(model: nn.Module, saved: list[dict[str, Any]], device: torch.device) -> None:
    for module, values in zip(model.modules(), saved, strict=True):
        for name, value in values.items():
            if _is_like(old := getattr(module, name, None), value):
                old.copy_(value)
            elif old is not value:
                setattr(module, name, _cloned(value, device))


def _is_plain(value: Any) -> bool:
    if type(value) is list:
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float) or type(value) is Tensor


def _cloned(value: Any, device: torch.device | None = None) -> Any:
    if type(value) is list:
        return [_cloned(item, device) for item in value]
    return value.detach().to(device or value.device, copy=True) if isinstance(value, Tensor) else value
