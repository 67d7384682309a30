"""Mirrors records into MLflow: an experiment for each suite, and a run for each cell."""

import logging
import os
import queue
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from filelock import FileLock
from rich.console import Console

from fedbench.config.plan import Slot
from fedbench.results.store import Record, Store

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Without these MLflow would report usage and fetch a catalogue of language models.
PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# By default one call to a server that is down blocks for minutes.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "4"}
_STATUS = {"pending": "RUNNING", "done": "FINISHED", "diverged": "FAILED", "failed": "FAILED"}


def database_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.resolve().as_posix(), safe='/: ')}"


def connect(store: Store) -> "MlflowClient":
    os.environ.update(_IMPATIENT | dict(os.environ) | PRIVATE)
    from mlflow import MlflowClient  # It takes seconds to import, and reads the settings above when it does.

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    if server := os.environ.get("MLFLOW_TRACKING_URI"):
        return MlflowClient(server)
    if not store.mlflow_database.exists():
        _create_database(store.mlflow_database)
    return MlflowClient(database_uri(store.mlflow_database))


def _create_database(path: Path) -> None:
    """Builds it elsewhere first, because a database whose creation was cut short can never be opened."""
    from mlflow import MlflowClient

    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        fresh, partial = Path(scratch) / "fresh.db", path.with_name(f".{path.name}.partial")
        MlflowClient(database_uri(fresh)).search_experiments()
        partial.unlink(missing_ok=True)
        with closing(sqlite3.connect(fresh)) as source, closing(sqlite3.connect(partial)) as target:
            source.backup(target)
        partial.replace(path)


@dataclass
class _Run:
    """How far MLflow's copy of a cell has got."""

    id: str
    status: str
    ended: str  # the record's time of ending, once its result is logged
    steps: dict[str, int]


class Experiment:
    """Writes whatever MLflow lacks of a record, so that repeating a call repeats nothing."""

    def __init__(self, client: "MlflowClient", name: str) -> None:
        self._client = client
        found = client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "deleted":  # It would block the name and refuse all writes.
            client.restore_experiment(found.experiment_id)
        self._id: str = found.experiment_id if found else client.create_experiment(name)

    def log(self, record: Record, name: str, tags: dict[str, str]) -> None:
        from mlflow.entities import Metric, Param, RunTag

        run = self._find(record.cell["id"]) or self._create(record.cell["id"], name, tags)
        if (run.status, run.ended) == (_STATUS[record.status], record.result.get("ended")):
            return
        now = int(time.time() * 1000)
        metrics = [
            Metric(key, value, now, int(row[step]))
            for step, rows in (("stage", record.preparation), ("round", record.rounds))
            for row in rows[run.steps[step] :]
            for key, value in row.items()
        ]
        final = {"status": record.status, "ended": record.result.get("ended", "")}
        if record.status == "done" and run.ended != final["ended"]:
            scores = [key for key in ("accuracy", "local_accuracy") if key in record.result]
            metrics += [Metric(key, record.result[key], now, len(record.rounds)) for key in scores]
        final |= {key: str(record.result.get(key, "")) for key in ("error", "weights_hash")}
        parameters = [Param(key, str(value)) for key, value in _parameters(record).items()]
        self._client.log_batch(run.id, metrics, parameters, [RunTag(key, value) for key, value in final.items()])
        if record.result:
            self._client.set_terminated(run.id, _STATUS[record.status])
        elif run.status != "RUNNING":
            self._client.update_run(run.id, status="RUNNING")

    def _find(self, cell_id: str) -> _Run | None:
        for found in self._client.search_runs([self._id], f"tags.cell = '{cell_id}'", max_results=1):
            steps = {step: int(found.data.metrics.get(step, 0)) for step in ("stage", "round")}
            return _Run(found.info.run_id, found.info.status, found.data.tags.get("ended", ""), steps)
        return None

    def _create(self, cell_id: str, name: str, tags: dict[str, str]) -> _Run:
        created = self._client.create_run(self._id, tags=tags | {"cell": cell_id}, run_name=name[:250])
        return _Run(created.info.run_id, "RUNNING", "", {"stage": 0, "round": 0})


def _parameters(record: Record) -> dict[str, Any]:
    inputs = record.cell["inputs"]
    return {**inputs, **record.cell["names"], "dataset_fingerprint": inputs["dataset"]}


class Mirror:
    """Feeds an experiment from a background thread. A fault in MLflow is reported once, and costs no result."""

    def __init__(self, store: Store, suite: str, scale: str, console: Console) -> None:
        self._store, self._suite, self._scale, self._console = store, suite, scale, console
        self._slots: queue.SimpleQueue[Slot | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, exception: object, *details: object) -> None:
        self._slots.put(None)
        if exception is None:  # After Ctrl-C, the next command catches up.
            self._thread.join()

    def sync(self, slot: Slot) -> None:
        self._slots.put(slot)

    def _work(self) -> None:
        try:
            self._store.root.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._store.root / ".mlflow.lock")  # Two commands may share an output folder.
            with lock:
                experiment = Experiment(connect(self._store), self._suite)
            while slot := self._slots.get():
                with lock:
                    if record := self._store.folder(slot.cell.id).record():
                        tags = {"row": slot.row, "column": slot.column, "scale": self._scale}
                        experiment.log(record, f"{slot.label} ({self._scale})", tags)
        except Exception as error:  # MLflow passes on the errors of whichever database or HTTP library is below it.
            cause = str(error).partition("\n")[0][:300]
            message = f"MLflow is not being updated ({cause}). No result is lost, and the next run catches up."
            self._console.print(message, style="yellow", soft_wrap=True)
