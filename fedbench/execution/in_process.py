"""Runs cells in the command's own process, where a debugger and a profiler can see them."""

import os
from bdb import BdbQuit
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from threadpoolctl import threadpool_limits

from fedbench.cell import Cell
from fedbench.core.errors import InputError, explained
from fedbench.core.seeding import seeded_globals
from fedbench.execution import process, worker
from fedbench.execution.messages import Job, Update, WorkerSlot
from fedbench.execution.staging import Staging
from fedbench.store import Store


@contextmanager
def like_a_worker() -> Iterator[None]:
    """Gives this process the arithmetic of a worker, and afterwards restores what a cell changes.

    Enter it before torch's first work, since its threads inherit the handling of denormals only as they start.
    """
    environment = process.environment()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", environment["CUBLAS_WORKSPACE_CONFIG"])
    with ExitStack() as restoring:
        restoring.callback(torch.set_num_threads, torch.get_num_threads())
        if not torch.are_deterministic_algorithms_enabled():
            restoring.callback(_end_determinism)
        restoring.enter_context(seeded_globals(0))
        restoring.enter_context(threadpool_limits(int(environment["OPENBLAS_NUM_THREADS"] or 1), "blas"))
        restoring.callback(torch.set_flush_denormal, False)
        torch.set_flush_denormal(True)
        yield


def _end_determinism() -> None:
    if torch.are_deterministic_algorithms_enabled():  # The call below imports torch's compiler, which is slow.
        torch.use_deterministic_algorithms(False)


class InProcess:
    """Runs one cell at a time. The first that fails stops the command with its exception."""

    def __init__(
        self, slot: WorkerSlot, store: Store, staging: Staging, on_update: Callable[[str, Update], None]
    ) -> None:
        self._slot, self._store, self._staging, self._on_update = slot, store, staging, on_update
        self._waiting: deque[tuple[str, Job]] = deque()

    def submit(self, key: str, cell: Cell, pause_after: int | None = None) -> None:
        folder, staged = self._store.folder(cell.id).path, self._staging.prepare(cell)
        self._waiting.append((key, Job(staged, folder, self._staging.folder, pause_after)))

    def updates(self) -> Iterator[tuple[str, Update]]:
        while self._waiting:
            key, job = self._waiting.popleft()
            yield key, Update(0, has_begun=True)
            self._run(key, job)
            yield key, Update(1, new_metrics=True, ended=True)

    def _run(self, key: str, job: Job) -> None:
        try:
            worker.run(job, self._slot, lambda *report: self._on_update(key, Update(*report)), debug=True)
        except BdbQuit:
            raise KeyboardInterrupt from None
        except (InputError, OSError, SystemExit) as error:  # These would end the command without a traceback.
            raise RuntimeError(explained(error)).with_traceback(error.__traceback__) from None
