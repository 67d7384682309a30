"""What runs on a Dask worker. A cell gets a process of its own there, exactly as on one machine."""

import hashlib
import queue
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from distributed import get_worker

from fedbench.execution.messages import Update, WorkerSlot
from fedbench.execution.process import WorkerProcess

SECONDS_BETWEEN_EVENTS = 2
_PLUG_INS = ("methods", "datasets", "suites")  # A cell's id covers its method, and the coordinator reads the data.

_numbers_taken: set[int] = set()
_numbers_lock = threading.Lock()


@dataclass(frozen=True)
class RemoteJob:
    """A job as it is sent to a Dask worker. Its paths are relative to the worker's folder."""

    pickled_job: bytes
    cell_folder: str
    needs: list[str]
    slot: WorkerSlot
    identity: str
    topic: str
    key: str


@dataclass(frozen=True)
class Reply:
    worker: str
    identity: str
    missing: tuple[str, ...] = ()
    files: dict[str, bytes] | None = None  # of the cell's folder
    error: str | None = None


@cache
def identity() -> str:
    """The version, with a digest of the harness, because two checkouts can differ under one version."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        if path.relative_to(root).parts[0] not in _PLUG_INS:
            digest.update(path.read_text(encoding="utf-8").encode())
    return f"{version('fedbench-ssl')} ({digest.hexdigest()[:8]})"


def _folder(worker: Any) -> Path:
    return Path(worker.local_directory) / "fedbench"  # Dask removes it with the worker.


def receive(sender: str, name: str, offset: int, content: bytes, is_last: bool, dask_worker: Any) -> None:
    path = _folder(dask_worker) / name
    partial = path.with_name(f"{path.name}.{sender}.partial")  # Two commands may send one dataset at once.
    path.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(content)
    if is_last:
        partial.replace(path)


def run(remote_job: RemoteJob) -> Reply:
    worker: Any = get_worker()
    root, reply = _folder(worker), Reply(worker.address, identity())
    missing = tuple(name for name in remote_job.needs if not (root / name).exists())
    if missing or remote_job.identity != identity():
        return replace(reply, missing=missing)

    folder, limit = root / remote_job.cell_folder, worker.memory_manager.memory_limit
    try:
        with _number() as number:
            slot = replace(remote_job.slot, number=number, memory=limit and limit // worker.state.nthreads)
            error = _supervise(remote_job, slot, worker)
        files = {path.name: path.read_bytes() for path in folder.glob("[!.]*")}
        return replace(reply, files=files, error=error)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _supervise(remote_job: RemoteJob, slot: WorkerSlot, worker: Any) -> str | None:
    """Runs the job in a worker process. Returns the error if the cell failed and could not record it."""
    inbox: queue.SimpleQueue[Update | None] = queue.SimpleQueue()
    process, task, last_event = WorkerProcess(slot, inbox.put, _folder(worker)), worker.get_current_task(), 0.0
    try:
        process.send(remote_job.pickled_job)
        while worker.state.tasks[task].state != "cancelled":  # as when the coordinator is gone
            try:
                update = inbox.get(timeout=1)
            except queue.Empty:
                continue
            if update is None or update.ended:
                return update.error if update else process.stop()
            if time.monotonic() - last_event > SECONDS_BETWEEN_EVENTS:
                last_event = time.monotonic()
                worker.log_event(remote_job.topic, [remote_job.key, update.share_done])
        return "it was cancelled"
    finally:
        process.stop()


@contextmanager
def _number() -> Iterator[int]:
    """Reserves the lowest slot number that is free on this worker, so that its cells spread over its GPUs."""
    with _numbers_lock:
        number = next(each for each in count() if each not in _numbers_taken)
        _numbers_taken.add(number)
    try:
        yield number
    finally:
        _numbers_taken.remove(number)
