"""The step primitive, and the ways to run it over clients."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Generic, Literal, TypeVar

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from fedbench.engine.batches import Batch, Client
from fedbench.engine.journal import Journal, Owner

Model = TypeVar("Model", bound=nn.Module)

# Returns the loss, or the loss and a tensor for the rest of the round, such as latents for the server.
Loss = Callable[[Model, Batch], Tensor | tuple[Tensor, Tensor]]
Batches = Callable[[Client], Iterable[Batch]]


@dataclass(frozen=True)
class Plateau:
    """Multiplies the rate by `factor` once the training loss has not improved for more than `patience` rounds."""

    factor: float = 0.1
    patience: int = 10


@dataclass(frozen=True)
class Optimizer:
    kind: Literal["adam", "sgd"]
    lr: float
    weight_decay: float = 0.0
    momentum: float = 0.0
    plateau: Plateau | None = None

    def build(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        if self.kind == "adam":
            return torch.optim.Adam(parameters, self.lr, weight_decay=self.weight_decay, fused=True)
        return torch.optim.SGD(parameters, self.lr, self.momentum, weight_decay=self.weight_decay, fused=True)


@dataclass(frozen=True)
class Phase(Generic[Model]):
    """One loss of a step, the parameters that it moves, and what follows, such as the update of a target network."""

    loss: Loss[Model]
    parameters: Callable[[Model], Iterable[nn.Parameter]] = nn.Module.parameters
    after: Callable[[Model], None] = lambda model: None


@dataclass(frozen=True)
class Recipe(Generic[Model]):
    """How a step goes."""

    phases: Sequence[Phase[Model]]
    optimizer: Optimizer
    train_mode: bool = True  # False keeps BatchNorm's statistics fixed.


class Learner(Generic[Model]):
    """A model with its optimizer state."""

    def __init__(self, model: Model, recipe: Recipe[Model], owner: Owner, journal: Journal) -> None:
        self.model = model
        self.owner = owner
        self._recipe = recipe
        self._journal = journal
        self._parameters = [[p for p in phase.parameters(model) if p.requires_grad] for phase in recipe.phases]
        self._optimizers = [recipe.optimizer.build(parameters) for parameters in self._parameters]
        plateau = recipe.optimizer.plateau
        self._schedulers = [ReduceLROnPlateau(each, **asdict(plateau)) for each in self._optimizers if plateau]

    def step(self, batch: Batch) -> Tensor | None:
        """One optimizer step for each phase. Returns what a loss gave beside its value, detached."""
        if self.model.training != self._recipe.train_mode:
            self.model.train(self._recipe.train_mode)
        losses, message = [], None
        for phase, parameters, optimizer in zip(self._recipe.phases, self._parameters, self._optimizers, strict=True):
            loss = phase.loss(self.model, batch)
            if isinstance(loss, tuple):
                loss, message = loss[0], loss[1].detach()
            loss.backward(inputs=parameters)  # Any other model in the loss gets no gradient.
            optimizer.step()
            optimizer.zero_grad()
            phase.after(self.model)
            losses.append(loss.detach())
        self._journal.log_loss(self.owner, sum(losses[1:], losses[0]))
        return message

    def fit(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.step(batch)

    def load(self, model: nn.Module) -> None:
        """Takes another model's weights, and drops the optimizer's moments, which belong to the old ones."""
        self.model.load_state_dict(model.state_dict())
        self.reset_optimizer()

    def reset_optimizer(self) -> None:
        for optimizer in self._optimizers:
            optimizer.state.clear()

    def end_round(self, losses: dict[Owner, float]) -> None:
        if self.owner in losses:
            for scheduler in self._schedulers:
                scheduler.step(losses[self.owner])

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
            "schedulers": [scheduler.state_dict() for scheduler in self._schedulers],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        for scheduler, saved in zip(self._schedulers, state["schedulers"], strict=True):
            scheduler.load_state_dict(saved)


class ClientLearners(Generic[Model]):
    """A learner for each client that lasts from round to round."""

    def __init__(self, learners: list[Learner[Model]]) -> None:
        self._learners = learners

    def __getitem__(self, client: Client) -> Learner[Model]:
        return self._learners[client.index]

    def fit(self, clients: Sequence[Client], batches: Batches) -> None:
        """Each client trains on its own."""
        for client in clients:
            self[client].fit(batches(client))

    def lockstep(self, clients: Sequence[Client], batches: Batches) -> Iterator[list[Tensor]]:
        """Steps each client once, then yields what their losses gave. A client that has finished sits out."""
        feeds = [(self[client], iter(batches(client))) for client in clients]
        while True:
            outputs = [learner.step(batch) for learner, feed in feeds if (batch := next(feed, None)) is not None]
            if not outputs:
                return
            yield [output for output in outputs if output is not None]

    def state_dict(self) -> dict[str, Any]:
        return {"learners": [learner.state_dict() for learner in self._learners]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for learner, saved in zip(self._learners, state["learners"], strict=True):
            learner.load_state_dict(saved)


def train_copies(
    model: Model, recipe: Recipe[Model], clients: Sequence[Client], batches: Batches, journal: Journal
) -> Iterator[tuple[Client, Model]]:
    """One working copy serves all the clients in turn, so memory does not grow with their number."""
    learner = Learner(copy.deepcopy(model), recipe, "", journal)
    for client in clients:
        learner.owner = client.index
        learner.load(model)
        learner.fit(batches(client))
        yield client, learner.model
