import io
import random
import sys
import time
from datetime import timedelta
from pathlib import Path

import psutil
import pytest
from helpers import digits, make_cell

import fedbench as api
from fedbench.execution import time_limit
from fedbench.execution.time_limit import TimeIsUp, TimeLimit
from fedbench.runner.run import Pause, run_cell
from fedbench.store import CellFolder
from fedbench.training.runtime import Runtime

SUITE = """
base: {dataset: digits, train_size: 60, test_size: 20, clients: 3, batch_size: 16, rounds: 4}
rows: {A: {method: mine.py}}
seeds: [0, 1]
"""
# In round 3 it does what the file `action` says.
MINE = """
import os, pathlib, random, signal, time
from fedbench.methods.supervised.fedavg import FedAvg
class Mine(FedAvg):
    def round(self, clients):
        if self.round_number == 3 and pathlib.Path("action").exists():
            exec(pathlib.Path("action").read_text())
        super().round(random.sample(clients, 2))
"""


@pytest.fixture(autouse=True)
def files(isolated):
    Path("s.yaml").write_text(SUITE)
    Path("mine.py").write_text(MINE)


def states():
    return api.status(quiet=True)[["state", "round"]].values.tolist()


def test_a_round_that_outlasts_the_limit_is_stopped_and_every_way_of_running_gives_the_same_weights(fedbench):
    Path("action").write_text("os.kill(os.getppid(), signal.SIGALRM); time.sleep(600)")  # as the limit's timer does
    stopped = fedbench("run", "s.yaml", "--jobs", 1, "--time-limit", "1h")
    assert stopped.status == 3 and "Cells left: 2." in stopped.out
    assert [state for state, _ in states()] == ["paused", "waiting"]
    assert Path("runs/s/paper/results.csv").exists() and not psutil.Process().children()

    Path("action").unlink()
    resumed = api.run("s.yaml", jobs=1, time_limit="1h", quiet=True)
    before = random.getstate()
    debugged = api.run("s.yaml", out="debugged", debug=True, quiet=True)
    assert random.getstate() == before and not resumed.attrs["work_remains"]
    assert resumed.status.tolist() == ["done"] * 2
    assert resumed.weights_hash.tolist() == debugged.weights_hash.tolist()
    assert fedbench("run", "s.yaml", "--time-limit", "1h").status == 0


def test_a_limit_can_end_the_start_up_the_reports_and_a_study(fedbench, monkeypatch):
    early = fedbench("run", "s.yaml", "--time-limit", "0.001s")
    assert early.status == 3 and "before any cell could start" in early.out
    assert fedbench("tune", "s.yaml", "--time-limit", "0.001s").status == 3

    def late(*arguments):
        raise TimeIsUp

    monkeypatch.setattr("fedbench.reports.writing.write", late)
    results = api.run("s.yaml", debug=True, time_limit=3600, quiet=True)
    assert results.attrs["work_remains"] and results.status.tolist() == ["done"] * 2


def test_the_alarm_ends_a_wait_and_is_then_gone():
    with pytest.raises(TimeIsUp), time_limit.until(time.time() + 0.05):
        time.sleep(600)
    with time_limit.until(time.time() + 600):
        pass
    assert time_limit.signal.getitimer(time_limit.signal.ITIMER_REAL) == (0, 0)


@pytest.mark.parametrize(("seconds_left", "saves"), [(0, 3), (10**6, 1)])
def test_near_the_limit_every_round_is_saved(seconds_left, saves, monkeypatch):
    monkeypatch.setattr("fedbench.runner.run.WORK_PER_SAVE", 10**9)
    saved, pause = [], Pause(killed_at=time.time() + seconds_left)
    run_cell(make_cell(rounds=4), CellFolder(Path("cell")), digits, Runtime(), lambda _, new: saved.append(new), pause)
    assert sum(saved) == saves


def test_times_and_refusals(fedbench):
    limits = [TimeLimit.parse(each) for each in ("90m", "1h30m", "1.5H", 5400, timedelta(minutes=90))]
    assert {each.seconds for each in limits} == {5400}
    assert all(each.started < each.training_ends < each.reports_end < each.started + 5400 for each in limits)
    for text in ("50", "0s", "-1m", "soon", "1:30:00", "", "999d"):
        assert "such as 90s, 50m" in fedbench("run", "s.yaml", f"--time-limit={text}").err
    assert "cannot be used with --jobs 2" in fedbench("run", "s.yaml", "--debug", "--jobs", 2).err
    assert "cannot be used with --cluster" in fedbench("run", "s.yaml", "--debug", "--cluster", "slurm.yaml").err


def test_debug_stops_at_a_breakpoint_and_raises_a_failure(fedbench, monkeypatch):
    Path("action").write_text("import pdb; pdb.Pdb(nosigint=True).set_trace()")
    monkeypatch.setattr(sys, "stdin", io.StringIO("p 'round', self.round_number\nquit\n"))
    stopped = fedbench("run", "s.yaml", "--debug")
    assert stopped.status == 130 and "('round', 3)" in stopped.out
    assert states() == [["paused", 2], ["waiting", 0]]

    Path("action").write_text("open('absent')")
    with pytest.raises(RuntimeError, match="FileNotFoundError") as raised:
        fedbench("run", "s.yaml", "--debug")
    assert "mine.py" in [Path(each.path).name for each in raised.traceback]
    assert states() == [["failed", 2], ["waiting", 0]]


def test_without_mlflow_and_optuna_run_works_and_the_others_say_what_is_missing(fedbench, monkeypatch):
    for name in ("mlflow", "optuna"):
        monkeypatch.setitem(sys.modules, name, None)
    Path("s.yaml").write_text(SUITE + "tune: {A: {lr: {low: 0.001, high: 0.1}}}")
    Path("runs/s/paper").mkdir(parents=True)
    Path("runs/s/paper/tuned.yaml").write_text("A: {Result: {lr: 0.01}}")
    ran = fedbench("run", "s.yaml", "--tuned", "--debug")
    assert ran.status == 0 and ran.out.count("nothing is mirrored") == 1
    assert "needs Optuna" in fedbench("tune", "s.yaml").err and "needs MLflow" in fedbench("ui").err
