"""A model with its optimizer, and the step that trains it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from fedbench.models.modules import detach_attributes, extras, restore_extras, start_training
from fedbench.training.aggregation import copy_weights
from fedbench.training.batches import Batch
from fedbench.training.cuda_graphs.replay import Outcome, Replayer
from fedbench.training.federation import Federation
from fedbench.training.inference import evaluating
from fedbench.training.metrics import Owner
from fedbench.training.optimizer import LRSchedule, Optimizer, OptimizerState

Model = TypeVar("Model", bound=nn.Module)

# Returns the loss, or the loss and a tensor for the rest of the round, such as latents for the server.
# Of several phases, all but one may return None, and then take no step.
Loss = Callable[[Model, Batch], Tensor | tuple[Tensor, Tensor] | None]


@dataclass(frozen=True)
class Phase(Generic[Model]):
    """One loss of a step, with the parameters that it updates and the hooks around the optimizer's step."""

    loss: Loss[Model]  # (model, batch) -> the loss
    parameters: Callable[[Model], Iterable[Tensor]] = nn.Module.parameters  # (model) -> the parameters to update
    after: Callable[[Model], None] = lambda model: None  # (model), after the step, as for a target network
    adjust_gradients: Callable[[Model, Batch], None] = lambda model, batch: None  # (model, batch), before the step


@dataclass(frozen=True)
class Recipe(Generic[Model]):
    """The phases, the optimizer and the mode of a learner's steps."""

    phases: Sequence[Phase[Model]]
    optimizer: Optimizer
    train_mode: bool = True  # False keeps BatchNorm's statistics fixed.


class Learner(Generic[Model]):
    """A model with its optimizer's state. `learner.model` is the model."""

    def __init__(
        self,
        model: Model,
        recipe: Recipe[Model],
        owner: Owner,
        federation: Federation,
        zeros_like: Callable[[Tensor], Tensor] = torch.zeros_like,
    ) -> None:
        self.model, self.owner = model, owner
        self._recipe, self._federation = recipe, federation
        moved = [[weight for weight in phase.parameters(model) if weight.requires_grad] for phase in recipe.phases]
        self._optimizer_states = [OptimizerState(recipe.optimizer, parameters, zeros_like) for parameters in moved]
        self._schedule = LRSchedule(recipe.optimizer)
        self._replayer: Replayer[Outcome] | None = None

    def step(self, batch: Batch) -> Tensor | None:
        """Takes one optimizer step for each phase. If a loss returns (loss, tensor), this returns that tensor."""
        return step_together({0: (self, batch)})[0]

    def fit(self, batches: Iterable[Batch]) -> None:
        """Takes a step on each batch."""
        for batch in batches:
            self.step(batch)

    def load(self, model: nn.Module) -> None:
        """Copies in another model's weights, and resets the optimizer's state, which belonged to the old ones."""
        copy_weights(self.model, model)
        self.reset_optimizer()

    def reset_optimizer(self) -> None:
        """Sets the optimizer's state, such as momentum, back to zero."""
        for optimizer_state in self._optimizer_states:
            optimizer_state.reset()

    def end_round(self, losses: dict[Owner, float]) -> None:
        self._replayer = None
        detach_attributes(self.model)
        if self.owner in losses:
            self._schedule.observe(losses[self.owner])

    def state_dict(self) -> dict[str, Any]:
        optimizers = [each.saved() for each in self._optimizer_states]
        return {
            "model": self.model.state_dict(),
            "extras": extras(self.model),
            "optimizers": optimizers,
            "rate": self._schedule.state,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        restore_extras(self.model, state["extras"], self._federation.device)
        self._schedule.state = state["rate"]
        for optimizer_state, saved in zip(self._optimizer_states, state["optimizers"], strict=True):
            optimizer_state.restore(saved)

    @torch.enable_grad()  # Clients may train while `aggregate`, under `torch.no_grad()`, takes their updates.
    def _compute(self, batch: Batch) -> Outcome:
        federation, losses, message = self._federation, [], None
        if self._recipe.train_mode and not self.model.training:
            start_training(self.model)
        mode = nullcontext() if self._recipe.train_mode else evaluating(self.model)
        with mode, federation.round_metrics.withheld() as logged, federation.channel.withheld() as sent:
            for phase, optimizer_state in zip(self._recipe.phases, self._optimizer_states, strict=True):
                with self._precision():
                    loss = phase.loss(self.model, batch)
                if loss is None:
                    continue
                if isinstance(loss, tuple):
                    loss, message = loss[0], loss[1].detach()
                self._descend(phase, optimizer_state, loss, batch)
                losses.append(loss.detach().float())
        if not losses:
            raise TypeError("the loss returned None. Does it lack its `return`?")
        return Outcome(sum(losses[1:], losses[0]), message, logged, sent)

    def _step_along(self, gradients: Sequence[Tensor | None], batch: Batch) -> list[tuple[str, Tensor | float]]:
        """Ends a step of one phase whose gradients are known, and returns what its hooks logged."""
        (phase,), (optimizer_state,), federation = self._recipe.phases, self._optimizer_states, self._federation
        with federation.round_metrics.withheld() as logged, federation.channel.withheld():
            self._descend(phase, optimizer_state, gradients, batch)
        return logged

    def _descend(
        self, phase: Phase[Model], state: OptimizerState, along: Tensor | Sequence[Tensor | None], batch: Batch
    ) -> None:
        lr = self._schedule.at(self._federation.share_of_rounds)
        state.descend(along, lr, partial(phase.adjust_gradients, self.model, batch))
        phase.after(self.model)

    def _precision(self) -> Any:
        if self._federation.settings.precision != "bfloat16":
            return nullcontext()
        return torch.autocast(self._federation.device.type, torch.bfloat16, cache_enabled=False)

    def _replay(self, batch: Batch) -> Outcome:
        self._replayer = self._replayer or Replayer(self._compute, self._federation.runtime)
        return self._replayer(batch)

    def _enter(self, outcome: Outcome) -> Tensor | None:
        round_metrics, channel = self._federation.round_metrics, self._federation.channel
        round_metrics.log_loss(self.owner, outcome.loss)
        for name, value in outcome.logged:
            round_metrics.log(name, value)
        for way, count in outcome.sent.items():
            channel.bytes[way] += count
        return None if outcome.message is None else outcome.message.clone()  # A replay would overwrite it.


def step_together(steps: dict[int, tuple[Learner[Model], Batch]]) -> list[Tensor | None]:
    """Takes one step of each learner. A learner's key selects its CUDA stream, and must not change within a round."""
    learners = [learner for learner, _ in steps.values()]
    runtime = learners[0]._federation.runtime
    if runtime.recorder is None:
        return [learner._enter(learner._compute(batch)) for learner, batch in steps.values()]
    outcomes = runtime.side_by_side({stream: partial(each._replay, batch) for stream, (each, batch) in steps.items()})
    return [learner._enter(outcome) for learner, outcome in zip(learners, outcomes, strict=True)]
