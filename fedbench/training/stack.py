"""Computes the losses and gradients of several clients in one pass, which takes as many kernels as one client's."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Generic

import torch
from torch import Tensor, nn

from fedbench.models.modules import extras
from fedbench.training.batches import Batch
from fedbench.training.cuda_graphs.replay import Outcome, Replayer, mapped, shapes, tensors, tried
from fedbench.training.federation import Federation
from fedbench.training.learner import Learner, Loss, Model, Recipe, step_together
from fedbench.training.runtime import GpuMode
from fedbench.training.stacked_layers import StackedLayers

logger = logging.getLogger(__name__)
warnings.filterwarnings("ignore", "There is a performance drop")  # `vmap` runs a few operations in a loop.


class _WithLoss(nn.Module):
    """Lets `functional_call` run a loss, where it would run the model."""

    def __init__(self, model: Model, loss: Loss[Model]) -> None:
        super().__init__()
        self.model, self.forward = model, partial(loss, model)


class Stack(Generic[Model]):
    """Steps the learners of one recipe for a round: stacked where that computes the same, and else side by side."""

    def __init__(self, learners: Sequence[Learner[Model]], recipe: Recipe[Model], federation: Federation) -> None:
        self._learners, self._recipe, self._federation = learners, recipe, federation
        self._is_untried = federation.runtime.mode == GpuMode.stacked
        self._shapes: object = None  # of the batches that can be stacked
        self._state: dict[str, Tensor] = {}  # (clients, ...) for each parameter and buffer
        self._sent: dict[str, int] = {}
        self._replayer: Replayer[list[Outcome]] | None = None

    def step(self, batches: dict[int, Batch]) -> list[Tensor | None]:
        """Takes a step of each learner that has a batch, by its position."""
        given, runtime = list(batches.values()), self._federation.runtime
        may_stack = self._is_untried or self._replayer is not None
        are_alike = may_stack and len(given) == len(self._learners) > 1 and len(set(map(shapes, given))) == 1
        if are_alike and self._is_untried:
            self._is_untried, outcomes = False, self._begin(given)
        elif are_alike and self._replayer and shapes(given[0]) == self._shapes:
            (outcomes,) = runtime.side_by_side({0: partial(self._replayer, _stacked_batch(given))})
        else:
            if may_stack and len(self._learners) > 1:
                runtime.fallbacks["the clients' batches differ in shape or number"] = GpuMode.streams
            return step_together({index: (self._learners[index], batch) for index, batch in batches.items()})
        return [learner._enter(outcome) for learner, outcome in zip(self._learners, outcomes, strict=True)]

    def close(self) -> None:
        """Drops the recording, and gives each model its own memory again. One view would keep a whole stack."""
        for learner in self._learners if self._replayer else ():
            learner._replayer = None
            for tensor in (*learner.model.parameters(), *learner.model.buffers()):
                tensor.data = tensor.data.clone()
        self._replayer, self._state = None, {}

    def _begin(self, batches: list[Batch]) -> list[Outcome]:
        """Takes an ordinary step, which shows what a step sends and whether it can be stacked."""
        outcome, obstacle, reads_client = tried(self._learners[0]._compute, batches[0])
        others = [learner._compute(batch) for learner, batch in zip(self._learners[1:], batches[1:], strict=True)]
        self._sent = outcome.sent
        if obstacle := obstacle or ("it reads `batch.client`" if reads_client else self._try_stacking(batches)):
            self._federation.runtime.fallbacks.setdefault(obstacle, GpuMode.streams)
        return [outcome, *others]

    def _try_stacking(self, batches: list[Batch]) -> str | None:
        """Moves the learners' tensors into stacks, or returns the reason why they cannot be stacked."""
        if len(self._recipe.phases) > 1 or not self._recipe.train_mode:
            return "the step has several phases, or runs in eval mode"
        models = [each.model for each in self._learners]
        first, *others = map(_attributes, models)
        if not all(_are_equal(each, first) for each in others):
            return "the models differ in an attribute"
        owned = [dict([*each.named_parameters("model"), *each.named_buffers("model")]) for each in models]
        try:
            self._state = {name: _stacked([own[name] for own in owned]) for name in owned[0]}
            self._gradients(_stacked_batch(batches))  # It changes only these copies.
        except Exception as error:  # The ordinary step has just run, so the cause is `vmap`.
            logger.info("`vmap` refuses the step: %r", error)
            self._state = {}
            return "`vmap` refuses the step"
        for name, stack in self._state.items():
            for own, part in zip(owned, stack.detach(), strict=True):
                own[name].data = part.copy_(own[name].detach())
        for learner in self._learners:
            learner._replayer = None  # It holds the old addresses.
        self._shapes, self._replayer = shapes(batches[0]), Replayer(self._compute, self._federation.runtime)
        return None

    @torch.enable_grad()
    def _gradients(self, batch: Batch) -> tuple[list[Outcome], Sequence[Tensor | None]]:
        """Each client's outcome, and the gradients (clients, ...) of the parameters that the step updates."""
        logged: list[tuple[str, Tensor | float]] = []
        first = self._learners[0]
        module = _WithLoss(first.model, self._recipe.phases[0].loss)

        def loss_of_one(state: dict[str, Tensor], given: list[Tensor]) -> tuple[tuple[Tensor, ...], list[Tensor]]:
            parts, metrics = iter(given), self._federation.round_metrics
            with metrics.withheld() as own, self._federation.channel.withheld(), first._precision(), StackedLayers():
                loss = torch.func.functional_call(module, state, mapped(lambda _: next(parts), batch))
            logged.extend(own)
            return loss if isinstance(loss, tuple) else (loss,), [each for _, each in own if isinstance(each, Tensor)]

        (losses, *message), values = torch.vmap(loss_of_one, randomness="different")(self._state, list(tensors(batch)))
        names: dict[Tensor, str] = {weight: name for name, weight in module.named_parameters()}
        weights = [self._state[names[weight]] for weight in first._optimizer_states[0].parameters]
        gradients = torch.autograd.grad(losses.sum(), weights, allow_unused=True)
        outcomes = []
        for index, loss in enumerate(losses.detach().float()):
            own = (stack[index] for stack in values)
            log = [(name, next(own) if isinstance(each, Tensor) else each) for name, each in logged]
            outcomes.append(Outcome(loss, message[0].detach()[index] if message else None, log, self._sent))
        return outcomes, gradients

    def _compute(self, batch: Batch) -> list[Outcome]:
        outcomes, gradients = self._gradients(batch)

        def update(index: int) -> Outcome:
            own = [each if each is None else each[index] for each in gradients]
            logged = self._learners[index]._step_along(own, mapped(lambda stack: stack[index], batch))
            return replace(outcomes[index], logged=outcomes[index].logged + logged)

        # The step itself is on stream 0, which must come last so that the others need not wait for its update.
        return self._federation.runtime.side_by_side({i + 1: partial(update, i) for i in range(len(outcomes))})


def _stacked(parts: list[Tensor]) -> Tensor:
    """A stack in which each part keeps its layout."""
    like = torch.empty_like(parts[0])
    stack = like.new_empty_strided((len(parts), *like.shape), (like.numel(), *like.stride()))
    return stack.copy_(torch.stack(parts).detach()).requires_grad_(parts[0].requires_grad)


def _attributes(model: nn.Module) -> list[dict[str, Any]]:
    pairs = zip(model.modules(), extras(model), strict=True)
    return [{name: value for name, value in own.items() if name not in module._buffers} for module, own in pairs]


def _are_equal(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except RuntimeError:  # An attribute is a tensor, which each client may change.
        return False


def _stacked_batch(batches: list[Batch]) -> Batch:
    return mapped(lambda *parts: torch.stack(parts), *batches)
