"""Mirrors records into MLflow: an experiment for each suite, and a run for each cell, trial and study."""

import logging
import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fedbench.reports import sqlite
from fedbench.store import Metrics, Record, Store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

# Without these MLflow would report usage and fetch a catalogue of language models.
PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# By default one call to a server that is down blocks for minutes.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "4"}
_TRAINING = {"mlflow.experimentKind": "custom_model_development"}  # Or the UI opens on its pages for language models.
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


def state(info: RunInfo, record: Record) -> tuple[str, str]:
    """The `ended` tag and the status that the MLflow run has when it is up to date with `record`.

    Only a cell that has ended has both.
    """
    return record.result.get("ended", "never"), _STATUS["pruned" if info.is_pruned else record.status]


def metric_name(name: str) -> str:
    """A name that MLflow accepts.

    It refuses a whole batch if one name has an unsupported character or looks like a path.
    """
    parts = re.sub(r"[^\w ./-]", "_", name)[:250].split("/")
    return "/".join(re.sub(r"^\.|^$", "_", part) for part in parts)[:250].rstrip("/")


class Experiment:
    """A suite's MLflow experiment. It logs only what MLflow lacks, so a repeated call adds no duplicates."""

    def __init__(self, client: "MlflowClient", name: str, scale: str) -> None:
        self._client, self._scale = client, scale
        self._run_ids: dict[str, str] = {}
        found = client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "deleted":  # It would block the name and refuse all writes.
            client.restore_experiment(found.experiment_id)
        self._id: str = found.experiment_id if found else client.create_experiment(name, tags=_TRAINING)

    def log_cell(self, info: RunInfo, record: Record) -> None:
        from mlflow.entities import Metric, Param, RunTag

        tags = info.tags | {"cell": info.cell_id}
        if study := info.study:
            tags["mlflow.parentRunId"] = self._run(study.key, study.name, study.tags).info.run_id
        run = self._run(info.key, info.name, tags)
        status = "pruned" if info.is_pruned else record.status
        if (run.data.tags.get("ended"), run.info.status) == state(info, record):
            return

        # A batch that was cut short is sent again, and MLflow drops a repeated value only if its time is the same.
        def time_of(row: Metrics) -> int:
            return int(run.info.start_time + 1000 * row.get("seconds", 0))

        metrics = [
            Metric(metric_name(key), row[key], time_of(row), int(row[step]))
            for step, rows in (("stage", record.preparation), ("round", record.rounds))
            for row in rows[int(run.data.metrics.get(step, 0)) :]
            for key in sorted(row, key=lambda key: key == step)  # Last, since it marks the row as sent.
        ]
        scores = [key for key in _scalars(record) if metric_name(key) not in run.data.metrics]
        metrics += [
            Metric(metric_name(key), record.result[key], time_of(record.result), len(record.rounds)) for key in scores
        ]
        outcome = {"status": status} | {key: record.result.get(key, "") for key in ("ended", "error", "weights_hash")}
        parameters = [
            Param(key, str(value)) for key, value in _parameters(record).items() if key not in run.data.params
        ]
        self._client.log_batch(run.info.run_id, metrics, parameters)
        # The tags go last, since they mark the run as complete.
        self._client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in outcome.items()])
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
        if key in self._run_ids:
            return self._client.get_run(self._run_ids[key])
        found = self._client.search_runs([self._id], f"tags.fedbench_key = '{key}'", max_results=1)
        tags = tags | {"fedbench_key": key, "scale": self._scale}
        run: Run = found[0] if found else self._client.create_run(self._id, None, tags, f"{name[:200]} ({self._scale})")
        self._run_ids[key] = run.info.run_id
        return run


def _scalars(record: Record) -> list[str]:
    """The result's numbers that the rounds do not have. Lists, such as the scores by class, stay in the record."""
    by_round = {key for row in (*record.preparation, *record.rounds) for key in row}
    return [key for key, value in record.result.items() if type(value) in (int, float) and key not in by_round]


def _parameters(record: Record) -> dict[str, Any]:
    inputs = record.cell["inputs"]
    return {**inputs, **record.cell["names"], "dataset_fingerprint": inputs["dataset"]}
