"""A pool of worker processes. If a worker dies, only the cell that it was running fails."""

import pickle
import queue
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

from filelock import Timeout

from fedbench.cell import Cell
from fedbench.execution import time_limit
from fedbench.execution.messages import Job, Update, WorkerSlot
from fedbench.execution.process import WorkerProcess
from fedbench.execution.staging import Staging
from fedbench.store import CellFolder, Store

POLL_SECONDS = 0.5


class _Worker:
    def __init__(self, slot: WorkerSlot, inbox: "queue.SimpleQueue[tuple[_Worker, Update | None]]") -> None:
        self.slot = slot
        self.task: tuple[str, Job] | None = None
        self.process = WorkerProcess(slot, lambda update: inbox.put((self, update)))


class Pool:
    """Runs cells in local worker processes, one per slot. They start at once, since that takes seconds."""

    def __init__(self, slots: Sequence[WorkerSlot], store: Store, staging: Staging) -> None:
        self._store, self._staging = store, staging
        self._vacant, self._deadline = deque(slots), slots[0].killed_at
        self._workers: list[_Worker] = []
        self._waiting: deque[tuple[str, Job]] = deque()
        self._inbox: queue.SimpleQueue[tuple[_Worker, Update | None]] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        while self._vacant:
            self._start_worker()
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._workers:
            worker.process.stop()

    def submit(self, key: str, cell: Cell, pause_after: int | None = None) -> None:
        folder, staged = self._store.folder(cell.id).path, self._staging.prepare(cell)
        self._waiting.append((key, Job(staged, folder, self._staging.folder, pause_after, wait=False)))

    def updates(self) -> Iterator[tuple[str, Update]]:
        """Runs the submitted cells, and any that are submitted meanwhile, until each has ended or paused."""
        while True:
            yield from self._dispatch()
            if not any(worker.task for worker in self._workers):
                return
            worker, update = self._receive()
            if worker not in self._workers:
                continue
            cause = self._retire(worker) if update is None else ""
            if worker.task is None:
                continue
            key, job = worker.task
            if update is None:
                update = record_failure(job.cell, CellFolder(job.folder), cause)
            elif update.ended and worker.slot.device != "cpu" and CellFolder(job.folder).traceback.exists():
                self._retire(worker)  # After some CUDA errors, every later call of that process fails too.
            if update.ended:
                worker.task = None
            if update.is_busy:  # Retry it last. By then the other command may have finished it.
                self._waiting.append((key, replace(job, wait=True)))
            else:
                yield key, update

    def _receive(self) -> tuple[_Worker, Update | None]:
        while True:
            time_limit.check(self._deadline)
            with suppress(queue.Empty):
                return self._inbox.get(timeout=POLL_SECONDS)

    def _dispatch(self) -> Iterator[tuple[str, Update]]:
        while self._waiting:
            worker = next((worker for worker in self._workers if worker.task is None), None)
            if worker is None:
                if not self._vacant:
                    return
                worker = self._start_worker()
            worker.task = self._waiting.popleft()
            worker.process.send(pickle.dumps(worker.task[1]))
            yield worker.task[0], Update(0, has_begun=True)

    def _start_worker(self) -> _Worker:
        self._workers.append(_Worker(self._vacant.popleft(), self._inbox))
        return self._workers[-1]

    def _retire(self, worker: _Worker) -> str:
        self._workers.remove(worker)
        self._vacant.append(worker.slot)
        return worker.process.stop()


def record_failure(cell: Cell, folder: CellFolder, cause: str) -> Update:
    """Records the failure of a cell whose worker could not record it."""
    try:
        with folder.lock().acquire(timeout=0):
            if not folder.is_finished():
                folder.start(cell.describe())
                folder.fail(cause)
    except (OSError, Timeout):
        return Update(1, ended=True, error=cause)
    return Update(1, new_metrics=True, ended=True)
