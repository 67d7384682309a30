"""Connects to a running Dask scheduler, or starts one whose workers are SLURM jobs."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Client

from fedbench.config import document
from fedbench.config.values import checked
from fedbench.core.errors import InputError
from fedbench.core.options import Declaration

CONNECT_SECONDS = 5
LOOPBACK = "127.0.0.1"

_JOBS = Declaration(int, 1, "", {"at least": 1}, None)
_SLURM_KEYS = (
    "cores", "memory", "queue", "account", "walltime", "job_cpu", "job_mem", "job_name", "job_extra_directives",
    "job_directives_skip", "job_script_prologue", "local_directory", "log_directory", "python", "interface",
)  # fmt: skip


@contextmanager
def connect(cluster: str, shared_folder: Path) -> Iterator[tuple[Client, Callable[[], None]]]:
    """Yields a client, and a function to call periodically that replaces SLURM jobs that have ended."""
    if Path(cluster).suffix.lower() in (".yaml", ".yml"):
        # Dask serves plain HTTP even without a dashboard. It is kept on loopback, with nothing on it.
        with dask.config.set({"distributed.scheduler.http.routes": []}):
            started, jobs = _start_slurm(Path(cluster), shared_folder)
        # dask-jobqueue would close these only when it is collected, and complain that their folder is gone.
        key, certificate, authority = (getattr(started, f"_job_{name}") for name in ("key", "cert", "ca_file"))
        with key, certificate, authority, started, Client(started, set_as_default=False) as client:
            yield client, lambda: started.scale(jobs=jobs)
        return
    try:
        client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # A bad address, a closed port and a missing certificate each raise another kind.
        cause = error.__cause__ or error
        raise InputError(f"--cluster: no Dask scheduler answers at {cluster}: {cause or 'it timed out'}") from error
    with client:
        yield client, lambda: None


def _start_slurm(path: Path, shared_folder: Path) -> tuple[Any, int]:
    from dask_jobqueue.slurm import SLURMCluster

    given = document.read(path).mapping("a cluster file", ("jobs", *_SLURM_KEYS))
    jobs = checked("jobs", given.pop("jobs"), _JOBS) if "jobs" in given else 1
    values = {key: each.plain() for key, each in given.items()}
    if not {"cores", "memory"} <= values.keys():
        raise InputError(f"{path}: give each job's `cores` and `memory`, such as 8 and 32GB")
    if not shutil.which("sbatch"):
        raise InputError(f"{path}: its jobs cannot be submitted, because there is no `sbatch` on this machine")
    is_local, http = "interface" not in values, f"{LOOPBACK}:0"
    try:
        started = SLURMCluster(
            **values,
            processes=1,  # Its cells then share one copy of each dataset.
            nanny=False,
            security=True,  # Makes new certificates. Workers read them from the folder below, which is private.
            shared_temp_directory=str(shared_folder),
            scheduler_options={"dashboard": False, "dashboard_address": http}
            | ({"host": LOOPBACK} if is_local else {}),
            worker_extra_args=["--no-dashboard", "--dashboard-address", http, *["--host", LOOPBACK] * is_local],
        )
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path}: {error}") from error
    return started, jobs
