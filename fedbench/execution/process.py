"""Starts a worker process and talks to it. It imports no torch, since Dask's own processes load it too."""

import json
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from fedbench.execution.messages import Update, WorkerSlot

_ENVIRONMENT = {
    # glibc would hand each freed activation back to the kernel, and fault it in again on the next step.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
    "OPENBLAS_NUM_THREADS": "1",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # Deterministic GPU kernels need it.
    "CUDA_DEVICE_MAX_CONNECTIONS": "12",  # With the default of 8, some of ten clients' streams would take turns.
}
_HUGE_PAGES = "glibc.malloc.hugetlb=1"  # A step sweeps tens of megabytes, which is too many small pages for the TLB.


def environment() -> dict[str, str]:
    """The environment variables of a worker process. The user's own take precedence."""
    tunables = ":".join(filter(None, [_HUGE_PAGES, os.environ.get("GLIBC_TUNABLES")]))
    return _ENVIRONMENT | dict(os.environ) | {"GLIBC_TUNABLES": tunables}


class WorkerProcess:
    """A worker subprocess.

    `receive` is called on a separate thread with each update, and with None when the process has ended.
    """

    def __init__(self, slot: WorkerSlot, receive: Callable[[Update | None], None], folder: Path | None = None) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fedbench.execution.worker", json.dumps(asdict(slot))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment(),
            cwd=folder,
            start_new_session=True,  # Ctrl-C is the coordinator's to handle.
        )
        threading.Thread(target=self._relay, args=(receive,), daemon=True).start()

    def send(self, pickled_job: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError):  # If the worker is dead, `_relay` says so.
            # Pickled again: unpacking a job imports torch, which the worker's listening thread must not do.
            self._process.stdin.write(pickle.dumps(pickled_job))
            self._process.stdin.flush()

    def stop(self) -> str:
        """Kills the process, which is safe because every write is atomic. Returns a message on how it ended."""
        self._process.kill()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        status = self._process.wait()
        cause = "was killed, perhaps for lack of memory (try a smaller --jobs)" if status == -9 else f"died ({status})"
        return f"its worker process {cause}"

    def _relay(self, receive: Callable[[Update | None], None]) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                receive(pickle.load(pipe))
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        receive(None)
