"""Dask, with a real scheduler and worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from helpers import wait_for

import fedbench as api
from fedbench.execution.dask import remote

SUITE = """
base: {dataset: digits, train_size: 300, test_size: 50, clients: 3, labeled: 0.5, rounds: 30, eval_every: 15}
rows: {Mine: {method: mine.py}, Local: {method: local}}
seeds: [0, 1]
"""
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@pytest.fixture
def dask(tmp_path):
    """A scheduler's address, and what starts a worker. Each runs in a folder of its own."""
    Path("s.yaml").write_text(SUITE)
    Path("mine.py").write_text(
        "from fedbench.methods.supervised.fedavg import FedAvg\nimport empty\nclass Mine(FedAvg): ..."
    )
    Path("empty.py").touch()
    with ExitStack() as stack:

        def launch(name, *arguments):
            (tmp_path / name).mkdir()
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path / name, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        file = tmp_path / "scheduler.json"
        launch("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        yield (
            address,
            lambda name: launch(name, "worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", "."),
        )


def test_with_a_worker_killed_on_the_way_every_cell_has_the_local_weights(dask, monkeypatch):
    address, start_worker = dask
    doomed, _ = start_worker("first"), start_worker("second")
    orphans = []

    def kill():
        wait_for(lambda: list(Path("first").rglob("checkpoint.pt")))
        orphans.extend(doomed.children())
        doomed.kill()

    killer = threading.Thread(target=kill)
    killer.start()
    on_dask = api.run("s.yaml", cluster=address, out="dask", quiet=True)
    killer.join()
    local = api.run("s.yaml", out="local", jobs=1, quiet=True)
    assert on_dask.status.tolist() == ["done"] * 4
    assert on_dask.weights_hash.tolist() == local.weights_hash.tolist()
    assert orphans and not any(each.is_running() and each.status() != "zombie" for each in orphans)
    assert not list(Path("dask").rglob("checkpoint.pt"))
    assert api.load_model(on_dask.cell[0], out="dask").model.head.out_features == 10

    # Trials too, and a cell that comes home with its checkpoint after each round.
    monkeypatch.setattr("fedbench.execution.dask.cluster.SLICE_SECONDS", 0)
    tuned = {"base": {"dataset": "digits", "train_size": 100, "rounds": 2}, "rows": {"A": {"method": "pseudo_fssl"}}}
    trials = [
        api.tune(tuned, trials=1, quiet=True, **where)
        for where in ({"cluster": address, "out": "dask"}, {"out": "local"})
    ]
    assert trials[0].status.tolist() == ["done"]
    assert trials[0].equals(trials[1])

    monkeypatch.setattr("fedbench.execution.dask.cluster.identity", lambda: "9.9")
    with pytest.raises(api.InputError, match=rf"has FedBench {remote.identity()[:3]}.*this machine has 9\.9"):
        api.run("s.yaml", cluster=address, out="other")


def test_an_unreachable_scheduler_is_a_clear_error(fedbench, monkeypatch):
    monkeypatch.setattr("fedbench.execution.dask.scheduler.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = fedbench("run", "quickstart", "--cluster", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert (outcome.status, "no Dask scheduler answers at tcp://127.0.0.1" in outcome.err) == (2, True)


def test_slurm_jobs_connect_over_tls_and_all_listen_on_loopback(fedbench, monkeypatch, tmp_path):
    """`sbatch` is a stand-in that runs the job's script on this machine."""
    tools = {
        "sbatch": 'cp "$1" job.sh; setsid bash job.sh >/dev/null 2>&1 & echo $! | tee job.pid',
        "scancel": 'kill -9 "-$1"',
    }
    for name, script in tools.items():
        Path(name).write_text(f"#!/bin/bash\n{script}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    Path("slurm.yaml").write_text(
        "jobs: 1\ncores: 1\nmemory: 4GB\nqueue: short\nwalltime: 01:00:00\nlocal_directory: ."
    )
    listening = []

    def watch():
        wait_for(lambda: list(Path().glob("dask-scratch-space/*/fedbench/*.pt")))
        job = psutil.Process(int(Path("job.pid").read_text()))
        for process in (psutil.Process(), job, *job.children()):
            listening.extend(each.laddr.ip for each in process.net_connections() if each.status == "LISTEN")

    watcher = threading.Thread(target=watch)
    watcher.start()
    outcome = fedbench(
        "run", "quickstart", "--scale", "smoke", "--rows", "Labels only", "--columns", "IID", "--cluster", "slurm.yaml"
    )
    watcher.join()
    assert outcome.status == 0
    assert all(
        part in Path("job.sh").read_text() for part in ("-p short", "-t 01:00:00", " tls://127.0.0.1:", "--tls-key")
    )
    assert len(listening) >= 2 and set(listening) == {"127.0.0.1"}
