"""Real commands in real processes, which are stopped, killed, doubled and starved."""

import os
import random
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
import psutil
import pytest
from helpers import hash_of, train, wait_for

from fedbench.reports.mlflow import mirror, tracking
from fedbench.store import Store

BASE = "base: {dataset: digits, train_size: 120, test_size: 50, clients: 3, labeled: 0.5, batch_size: 16, rounds: %d}\n"
# It notes every round that it runs, and holds back until the file `go` exists.
WITNESS = """
import pathlib, time
from fedbench.methods.supervised.fedavg import FedAvg
class Witness(FedAvg):
    def round(self, clients):
        with open("rounds.txt", "a") as file:
            print(self._federation.seed, self.round_number, file=file)
        while self.round_number == 3 and not pathlib.Path("go").exists():
            time.sleep(0.01)
        super().round(clients)
"""

pytestmark = pytest.mark.mlflow


@contextmanager
def command(*arguments, **options):
    words = [sys.executable, "-m", "fedbench", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def witnessed(seeds):
    Path("witness.py").write_text(WITNESS)
    Path("s.yaml").write_text(BASE % 4 + f"rows: {{A: {{method: witness.py}}}}\nseeds: {list(range(seeds))}")
    Path("rounds.txt").touch()
    return lambda: Path("rounds.txt").read_text().splitlines()


def mlflow_runs(out="runs"):
    client = tracking.connect(Store(Path(out)))
    return client, client.search_runs([client.get_experiment_by_name("s").experiment_id])


def hashes():
    return pd.read_csv("runs/s/paper/results.csv", dtype=str).weights_hash.tolist()


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_no_process_and_continues(sent, fedbench):
    rounds = witnessed(seeds=1)
    with command(
        "run", "s.yaml", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    ) as process:
        wait_for(lambda: "0 3" in rounds())
        workers = psutil.Process(process.pid).children()
        process.send_signal(sent)
        printed = process.communicate(timeout=60)[0]  # It ends when the workers too have closed the pipe.
    assert workers
    wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers))
    assert sent == signal.SIGKILL or (process.returncode, "Repeat the command to continue" in printed) == (130, True)

    Path("go").touch()
    assert fedbench("run", "s.yaml").status == 0
    assert rounds().count("0 1") == 1
    assert hashes() == [hash_of(train(rounds=4))]
    assert len(mlflow_runs()[1]) == 1
    assert not list(Path("runs").glob(".shared-*"))


def test_two_commands_on_one_empty_folder_share_the_cells_and_run_each_once():
    rounds = witnessed(seeds=4)
    with command("run", "s.yaml", "--jobs", 1) as first, command("run", "s.yaml", "--jobs", 1) as second:
        wait_for(lambda: {"0 3", "1 3"} <= set(rounds()))  # The second has not waited for the first's cell.
        Path("go").touch()
        assert [process.wait(timeout=120) for process in (first, second)] == [0, 0]
    assert sorted(rounds()) == [f"{seed} {number}" for seed in range(4) for number in range(1, 5)]
    client, runs = mlflow_runs()
    assert [[each.step for each in client.get_metric_history(run.info.run_id, "loss")] for run in runs] == [
        [1, 2, 3, 4]
    ] * 4


@pytest.mark.slow
def test_eight_workers_start_on_an_empty_folder_and_one_is_killed(fedbench):
    rounds = witnessed(seeds=8)
    with command("run", "s.yaml", "--jobs", 8) as process:
        wait_for(lambda: sum(line.endswith(" 3") for line in rounds()) == 8, seconds=300)
        psutil.Process(process.pid).children()[0].kill()
        Path("go").touch()
        assert "was killed" in process.communicate(timeout=300)[0]
    assert fedbench("run", "s.yaml").status == 0
    assert sum(line.endswith(" 1") for line in rounds()) == sum(line.endswith(" 4") for line in rounds()) == 8
    client, runs = mlflow_runs()
    steps = [[each.step for each in client.get_metric_history(run.info.run_id, "loss")] for run in runs]
    assert steps == [[1, 2, 3, 4]] * 8


def test_a_disk_with_no_room_for_one_cell_costs_that_cell_only(fedbench):
    Path("s.yaml").write_text(BASE % 2 + "rows: {Large: {method: local, clients: 20}, Small: {method: fedavg}}")
    limit = (resource.RLIMIT_FSIZE, (4 * 2**20, resource.RLIM_INFINITY))
    with command("run", "s.yaml", "--jobs", 1, preexec_fn=lambda: resource.setrlimit(*limit)) as process:
        printed = process.communicate(timeout=120)[0]
    assert process.returncode == 1
    assert "Large / Result / seed 0: failed: OSError: [Errno 27] File too large" in printed
    assert pd.read_csv("runs/s/paper/results.csv").status.tolist() == ["failed", "done"]
    assert not list(Path("runs").rglob("*.partial"))


