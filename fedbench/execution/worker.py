"""A worker process: it reads pickled jobs from standard input and writes pickled updates to standard output."""

import gc
import json
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import BinaryIO

from fedbench.execution.messages import Job, Update, WorkerSlot

SECONDS_BETWEEN_UPDATES = 0.25


class Outbox:
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._last_sent = 0.0

    def report(self, share_done: float, new_metrics: bool) -> None:
        if new_metrics or time.monotonic() - self._last_sent > SECONDS_BETWEEN_UPDATES:
            self.send(Update(share_done, new_metrics))

    def send(self, update: Update) -> None:
        self._last_sent = time.monotonic()
        try:
            self._pipe.write(pickle.dumps(update))
            self._pipe.flush()
        except OSError:  # The coordinator is gone, and that is no failure of the cell.
            os._exit(0)


def _listen(pipe: BinaryIO, jobs: queue.SimpleQueue[bytes]) -> None:
    """Ends the process as soon as the coordinator closes the pipe, as it also does by dying."""
    try:
        while True:
            jobs.put(pickle.load(pipe))
    finally:
        os._exit(0)


def main(slot: WorkerSlot) -> None:
    outbox = Outbox(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # What a method prints must not mix with the updates.
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    # On Windows, a thread that waits on standard input blocks the loading of NumPy's libraries.
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_listen, args=(pipe, jobs), daemon=True).start()

    import torch  # Only now, so that the thread above already watches the coordinator.

    import fedbench.runner.run  # noqa: F401 - while the coordinator still reads the data

    torch.set_flush_denormal(True)  # Weight decay drives unused weights to denormals, which are very slow.
    gc.freeze()  # The collection after each cell then skips torch's own objects.
    while True:
        outbox.send(_outcome(pickle.loads(jobs.get()), slot, outbox))
        gc.collect()  # A method and its learners refer to each other, and would keep their tensors for long.
        torch.cuda.empty_cache()  # Other workers may share the GPU.


def _outcome(job: Job, slot: WorkerSlot, outbox: Outbox) -> Update:
    from filelock import Timeout

    from fedbench.core.errors import InputError

    try:
        run(job, slot, outbox.report)
    except Timeout:
        return Update(0, ended=True, is_busy=True)
    except (OSError, InputError) as error:  # A full disk, say, which leaves no room even for a record of it.
        return Update(1, ended=True, error=str(error))
    return Update(1, new_metrics=True, ended=True)


def run(job: Job, slot: WorkerSlot, report: Callable[[float, bool], None], debug: bool = False) -> None:
    from fedbench.data import shared
    from fedbench.execution import devices
    from fedbench.plugins import loader
    from fedbench.runner.run import Pause, run_cell
    from fedbench.store import CellFolder

    loader.unload()
    folder, pause = CellFolder(job.folder), Pause(job.pause_after, job.seconds, slot.killed_at)
    with folder.lock().acquire(timeout=-1 if job.wait else 0):
        run_cell(job.cell, folder, shared.loader(job.datasets), devices.runtime(slot, job.cell), report, pause, debug)


if __name__ == "__main__":
    try:
        main(WorkerSlot(**json.loads(sys.argv[1])))
    finally:
        traceback.print_exc()
        os._exit(1)  # A normal exit would abort, because the listening thread holds the pipe.
