import socket
from pathlib import Path

import pytest
from helpers import plan_of
from rich.console import Console

from fedbench.reports.mlflow import tracking
from fedbench.reports.mlflow.mirror import Mirror
from fedbench.store import Store

pytestmark = pytest.mark.mlflow


def mirror(store, slot):
    console = Console(record=True, width=500)
    with Mirror(store, "suite", "paper", console) as active:
        for _ in range(2):
            active.sync(tracking.RunInfo(slot.cell.id, slot.cell.id, slot.label, {"row": slot.row}))
    return console.export_text()


def started_cell(store):
    slot = plan_of(Path("s.yaml"), "rows: {A: {method: fedavg, dataset: digits}}").slots[0]
    folder = store.folder(slot.cell.id)
    folder.start(slot.cell.describe())
    folder.write_metrics([], [{"round": 1, "loss": 2.0}])
    return slot, folder


def test_a_cell_is_one_run_with_one_value_a_round_through_failure_and_deletion(tmp_path):
    store = Store(tmp_path / "100% my runs?")
    slot, folder = started_cell(store)
    folder.fail("it broke")
    assert mirror(store, slot) == ""
    client = tracking.connect(store)
    experiment = client.get_experiment_by_name("suite").experiment_id
    assert client.search_runs([experiment])[0].info.status == "FAILED"

    client.delete_experiment(experiment)
    folder.start(slot.cell.describe() | {"names": {"dataset": "renamed.npz"}})  # MLflow refuses a changed parameter.
    folder.write_metrics([], [{"round": 1, "loss": 2.0}, {"round": 2, "loss": 1.0}])
    folder.finish({"status": "done", "accuracy": 50.0, "ece": 3, "class_accuracy": [50.0, None]})
    assert mirror(store, slot) == ""
    (run,) = client.search_runs([experiment])
    assert (run.info.status, run.data.params["dataset"], run.data.tags["row"]) == ("FINISHED", "digits", "A")
    history = {key: client.get_metric_history(run.info.run_id, key) for key in ("loss", "accuracy")}
    assert [(point.step, point.value) for point in history["loss"]] == [(1, 2.0), (2, 1.0)]
    assert [point.value for point in history["accuracy"]] == [50.0]
    assert run.data.metrics["ece"] == 3 and "class_accuracy" not in run.data.metrics
    assert {path.name for path in tmp_path.iterdir()} == {"s.yaml", store.root.name}


def test_a_damaged_database_is_set_aside_and_filled_again(tmp_path):
    store = Store(tmp_path)
    slot, folder = started_cell(store)
    folder.write_metrics([], [{"round": 1, "acc@1": 2.0}])
    store.mlflow_database.write_bytes(b"damaged" * 100)
    assert mirror(store, slot) == ""
    client = tracking.connect(store)
    (run,) = client.search_runs([client.get_experiment_by_name("suite").experiment_id])
    assert run.data.metrics["acc_1"] == 2 and (tmp_path / "mlflow.db.damaged").exists()


def test_a_server_that_is_down_is_reported_once(tmp_path, monkeypatch):
    store = Store(tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert mirror(store, started_cell(store)[0]).count("MLflow missed an update") == 1


@pytest.mark.parametrize("name", ["acc@1", "loss [%]", "../a//b/", "/x", ".", "é" * 300])
def test_every_name_of_a_metric_becomes_one_that_mlflow_takes(name):
    from mlflow.utils.validation import _validate_metric_name

    assert _validate_metric_name(tracking.metric_name(name)) is None
    assert tracking.metric_name("train/acc@1") == "train/acc_1"
