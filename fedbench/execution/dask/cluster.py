"""Runs cells on Dask workers, which share no disk with the coordinator: inputs go out, and records come back."""

import errno
import pickle
import queue
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from distributed import Future, KilledWorker
from filelock import BaseFileLock, Timeout
from rich.console import Console

from fedbench.cell import Cell
from fedbench.core.errors import InputError
from fedbench.data import shared
from fedbench.execution import time_limit
from fedbench.execution.dask import remote, scheduler
from fedbench.execution.dask.remote import RemoteJob, Reply, identity
from fedbench.execution.messages import Job, Update, WorkerSlot
from fedbench.execution.pool import record_failure
from fedbench.execution.staging import Staging
from fedbench.store import CellFolder, Store

# A cell sends its checkpoint back this often, which bounds the work lost when a worker dies or a job ends.
SLICE_SECONDS = 600
POLL_SECONDS = 1
MAX_UPLOADS = 10  # for one slice of a cell; each lost worker costs one
_UPLOAD_BYTES = 2**25


@dataclass
class _Task:
    key: str
    cell: Cell
    folder: CellFolder
    pause_after: int | None
    lock: BaseFileLock | None = None
    remote_job: RemoteJob | None = None
    uploads: dict[str, Path] = field(default_factory=dict)  # a name on the worker -> the file here
    uploads_tried: int = 0
    future: Future[Reply] | None = None


