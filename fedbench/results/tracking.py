"""Mirrors records into MLflow: an experiment for each suite, and a run for each cell, trial and study."""

import logging
import os
import queue
import threading
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock
from rich.console import Console

from fedbench.results import sqlite
from fedbench.results.store import Record, Store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

# Without these MLflow would report usage and fetch a catalogue of language models.
PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# By default one call to a server that is down blocks for minutes.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "4"}
_MAX_FAULTS_IN_A_ROW = 3
_STATUS = {"pending": "RUNNING", "done": "FINISHED", "diverged": "FAILED", "failed": "FAILED", "pruned": "KILLED"}


@dataclass(frozen=True)
class StudyInfo:
    key: str
    name: str
    tags: dict[str, str]


@dataclass(frozen=True)
class RunInfo:
    """How a cell appears in MLflow and in the progress display."""

    key: str  # the cell's id, or a study's id with the trial's number
    cell_id: str
    name: str
    tags: dict[str, str]
    study: StudyInfo | None = None
    is_pruned: bool = False


def connect(store: Store) -> "MlflowClient":
    os.environ.update(_IMPATIENT | dict(os.environ) | PRIVATE)
    from mlflow import MlflowClient  # It takes seconds to import, and reads the settings above when it does.

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    server = os.environ.get("MLFLOW_TRACKING_URI")
    return MlflowClient(
        server or sqlite.ensure(store.mlflow_database, lambda uri: MlflowClient(uri).search_experiments())
    )


class Experiment:
    """Writes whatever MLflow lacks, so that repeating a call repeats nothing."""

    def __init__(self, client: "MlflowClient", name: str, scale: str) -> None:
        self._client, self._scale = client, scale
        found = client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "deleted":  # It would block the name and refuse all writes.
            client.restore_experiment(found.experiment_id)
        self._id: str = found.experiment_id if found else client.create_experiment(name)

    def log_cell(self, info: RunInfo, record: Record) -> None:
        from mlflow.entities import Metric, Param, RunTag

        tags = info.tags | {"cell": info.cell_id}
        if study := info.study:
            tags["mlflow.parentRunId"] = self._run(study.key, study.name, study.tags).info.run_id
        run = self._run(info.key, info.name, tags)
        status, ended = "pruned" if info.is_pruned else record.status, record.result.get("ended", "")
        if record.result and (run.info.status, run.data.tags.get("ended")) == (_STATUS[status], ended):
            return

        now = int(time.time() * 1000)
        metrics = [
            Metric(key, value, now, int(row[step]))
            for step, rows in (("stage", record.preparation), ("round", record.rounds))
            for row in rows[int(run.data.metrics.get(step, 0)) :]
            for key, value in row.items()
        ]
        scores = [key for key in ("accuracy", "local_accuracy") if key in record.result and key not in run.data.metrics]
        metrics += [Metric(key, record.result[key], now, len(record.rounds)) for key in scores]
        outcome = {"status": status} | {key: record.result.get(key, "") for key in ("ended", "error", "weights_hash")}
        parameters = [
            Param(key, str(value)) for key, value in _parameters(record).items() if key not in run.data.params
        ]
        self._client.log_batch(run.info.run_id, metrics, parameters, [RunTag(*tag) for tag in outcome.items()])
        if status != "pending" and run.info.status != _STATUS[status]:
            self._client.set_terminated(run.info.run_id, _STATUS[status])
        elif status == "pending" and run.info.status != "RUNNING":
            self._client.update_run(run.info.run_id, status="RUNNING")

    def close_study(self, study: StudyInfo) -> None:
        run_id = self._run(study.key, study.name, {}).info.run_id
        for key, value in study.tags.items():
            self._client.set_tag(run_id, key, value)
        self._client.set_terminated(run_id)

    def _run(self, key: str, name: str, tags: dict[str, str]) -> "Run":
        found = self._client.search_runs([self._id], f"tags.fedbench_key = '{key}'", max_results=1)
        tags = tags | {"fedbench_key": key, "scale": self._scale}
        return found[0] if found else self._client.create_run(self._id, None, tags, f"{name[:200]} ({self._scale})")


def _parameters(record: Record) -> dict[str, Any]:
    inputs = record.cell["inputs"]
    return {**inputs, **record.cell["names"], "dataset_fingerprint": inputs["dataset"]}


class Mirror:
    """Feeds an experiment from a background thread. A fault in MLflow is reported once, and costs no result."""

    def __init__(self, store: Store, suite: str, scale: str, console: Console) -> None:
        self._store, self._suite, self._scale, self._console = store, suite, scale, console
        self._changed: queue.SimpleQueue[RunInfo | StudyInfo | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, exception: object, *details: object) -> None:
        self._changed.put(None)
        if exception is None:  # After Ctrl-C, the next command catches up.
            self._thread.join()

    def sync(self, changed: RunInfo | StudyInfo) -> None:
        """Notes that a cell's record has changed, or that a study has ended."""
        self._changed.put(changed)

    def _work(self) -> None:
        lock = FileLock(self._store.root / ".mlflow.lock")  # Two commands may share an output folder.
        experiment, faults_in_a_row, has_warned = None, 0, False
        while changed := self._changed.get():
            try:
                with lock:
                    experiment = experiment or Experiment(connect(self._store), self._suite, self._scale)
                    if isinstance(changed, StudyInfo):
                        experiment.close_study(changed)
                    elif record := self._store.folder(changed.cell_id).record():
                        experiment.log_cell(changed, record)
                faults_in_a_row = 0
            except Exception as error:  # MLflow passes on the errors of whichever library lies below it.
                if not has_warned:
                    cause = str(error).partition("\n")[0][:300]
                    message = f"MLflow missed an update ({cause}). No result is lost, and the next run tries again."
                    self._console.print(message, style="yellow", soft_wrap=True)
                faults_in_a_row, has_warned = faults_in_a_row + 1, True
                if experiment is None or faults_in_a_row == _MAX_FAULTS_IN_A_ROW:
                    return
