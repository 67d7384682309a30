"""A pool of worker processes in which one that dies costs only its own cell."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from fedbench.cell import Cell
from fedbench.execution.messages import Job, Update
from fedbench.results.store import Store

# glibc would hand each freed activation back to the kernel, and fault it in again on the next step.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}


class _Worker:
    def __init__(self, device: str, inbox: "queue.SimpleQueue[tuple[_Worker, Update | None]]") -> None:
        self.device = device
        self.job: Job | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fedbench.execution.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ALLOCATOR | {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ),
        )
        threading.Thread(target=self._relay, args=(inbox,), daemon=True).start()

    def assign(self, job: Job) -> None:
        self.job = job
        assert self._process.stdin
        with suppress(OSError):  # If the worker is dead, `_relay` says so.
            # Pickled twice: unpacking a job imports torch, which the worker's listening thread must not do.
            self._process.stdin.write(pickle.dumps(pickle.dumps(job)))
            self._process.stdin.flush()

    def stop(self) -> int:
        """Kills the process, which is safe because every write is atomic. Returns its exit status."""
        self._process.kill()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        return self._process.wait()

    def _relay(self, inbox: "queue.SimpleQueue[tuple[_Worker, Update | None]]") -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put((self, pickle.load(pipe)))
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        inbox.put((self, None))


class Pool:
    """Workers start when they are first needed, one for each entry of `devices`."""

    def __init__(self, devices: Sequence[str], store: Store, data_dir: Path) -> None:
        self._store, self._data_dir = store, data_dir
        self._unused_devices = deque(devices)
        self._workers: list[_Worker] = []
        self._waiting: deque[tuple[str, Cell, int | None]] = deque()
        self._inbox: queue.SimpleQueue[tuple[_Worker, Update | None]] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._workers:
            worker.stop()

    def submit(self, key: str, cell: Cell, pause_after: int | None = None) -> None:
        self._waiting.append((key, cell, pause_after))

    def updates(self) -> Iterator[tuple[str, Update]]:
        """Runs the submitted cells, and any that are submitted meanwhile, until each has ended or paused."""
        while True:
            self._dispatch()
            if not any(worker.job for worker in self._workers):
                return
            worker, update = self._inbox.get()
            if worker not in self._workers:
                continue
            job = worker.job
            if update is None:
                self._bury(worker)
                update = Update(1, new_metrics=True, ended=True)
            elif update.ended and job and job.device != "cpu" and job.folder.traceback.exists():
                self._retire(worker)  # After some CUDA errors, every later call of that process fails too.
            if update.ended:
                worker.job = None
            if job:
                yield job.key, update

    def _dispatch(self) -> None:
        while self._waiting:
            worker = next((worker for worker in self._workers if worker.job is None), None)
            if worker is None:
                if not self._unused_devices:
                    return
                worker = _Worker(self._unused_devices.popleft(), self._inbox)
                self._workers.append(worker)
            key, cell, pause_after = self._waiting.popleft()
            worker.assign(Job(key, cell, self._store.folder(cell.id), self._data_dir, worker.device, pause_after))

    def _retire(self, worker: _Worker) -> int:
        self._workers.remove(worker)
        self._unused_devices.append(worker.device)
        return worker.stop()

    def _bury(self, worker: _Worker) -> None:
        status = self._retire(worker)
        if worker.job is None:
            return
        cause = "was killed, perhaps for lack of memory (try a smaller --jobs)" if status == -9 else f"died ({status})"
        folder = worker.job.folder
        with folder.lock():
            if not folder.is_finished():
                folder.start(worker.job.cell.describe())
                folder.fail(f"its worker process {cause}")