class Cluster:
    """Runs cells on Dask, as many at once as the workers have threads.

    A cell's local folder is locked while the cell runs remotely.
    """

    def __init__(self, address: str, slot: WorkerSlot, store: Store, staging: Staging, console: Console) -> None:
        self._address, self._slot, self._store = address, slot, store
        self._staging, self._console = staging, console
        self._token = uuid4().hex
        self._waiting: deque[_Task] = deque()
        self._out: dict[str, _Task] = {}
        self._inbox: queue.SimpleQueue[_Task | tuple[str, float]] = queue.SimpleQueue()
        self._open = ExitStack()
        self._checked: set[str] = set()
        self._next_poll, self.threads = 0.0, -1

    def __enter__(self) -> Self:
        with ExitStack() as opening:
            self._client, self._replace_jobs = opening.enter_context(
                scheduler.connect(self._address, self._staging.folder)
            )
            self._client.subscribe_topic(self._token, lambda event: self._inbox.put(tuple(event[1])))
            self._poll()
            self._open = opening.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.close()  # The scheduler cancels the tasks of a client that has left.
        for task in self._out.values():
            assert task.lock
            task.lock.release()

    def submit(self, key: str, cell: Cell, pause_after: int | None = None) -> None:
        self._waiting.append(_Task(key, self._staging.prepare(cell), self._store.folder(cell.id), pause_after))

    def updates(self) -> Iterator[tuple[str, Update]]:
        while self._waiting or self._out:
            time_limit.check(self._slot.killed_at)
            self._poll()
            yield from self._dispatch()
            with suppress(queue.Empty):
                event = self._inbox.get(timeout=POLL_SECONDS)
                if isinstance(event, _Task):
                    yield from self._collect(event)
                elif event[0] in self._out:
                    yield event[0], Update(event[1])

    def _poll(self) -> None:
        if time.monotonic() < self._next_poll:
            return
        try:
            self._replace_jobs()
            threads = self._client.nthreads(callback_timeout=60)
        except Exception as error:
            raise InputError(
                f"--cluster: the scheduler is gone ({error!r}). Repeat the command to continue."
            ) from error
        for worker in threads.keys() - self._checked:
            with suppress(OSError):  # The worker has already left.
                self._check_version(worker, self._identity_of(worker))
        if self.threads and not threads:
            self._console.print("Waiting for a Dask worker to join the scheduler.", soft_wrap=True)
        self._checked, self.threads = set(threads), sum(threads.values())
        self._next_poll = time.monotonic() + POLL_SECONDS

    def _identity_of(self, worker: str) -> str:
        answer = self._client.run(remote.identity, workers=[worker], on_error="return")[worker]
        if isinstance(answer, OSError):
            raise answer
        return answer if isinstance(answer, str) else f"in no usable version ({answer!r})"

    def _check_version(self, worker: str, theirs: str) -> None:
        if theirs != identity():
            versions = f"has FedBench {theirs}, but this machine has {identity()}"
            raise InputError(f"--cluster: the worker {worker} {versions}. Install the same on both.")

    def _dispatch(self) -> Iterator[tuple[str, Update]]:
        for _ in range(len(self._waiting)):
            if len(self._out) >= self.threads:
                return
            task = self._waiting.popleft()
            task.lock = task.folder.lock()
            try:
                task.lock.acquire(timeout=0)
            except Timeout:  # Another command is running this cell.
                self._waiting.append(task)
                continue
            if task.folder.is_finished():
                task.lock.release()
                yield task.key, Update(1, new_metrics=True, ended=True)
            else:
                self._out[task.key] = task
                self._pack(task)
                self._send(task)
                yield task.key, Update(0, has_begun=True)

    def _pack(self, task: _Task) -> None:
        cell, files = task.cell.relocated(Path(self._token))
        files |= {
            shared.file_of(each, Path()): shared.file_of(each, self._staging.folder) for each in cell.datasets.values()
        }
        folder = Path(uuid4().hex)
        if task.folder.checkpoint.exists():
            files[CellFolder(folder).checkpoint] = task.folder.checkpoint
        task.uploads = {name.as_posix(): path for name, path in files.items()}
        task.uploads_tried = 0
        # Only a checkpoint that has come back survives a time limit, so the slices shrink as the limit nears.
        seconds = min(SLICE_SECONDS, time_limit.seconds_until(self._slot.killed_at) / 2)
        job = pickle.dumps(Job(cell, folder, Path(), task.pause_after, seconds))
        task.remote_job = RemoteJob(job, folder.name, list(task.uploads), self._slot, identity(), self._token, task.key)

    def _send(self, task: _Task, preferred: str | None = None) -> None:
        placement: dict[str, Any] = {"workers": [preferred], "allow_other_workers": True} if preferred else {}
        task.future = self._client.submit(remote.run, task.remote_job, key=f"cell-{uuid4().hex}", **placement)
        task.future.add_done_callback(lambda future: self._inbox.put(task))

    def _collect(self, task: _Task) -> Iterator[tuple[str, Update]]:
        assert task.future and task.lock
        reply, error = None, None
        try:
            reply = task.future.result()
        except KilledWorker:  # Dask has already tried it on others.
            error = "every worker that ran it died"
        except Exception as cause:
            self._next_poll = 0
            self._poll()
            error = f"its Dask task failed: {cause!r}"
        if reply:
            self._check_version(reply.worker, reply.identity)
            if reply.missing and not (error := self._upload(task, reply)):
                self._send(task, reply.worker)
                return
            try:
                task.folder.adopt(reply.files or {})
            except OSError as cause:
                error = str(cause)
            error = error or reply.error

        del self._out[task.key]
        task.lock.release()
        record = task.folder.record()
        if error or record is None:
            yield task.key, record_failure(task.cell, task.folder, error or "it left no record")
        elif record.result or (task.pause_after and len(record.rounds) >= task.pause_after):
            yield task.key, Update(1, new_metrics=True, ended=True)
        else:
            self._waiting.appendleft(task)
            yield task.key, Update(len(record.rounds) / task.cell.settings.rounds, new_metrics=True)

    def _upload(self, task: _Task, reply: Reply) -> str | None:
        """Sends a worker the files that it lacks, and returns the error if that fails.

        A lost worker is not an error: the cell then goes to another.
        """
        task.uploads_tried += 1
        if task.uploads_tried > MAX_UPLOADS:
            return f"its files did not reach a worker in {MAX_UPLOADS} attempts"
        try:
            for name in reply.missing:
                size = task.uploads[name].stat().st_size
                with task.uploads[name].open("rb") as file:
                    for offset in range(0, max(1, size), _UPLOAD_BYTES):
                        part = (offset, file.read(_UPLOAD_BYTES), offset + _UPLOAD_BYTES >= size)
                        self._client.run(remote.receive, self._token, name, *part, workers=[reply.worker])
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ENOENT):
                return f"its files could not be sent to {reply.worker}: {error}"
        return None
