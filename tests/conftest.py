import os
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
import torch

from fedbench.cli import main
from fedbench.execution.in_process import InProcess, like_a_worker
from fedbench.reports.mlflow.tracking import PRIVATE

os.environ.update(PRIVATE)
os.environ.pop("MLFLOW_TRACKING_URI", None)
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, request):
    """Each test works in an empty folder, and sees none of this machine's datasets."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fedbench.runner.run.WORK_PER_SAVE", 0)  # A checkpoint after every stage.
    monkeypatch.setattr(os, "fsync", lambda file: None)  # It is slow, and only a crash of the machine would show it.
    monkeypatch.setenv("FEDBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setattr("fedbench.plugins.dataset_cache._data_dir", None)
    if not request.node.get_closest_marker("mlflow"):  # A new database takes seconds.
        monkeypatch.setattr("fedbench.reports.mlflow.mirror.Mirror._work", lambda self: None)


@contextmanager
def in_process(slots, store, staging):
    with like_a_worker():
        yield InProcess(slots[0], store, staging, lambda *update: None)


@pytest.fixture(autouse=True)
def workers_only_where_they_matter(monkeypatch, request):
    """A worker takes seconds to start. The tests in these folders need finished cells, however those were run."""
    folders = ("commands", "data", "methods", "reports", "tuning")
    if request.path.parent.name in folders and not request.node.get_closest_marker("mlflow"):
        monkeypatch.setattr("fedbench.execution.session.Pool", in_process)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def fedbench(capsys):
    """Runs a command in this process. Its cells run in worker processes, except in the folders above."""

    def call(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return Outcome(exit_info.value.code, *capsys.readouterr())

    return call