def test_a_failure_that_cannot_even_be_recorded_is_reported_and_stops_no_other_cell(fedbench):
    Path("full.py").write_text(
        "from fedbench.methods.supervised.fedavg import FedAvg\nfrom fedbench.store import CellFolder\n"
        "class Full(FedAvg):\n    def setup(self):\n"
        "        CellFolder.fail = lambda *_: open('/absent/x', 'w')\n        1 / 0\n"
    )
    Path("s.yaml").write_text(BASE % 1 + "rows: {A: {method: full.py}, B: {method: fedavg}}")
    outcome = fedbench("run", "s.yaml", "--jobs", 1)
    assert (outcome.status, "A / Result / seed 0: failed: [Errno 2]" in outcome.out) == (1, True)
    assert pd.read_csv("runs/s/paper/results.csv").status.tolist() == ["pending", "done"]


def test_mlflow_is_rebuilt_after_a_deletion_follows_a_move_and_reaches_a_server_that_comes_back(fedbench, monkeypatch):
    Path("s.yaml").write_text(BASE % 2 + "rows: {A: {method: fedavg}}\nseeds: [0, 1]")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(mirror, "PATIENCE_SECONDS", 0.5)
    with socket.socket() as silent:  # It accepts connections and never answers.
        silent.bind(("127.0.0.1", 0))
        silent.listen()
        port = silent.getsockname()[1]
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        outcome = fedbench("run", "s.yaml", "--jobs", 1)
    assert (outcome.status, outcome.out.count("MLflow missed an update")) == (0, 1)

    monkeypatch.setattr(mirror, "PATIENCE_SECONDS", 60)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    Path("runs").rename("moved")
    assert "0 to run" in fedbench("run", "s.yaml", "--out", "moved").out
    assert [run.info.status for run in mlflow_runs("moved")[1]] == ["FINISHED"] * 2
    with monkeypatch.context() as patch:
        patch.setattr(tracking, "connect", None)  # Nothing is new, so MLflow is not even imported.
        assert "MLflow" not in fedbench("run", "s.yaml", "--out", "moved").out

    # `ui` is a real `mlflow server`, here on a database that has lost its runs.
    Path("moved/mlflow.db").rename("mlflow.db")
    client, runs = mlflow_runs(".")
    for run in runs:
        client.delete_run(run.info.run_id)
    with command("ui", "--out", ".", "--port", port, start_new_session=True) as server:
        try:
            wait_for(lambda: is_healthy(port))
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
            monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")
            assert "MLflow" not in fedbench("run", "s.yaml", "--out", "moved").out
            assert [run.data.metrics["round"] for run in mlflow_runs()[1]] == [2, 2]
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    assert not Path("moved/mlflow.db").exists()


def is_healthy(port):
    try:
        return urlopen(f"http://127.0.0.1:{port}/health", timeout=5).status == 200
    except OSError:
        return False


def wait_for_a_round():
    started = time.time()
    wait_for(lambda: any(path.stat().st_mtime > started for path in Path("runs").glob("cells/*/metrics.json")))


@pytest.mark.slow
def test_killed_at_twenty_random_moments_a_suite_ends_as_if_undisturbed(fedbench):
    rows = "rows:\n  A: {method: pseudo_fssl, tau: 0.6}\n  B: {method: fedmatch}\n"
    rows += "  C: {method: fedema, hidden_size: 64, projection_size: 64, eval_every: 20}"
    Path("s.yaml").write_text(BASE % 60 + rows + "\nseeds: [0, 1, 2, 3]")
    chance = random.Random(0)
    for number in range(20):
        with command("run", "s.yaml", "--jobs", 2) as process:
            assert "to run" in process.stdout.readline()
            if number % 4:  # Otherwise a slow machine would be killed only while it starts.
                wait_for_a_round()
            time.sleep(chance.uniform(0, 1 if number % 4 else 7))
            assert process.poll() is None
            victims = psutil.Process(process.pid).children() if number % 2 else []
            for victim in (process, *victims):
                victim.kill()
    assert list(Path("runs").rglob("checkpoint.pt"))
    assert fedbench("run", "s.yaml").status == 0
    disturbed, (client, runs) = hashes(), mlflow_runs()
    assert sorted(run.data.tags["weights_hash"] for run in runs) == sorted(disturbed)
    for run in runs:
        assert [each.step for each in client.get_metric_history(run.info.run_id, "loss")] == list(range(1, 61))
    Path("runs").rename("disturbed")
    assert fedbench("run", "s.yaml").status == 0
    assert hashes() == disturbed
