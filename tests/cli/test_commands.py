import os
from pathlib import Path

import pandas as pd
import pytest
from helpers import hash_of, train

from fedbench.plugins import registry
from fedbench.reports.mlflow import tracking
from fedbench.store import Store

SUITE = """
base: {dataset: digits, train_size: 120, test_size: 50, clients: 3, labeled: 0.5, rounds: 2, batch_size: 16}
rows:
  "[red]Wild": {method: fedavg, lr: 1e6}
  Floor: {method: fedavg, role: floor}
  Local: {method: local}
"""


@pytest.mark.mlflow
def test_run_fills_the_table_once_and_a_diverged_cell_stops_no_other(fedbench):
    Path("mine.yaml").write_text(SUITE)
    first = fedbench("run", "mine.yaml", "--jobs", 2, "--device", "cpu")
    assert first.status == 1
    assert "[red]Wild / Result / seed 0: diverged: in round 1" in first.out
    assert "\x1b" not in first.out
    results = pd.read_csv("runs/mine/paper/results.csv", dtype={"weights_hash": str})
    assert results.status.tolist() == ["diverged", "done", "done"]
    assert results.weights_hash[1:].tolist() == [hash_of(train("fedavg")), hash_of(train("local"))]

    stored = {path: path.stat().st_mtime_ns for path in Path("runs/cells").rglob("*.json")}
    second = fedbench("run", "mine.yaml", "--rows", "Floor", "--rows", "Local")
    assert (second.status, "2 cells stored, 0 to run" in second.out) == (0, True)
    assert {path: path.stat().st_mtime_ns for path in Path("runs/cells").rglob("*.json")} == stored
    assert pd.read_csv("runs/mine/paper/results.csv").row.tolist() == ["Floor", "Local"]

    client = tracking.connect(Store(Path("runs")))
    runs = client.search_runs([client.get_experiment_by_name("mine").experiment_id])
    assert sorted(run.info.status for run in runs) == ["FAILED", "FINISHED", "FINISHED"]


def test_the_quickstart_has_headroom_and_a_method_that_gains_from_unlabeled_images(fedbench):
    outcome = fedbench("run", "quickstart", "--scale", "quick", "--columns", "IID", "--debug")
    assert (outcome.status, "Scale: quick" in outcome.out) == (0, True)
    accuracy = pd.read_csv("runs/quickstart/quick/results.csv", index_col="row").accuracy
    assert accuracy["All labels"] > 90 and accuracy["All labels"] > accuracy["XCLP"] > accuracy["Labels only"] + 10


def test_a_run_of_days_says_so_and_names_the_quick_scale(fedbench):
    outcome = fedbench("run", "table4_3", "--dry-run", "--device", "cpu", "--jobs", 1, "--set", "rounds=5000")
    assert all(part in outcome.out for part in ("54 to run", "days", "--scale quick"))
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quickstrat"], "Did you mean 'quickstart'?"),
        (["run", "bad.yaml"], "bad.yaml:2: unknown method 'fedav'"),
        (["check", "bad.yaml"], "bad.yaml:2: unknown method 'fedav'"),
        (["run", "quickstart", "--device", "cuda:99"], "--device cuda:99: torch sees"),
        (["data", "verify", "cifar10"], "fedbench data import cifar10"),
        (["data", "import", "cifar10", "bad.yaml"], "cannot be read as an .npz"),
        (["run", "quickstart", "--scale", "smoke", "--out", "bad.yaml/runs"], "bad.yaml/runs"),
        (["data", "partition", "digit"], "Did you mean 'digits'?"),
        (["ui"], "Run a suite first"),
    ],
)
def test_bad_input_is_one_line_and_status_2(fedbench, arguments, message):
    Path("bad.yaml").write_text("rows:\n  A: {method: fedav}")
    outcome = fedbench(*arguments)
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert message in outcome.err
    assert not Path("runs").exists()


def test_check_needs_no_data(fedbench):
    assert "54 at paper scale, 54 at quick scale, 18 at smoke scale" in fedbench("check", "table4_3").out


def test_list_shows_options_and_defaults(fedbench):
    text = fedbench("list").out
    assert all(name in text for name in [*registry.methods(), *registry.suites(), *registry.named_sources(), "0.165"])


def test_a_partition_is_shown_as_a_table_and_a_picture(fedbench):
    outcome = fedbench("data", "partition", "digits", "--set", "clients=3", "--set", "labeled=0.1")
    assert [line.split()[:3] for line in outcome.out.splitlines()[4:7]] == [[str(k), "479", "48"] for k in range(3)]
    assert Path("runs/digits/paper/partition-1.png").read_bytes().startswith(b"\x89PNG")


def test_the_ui_binds_loopback_without_telemetry(fedbench, monkeypatch):
    Path("runs").mkdir()
    Path("runs/mlflow.db").touch()
    calls = []
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    monkeypatch.setattr(os, "execve", lambda *arguments: calls.append(arguments))
    fedbench("ui")
    ((_, command, environment),) = calls
    assert command[command.index("--host") + 1] == "127.0.0.1"
    assert environment["MLFLOW_DISABLE_TELEMETRY"] == "true"
