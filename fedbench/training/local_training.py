"""Trains the clients: each on a temporary copy of the global model, or each on a model that it keeps."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic

import torch
from torch import Tensor

from fedbench.models.modules import copy_extras, detach_attributes
from fedbench.training.batches import Batch, Client
from fedbench.training.federation import Federation
from fedbench.training.learner import Learner, Model, Recipe
from fedbench.training.offload import DiskOffload, footprint
from fedbench.training.stack import Stack

Batches = Callable[[Client], Iterable[Batch]]


def _lockstep(stack: Stack[Model], feeds: Sequence[Iterable[Batch]]) -> Iterator[list[Tensor]]:
    waiting = dict(enumerate(map(iter, feeds)))
    while batches := {index: batch for index, feed in waiting.items() if (batch := next(feed, None)) is not None}:
        yield [message for message in stack.step(batches) if message is not None]


def _groups(clients: Sequence[Client], federation: Federation) -> Iterator[Sequence[Client]]:
    """Splits the clients into groups that train concurrently, one client per CUDA stream.

    On a CPU each group has one client.
    """
    stream_count = federation.runtime.stream_count
    return (clients[start : start + stream_count] for start in range(0, len(clients), stream_count))


def train_copies(
    model: Model, recipe: Recipe[Model], clients: Sequence[Client], batches: Batches, federation: Federation
) -> Iterator[tuple[Client, Model]]:
    """Trains a temporary copy of `model` on each client, and yields the client with its copy.

    The same few copies are reused, so memory does not grow with the number of clients.
    """
    detach_attributes(model)
    copies = min(len(clients), federation.runtime.stream_count)
    learners = [Learner(copy.deepcopy(model), recipe, "", federation) for _ in range(copies)]
    stack = Stack(learners, recipe, federation)
    for group in _groups(clients, federation):
        pairs = list(zip(group, learners, strict=False))
        for client, learner in pairs:
            learner.owner = client.index
            learner.load(model)
            copy_extras(learner.model, model)
        for _ in _lockstep(stack, [batches(client) for client in group]):
            pass
        for client, learner in pairs:
            detach_attributes(learner.model)
            yield client, learner.model
    stack.close()
    for learner in learners:
        learner.end_round({})  # Breaks the reference cycle with its recording, which would hold on to memory.


class ClientLearners(Generic[Model]):
    """A learner for each client, kept from round to round. `learners[client]` is that client's `Learner`."""

    def __init__(self, model: Model, recipe: Recipe[Model], federation: Federation) -> None:
        self._recipe, self._federation, self._offload = recipe, federation, None
        runtime, count = federation.runtime, len(federation.clients)
        size = footprint(model, 2 if recipe.optimizer.kind == "sgd" else 3)
        if runtime.device.type == "cpu" and runtime.memory is not None and count * size > runtime.memory:
            self._offload = DiskOffload(runtime.scratch, count, size)
        self._learners = []
        for index in range(count):
            own, zeros_like = copy.deepcopy(model), partial(torch.zeros_like)
            if self._offload:
                self._offload.take(index, own)
                zeros_like = partial(self._offload.zeros_like, index)
            self._learners.append(Learner(own, recipe, index, federation, zeros_like))
        federation.on_round_end += [learner.end_round for learner in self._learners]
        federation.on_round_end.append(lambda losses: self._release(federation.clients))

    def __getitem__(self, client: Client) -> Learner[Model]:
        return self._learners[client.index]

    def fit(self, clients: Sequence[Client], batches: Batches) -> None:
        """Trains each of these clients in turn, on `batches(client)`."""
        for group in _groups(clients, self._federation):
            for _ in self.lockstep(group, batches):
                pass
            for client in group:
                self[client].end_round({})  # Its recording would hold on to memory.
            self._release(group)

    def lockstep(self, clients: Sequence[Client], batches: Batches) -> Iterator[list[Tensor]]:
        """Steps each client once, yields the tensors that their losses return, and repeats until all are done."""
        stack = Stack([self[client] for client in clients], self._recipe, self._federation)
        yield from _lockstep(stack, [batches(client) for client in clients])
        stack.close()

    def state_dict(self) -> dict[str, Any]:
        return {"learners": [learner.state_dict() for learner in self._learners]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for client, saved in zip(self._federation.clients, state["learners"], strict=True):
            self[client].load_state_dict(saved)
            self._release([client])

    def _release(self, clients: Sequence[Client]) -> None:
        for client in clients if self._offload else ():
            assert self._offload
            self._offload.release(client.index)
