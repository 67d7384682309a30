"""Logs to MLflow from a background thread, so that an MLflow failure loses no result and little time."""

import os
import sqlite3
import threading
import time
from contextlib import closing, suppress
from typing import Self

from filelock import FileLock
from rich.console import Console

from fedbench.core import packages
from fedbench.reports import sqlite
from fedbench.reports.mlflow import tracking
from fedbench.reports.mlflow.tracking import Experiment, RunInfo, StudyInfo
from fedbench.store import Store

SECONDS_BETWEEN_ATTEMPTS = 60
PATIENCE_SECONDS = 5  # for a server to accept an update, once the command has nothing else to wait for

# Importing MLflow takes seconds, so a command that has nothing new asks the local database itself.
_ENDED_RUNS = """
    SELECT name.value, ended.value, runs.status FROM runs
    JOIN experiments USING (experiment_id)
    JOIN tags name ON name.run_uuid = runs.run_uuid AND name.key = 'fedbench_key'
    JOIN tags ended ON ended.run_uuid = runs.run_uuid AND ended.key = 'ended'
    WHERE experiments.name = ? AND runs.lifecycle_stage = 'active'
"""


class Mirror:
    """Unless it `is_live`, it starts only when the command's cells have ended."""

    def __init__(self, store: Store, suite: str, scale: str, console: Console, is_live: bool = True) -> None:
        self._is_live, self._is_installed = is_live, packages.is_installed("mlflow")
        self._store, self._suite, self._scale, self._console = store, suite, scale, console
        self._has_server = bool(os.environ.get("MLFLOW_TRACKING_URI"))
        self._pending: dict[str, RunInfo | StudyInfo] = {}
        self._changed = threading.Condition()
        self._is_closing = self._has_warned = False
        self._waiting_since: float | None = None
        self._experiment: Experiment | None = None
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        if not self._is_installed:
            notice = "MLflow is not installed, so nothing is mirrored. The results are complete without it."
            self._console.print(notice, soft_wrap=True)
        elif self._is_live:
            self._thread.start()
        return self

    def __exit__(self, exception: object, *details: object) -> None:
        with self._changed:
            self._is_closing = True
            if exception:  # After Ctrl-C, the next command catches up.
                self._pending.clear()
            self._changed.notify()
        if self._is_installed and not (self._is_live or exception):
            self._thread.start()
        closed = time.monotonic()
        try:
            while self._thread.is_alive() and not exception:
                self._thread.join(0.1)
                since = self._waiting_since
                if self._has_server and since and time.monotonic() - max(since, closed) > PATIENCE_SECONDS:
                    self._warn("the server does not answer")
                    return
        finally:
            self._has_warned = True  # An update that is still under way may fail as the process exits.
            with self._changed:
                self._pending.clear()

    def sync(self, changed: RunInfo | StudyInfo) -> None:
        """Notes that a cell's record has changed, or that a study has ended."""
        with self._changed:
            self._pending[changed.key] = changed
            self._changed.notify()

    def _work(self) -> None:
        mirrored, failed = self._ended_runs(), dict[str, RunInfo | StudyInfo]()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending or self._is_closing)
                if not self._pending:
                    return
                changed = self._pending.pop(next(iter(self._pending)))
            try:
                self._send(changed, mirrored)
            except Exception as error:  # MLflow passes on the errors of whichever library lies below it.
                self._warn(str(error).partition("\n")[0][:300])
                failed[changed.key] = changed
            # One run may be refused for a reason of its own. If several are, MLflow is down.
            if failed and (self._experiment is None or len(failed) >= 3 or not self._pending):
                with self._changed:
                    if self._is_closing:
                        return
                    self._changed.wait_for(lambda: self._is_closing, SECONDS_BETWEEN_ATTEMPTS)
                    self._pending |= failed | self._pending
                failed = {}

    def _send(self, changed: RunInfo | StudyInfo, mirrored: set[tuple[str, str, str]]) -> None:
        record = None if isinstance(changed, StudyInfo) else self._store.folder(changed.cell_id).record()
        if isinstance(changed, RunInfo) and (
            record is None or (changed.key, *tracking.state(changed, record)) in mirrored
        ):
            return
        with FileLock(self._store.root / ".mlflow.lock"):  # Two commands may share an output folder.
            client = None if self._experiment else tracking.connect(self._store)
            self._waiting_since = self._waiting_since or time.monotonic()
            if client:
                self._experiment = Experiment(client, self._suite, self._scale)
            assert self._experiment
            if isinstance(changed, StudyInfo):
                self._experiment.close_study(changed)
            # Read again, as the lock may have taken a while.
            elif record := self._store.folder(changed.cell_id).record():
                self._experiment.log_cell(changed, record)
            self._waiting_since = None

    def _ended_runs(self) -> set[tuple[str, str, str]]:
        path = self._store.mlflow_database
        if not self._has_server and path.exists() and not sqlite.is_damaged(path):
            with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
                return set(database.execute(_ENDED_RUNS, [self._suite]))
        return set()

    def _warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = f"MLflow missed an update ({cause}). No result is lost, and the next run tries again."
            self._console.print(message, style="yellow", soft_wrap=True)
