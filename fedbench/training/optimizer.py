"""Optimizers on torch's fused kernels. Their state stays at one address, so that a recorded step can be replayed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from fedbench.core.torch_internals import (
    add_all,
    copy_all,
    fused_adam,
    fused_adamw,
    fused_sgd,
    multiply_all,
    norms_of_all,
    zero_all,
)

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
# Momentum starts at zero, which makes a first step like any other.
_SGD: dict[str, Any] = {"dampening": 0.0, "maximize": False, "is_first_step": False}
_PLATEAU_GAIN = 1e-4  # A loss has improved if it is lower by this share.


@dataclass(frozen=True)
class Plateau:
    """Multiplies the rate by `factor` once the training loss has not improved for more than `patience` rounds."""

    factor: float = 0.1
    patience: int = 10


@dataclass(frozen=True)
class Optimizer:
    """The kind and the settings of a learner's optimizer. `self.optimizer` is the suite's."""

    kind: Literal["adam", "adamw", "sgd"]
    lr: float
    weight_decay: float = 0.0
    momentum: float = 0.0
    plateau: Plateau | None = None
    nesterov: bool = False
    cosine: bool = False  # whether the rate falls towards 0 over the rounds
    clip_norm: float | None = None


class LRSchedule:
    """An optimizer's learning rate over the rounds."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = optimizer
        self.state = {"lr": optimizer.lr, "best": math.inf, "rounds_without_gain": 0}

    def at(self, share_of_rounds: float) -> float:
        return self.state["lr"] * ((1 + math.cos(math.pi * share_of_rounds)) / 2 if self._optimizer.cosine else 1)

    def observe(self, loss: float) -> None:
        state, plateau = self.state, self._optimizer.plateau
        state["rounds_without_gain"] += 1
        if loss < state["best"] - _PLATEAU_GAIN * abs(loss):
            state |= {"best": loss, "rounds_without_gain": 0}
        elif plateau and state["rounds_without_gain"] > plateau.patience:
            state |= {"lr": state["lr"] * plateau.factor, "rounds_without_gain": 0}


def _flat(tensor: Tensor) -> Tensor:
    """The same memory as a vector. The fused kernels make a copy, which they never read, of any other layout."""
    return tensor if tensor.is_contiguous() else tensor.as_strided((tensor.numel(),), (1,))


class OptimizerState:
    """An optimizer's state for some parameters. `zeros_like` allocates it, at the first step."""

    def __init__(
        self,
        optimizer: Optimizer,
        parameters: list[Tensor],
        zeros_like: Callable[[Tensor], Tensor] = torch.zeros_like,
    ) -> None:
        self.parameters, self._optimizer, self._zeros_like = parameters, optimizer, zeros_like
        self._state: list[list[Tensor]] | None = None  # each kind of state, such as momentum, for each parameter
        self._strides: list[tuple[int, ...]] = []

    def descend(
        self, loss: Tensor | Sequence[Tensor | None], lr: float, adjust_gradients: Callable[[], None] = lambda: None
    ) -> None:
        """Backpropagates `loss` to these parameters only, unless it is given as their gradients, and takes a step.

        Their gradients are cleared afterwards, even if a CUDA graph capture fails.
        """
        if not self.parameters:  # All are frozen.
            return
        try:
            if isinstance(loss, Tensor):
                loss.backward(inputs=self.parameters)
            else:
                for weight, gradient in zip(self.parameters, loss, strict=True):
                    weight.grad = gradient
            with torch.no_grad():
                adjust_gradients()
            self.step(lr)
        finally:
            for weight in self.parameters:
                weight.grad = None

    def step(self, lr: float) -> None:
        """Updates the parameters that have a gradient."""
        optimizer = self._optimizer
        moved = [index for index, weight in enumerate(self.parameters) if weight.grad is not None]
        if not moved:
            return
        self._follow_layouts()
        weights: list[Any] = [self.parameters[index] for index in moved]
        for weight in weights:
            if weight.grad.stride() != weight.stride():  # A method may have replaced it.
                weight.grad = torch.empty_like(weight).copy_(weight.grad)
        gradients = [weight.grad for weight in weights]
        state = [[_flat(kind[index]) for index in moved] for kind in self._allocated()]
        shared: dict[str, Any] = {"lr": lr, "weight_decay": optimizer.weight_decay}
        with torch.no_grad():
            weights, gradients = [list(map(_flat, each)) for each in (weights, gradients)]
            if optimizer.clip_norm:  # as `clip_grad_norm_`, which takes as long as the rest of this method
                norm = torch.linalg.vector_norm(torch.stack(norms_of_all(gradients)))
                multiply_all(gradients, (optimizer.clip_norm / (norm + 1e-6)).clamp_max_(1))
            if optimizer.kind != "sgd":
                means, squares, counts = state
                add_all(counts, 1)
                kernel = fused_adam if optimizer.kind == "adam" else fused_adamw
                kernel(weights, gradients, means, squares, [], counts, **shared | _ADAM)
            else:
                shared |= {"momentum": optimizer.momentum, "nesterov": optimizer.nesterov and bool(state)}
                fused_sgd(weights, gradients, state[0] if state else [], **shared | _SGD)

    def reset(self) -> None:
        for kind in self._state or ():
            zero_all(kind)

    def saved(self) -> list[list[Tensor]]:
        return self._state or []

    def restore(self, saved: list[list[Tensor]]) -> None:
        for own, kind in zip(self._allocated() if saved else (), saved, strict=True):
            copy_all(own, kind)

    def _follow_layouts(self) -> None:
        """Gives the state the same memory layout as its weights.

        Fused kernels pair values by address, and a method may have changed a weight's layout.
        """
        strides = [weight.stride() for weight in self.parameters]
        if strides != self._strides:
            self._strides = strides
            for kind in self._allocated():
                for index, weight in enumerate(self.parameters):
                    if kind[index].ndim and kind[index].stride() != weight.stride():
                        kind[index] = torch.empty_like(weight).copy_(kind[index])

    def _allocated(self) -> list[list[Tensor]]:
        if self._state is None:
            is_adam = self._optimizer.kind != "sgd"
            kinds = 2 if is_adam else int(self._optimizer.momentum > 0)
            self._state = [[self._zeros_like(weight) for weight in self.parameters] for _ in range(kinds)]
            if is_adam:
                self._state.append([weight.new_zeros((), dtype=torch.float32) for weight in self.parameters])
        return self._state
