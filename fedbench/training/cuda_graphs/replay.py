"""Records a learner's step and replays it, once warm-up steps have shown that it can be captured."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from fedbench.core.torch_internals import copy_all
from fedbench.training.batches import Batch, Client
from fedbench.training.cuda_graphs.recorders import observed
from fedbench.training.runtime import GpuMode, Runtime

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

WARM_UP_STEPS = 2  # The first allocates the optimizer's state, and the last is observed.


@dataclass
class Outcome:
    """A step's loss, message, metrics and traffic. They are logged after the step, since a replay runs no Python."""

    loss: Tensor
    message: Tensor | None
    logged: list[tuple[str, Tensor | float]]
    sent: dict[str, int]  # bytes, each way


@dataclass
class _Recording(Generic[Result]):
    """The recorded step for batches of one shape."""

    steps: int = 0
    obstacle: str | None = None
    inputs: list[Tensor] = field(default_factory=list)
    outcome: Result | None = None
    replay: Callable[[], None] | None = None


class _WatchedBatch(Batch):
    """A batch that notes whether the step reads `batch.client`."""

    def __getattribute__(self, name: str) -> object:
        if name == "client":
            vars(self)["client_was_read"] = True
        return super().__getattribute__(name)


class Replayer(Generic[Result]):
    """Runs a step, replaying a recording where it can.

    Discard it when the round ends, since a recording fixes the learning rate and every other Python value.
    """

    def __init__(self, step: Callable[[Batch], Result], runtime: Runtime) -> None:
        self._step, self._runtime = step, runtime
        self._recordings: dict[object, _Recording[Result]] = {}
        self._client: Client | None = None  # of the last batch
        self._reads_client = False

    def __call__(self, batch: Batch) -> Result:
        """Runs the step on `batch`. The outcome's tensors are valid only until the next call."""
        if self._reads_client and batch.client is not self._client:
            self._recordings.clear()  # They hold the addresses of the last client's state.
        self._client = batch.client
        recording = self._recordings.setdefault(shapes(batch), _Recording())
        recording.steps += 1
        if recording.obstacle or recording.steps < WARM_UP_STEPS:
            return self._step(batch)
        if recording.steps == WARM_UP_STEPS:
            outcome, obstacle, reads_client = tried(self._step, batch)
            self._reads_client |= reads_client
            self._give_up(recording, obstacle)
            return outcome

        if recording.replay:
            copy_all(recording.inputs, list(tensors(batch)))
            recording.replay()
        else:
            try:
                self._record(recording, mapped(torch.clone, batch))
            except RuntimeError as error:
                if self._runtime.device.type != "cuda":
                    raise
                # A failed capture can leave torch's allocator capturing, so no further step would be safe.
                raise RuntimeError(f"CUDA could not record a step. Use --gpu-mode eager. {error}") from error
        assert recording.outcome is not None
        return recording.outcome

    def _record(self, recording: _Recording[Result], batch: Batch) -> None:
        def step() -> None:
            recording.outcome = self._step(batch)

        assert self._runtime.recorder
        recording.inputs, recording.replay = list(tensors(batch)), self._runtime.recorder(step)

    def _give_up(self, recording: _Recording[Result], obstacle: str | None) -> None:
        recording.obstacle = obstacle
        if obstacle and self._runtime.fallbacks.get(obstacle) != GpuMode.eager:
            self._runtime.fallbacks[obstacle] = GpuMode.eager
            logger.warning("A step cannot be captured, so it runs eagerly: %s.", obstacle)


def tried(step: Callable[[Batch], Result], batch: Batch) -> tuple[Result, str | None, bool]:
    """Runs the step. It also returns why it cannot be replayed, if so, and whether it reads `batch.client`."""
    watched = _watched(batch)
    with observed() as observer:
        outcome = step(watched)
    reads_client = any("client_was_read" in vars(each) for each in (watched, watched.unlabeled) if each)
    return outcome, observer.obstacle(), reads_client


def _watched(batch: Batch) -> Batch:
    return _WatchedBatch(batch.views, batch.y, batch.unlabeled and _watched(batch.unlabeled), batch.ids, batch.client)


def tensors(batch: Batch) -> Iterator[Tensor]:
    yield from (*batch.views, batch.y)
    if batch.ids is not None:
        yield batch.ids
    if batch.unlabeled:
        yield from tensors(batch.unlabeled)


def shapes(batch: Batch) -> tuple[object, ...]:
    return tuple((each.shape, each.dtype) for each in tensors(batch))


def mapped(function: Callable[..., Tensor], *batches: Any) -> Batch:
    """The first batch, with `function` of all the batches' tensors in each place, in the order of `tensors`."""
    first = batches[0]
    views, y = tuple(map(function, *(each.views for each in batches))), function(*(each.y for each in batches))
    ids = None if first.ids is None else function(*(each.ids for each in batches))
    unlabeled = first.unlabeled and mapped(function, *(each.unlabeled for each in batches))
    return Batch(views, y, unlabeled, ids, first.client)
