"""The files of each cell. Every report is derived from them."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from filelock import BaseFileLock, FileLock

from fedbench.core.errors import InputError
from fedbench.core.files import RECORDS, atomic, write_text

FORMAT = 1
FINISHED = ("done", "diverged")
_FOLDER = re.compile(r"""(?<![^\s'"(])/(?:(?!\s/)[^'":\n])*/""")

Metrics = dict[str, float]


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT} | content, indent=1) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """The content of a JSON file, or an empty dict if the file does not exist."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        version = content.pop("format")
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged. Delete it, and `run` or `tune` makes it again.") from error
    if version != FORMAT:
        raise InputError(f"{path} has format {version}, and this FedBench reads {FORMAT}. Upgrade FedBench.")
    return content


@dataclass(frozen=True)
class Record:
    cell: dict[str, Any]  # id, key, code, inputs, names
    preparation: list[Metrics]
    rounds: list[Metrics]
    result: dict[str, Any]  # empty until the cell ends

    @property
    def status(self) -> str:
        return str(self.result.get("status", "pending"))

    @property
    def figures(self) -> dict[str, Any]:
        """The metrics of the last round merged with the result, which takes precedence."""
        return (self.rounds[-1] if self.rounds else {}) | self.result


class CellFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = path / "checkpoint.pt"
        self.weights = path / "weights.pt"
        self.traceback = path / "traceback.txt"
        self.reconstructions = path / "reconstructions.png"

    def lock(self) -> BaseFileLock:
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / ".lock")

    def is_finished(self) -> bool:
        return self._read("result").get("status") in FINISHED and bool(self._read("settings") and self._read("metrics"))

    def weights_are_final(self) -> bool:
        return self._read("result").get("status") == "done" and self.weights.exists()

    def record(self) -> Record | None:
        cell, result = self._read("settings"), self._read("result")
        metrics = self._read("metrics")  # Read last: whoever has written the result has written these.
        return Record(cell, metrics.get("preparation", []), metrics.get("rounds", []), result) if cell else None

    def start(self, cell: dict[str, Any]) -> None:
        """Clears what a failed or killed attempt left, except its checkpoint. The caller holds the lock."""
        self._clear_attempt()
        self._write("settings", cell)

    def write_metrics(self, preparation: list[Metrics], rounds: list[Metrics]) -> None:
        self._write("metrics", {"preparation": preparation, "rounds": rounds})

    def write_embedding(self, embedding: dict[str, Any]) -> None:
        write_text(self.path / "embedding.json", json.dumps({"format": FORMAT} | embedding, separators=(",", ":")))

    def embedding(self) -> dict[str, Any]:
        """A t-SNE map: what it is `of`, its `points` and their `labels`. Empty unless a probe scored the cell."""
        return self._read("embedding")

    def note_code(self, references: dict[str, str]) -> None:
        """Notes the paths of the user's files that this cell runs with. `merge` does not copy the note."""
        self.path.mkdir(parents=True, exist_ok=True)
        write_json(self.path / ".code", {"references": references, "inode": self.path.stat().st_ino})

    def noted_code(self) -> dict[str, str]:
        """The paths that `note_code` stored.

        It is empty in a copy of the folder, which has another inode and may come from anyone.
        """
        note = read_json(self.path / ".code")
        return note["references"] if note.get("inode") == self.path.stat().st_ino else {}

    def finish(self, result: dict[str, Any]) -> None:
        self._write("result", result | {"ended": _now()})
        self.checkpoint.unlink(missing_ok=True)

    def adopt(self, files: dict[str, bytes]) -> None:
        """Takes the files that another machine made for this cell. The caller holds the lock."""
        if files:
            self._clear_attempt()
        # The result is written last, since it marks the cell as complete.
        for name in sorted(files, key=lambda name: name == "result.json"):
            with atomic(self.path / Path(name).name) as file:
                file.write(files[name])
        if self.is_finished():
            self.checkpoint.unlink(missing_ok=True)

    def fail(self, error: str, traceback: str = "") -> None:
        error = _FOLDER.sub("", error)  # Pages get published, so it names no folder.
        self._write("result", {"status": "failed", "error": error, "ended": _now()})
        if traceback:
            write_text(self.traceback, traceback)

    def _clear_attempt(self) -> None:
        for leftover in [self.path / "result.json", self.traceback, *self.path.glob(".*.partial")]:
            leftover.unlink(missing_ok=True)

    def _write(self, name: str, content: dict[str, Any]) -> None:
        write_json(self.path / f"{name}.json", content)

    def _read(self, name: str) -> dict[str, Any]:
        return read_json(self.path / f"{name}.json")


class Store:
    """An output folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.mlflow_database = root / "mlflow.db"
        self.optuna_database = root / "optuna.db"
        self._inputs: dict[str, dict[str, Any]] = {}

    def ensure_writable(self) -> None:
        if (self.root / RECORDS / "cells").is_dir():
            raise InputError(f"--out: {self.root} holds published leaderboards, which only `publish` may change")
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self.root).close()
        except OSError as error:
            raise InputError(f"--out: results cannot be written to {self.root}: {error.strerror}") from error

    def folder(self, cell_id: str) -> CellFolder:
        return CellFolder(self.root / "cells" / cell_id)

    def inputs(self) -> dict[str, dict[str, Any]]:
        """The inputs of every stored cell, by id.

        A damaged record is skipped here, and reported only by the table that it belongs to.
        """
        for path in sorted((self.root / "cells").glob("*/")):
            if path.name not in self._inputs:
                with suppress(InputError, KeyError):
                    self._inputs[path.name] = read_json(path / "settings.json")["inputs"]
        return self._inputs

    def study(self, study_id: str) -> Path:
        return self.root / "studies" / f"{study_id}.json"

    def reports(self, suite: str, scale: str) -> Path:
        return self.root / suite / scale


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
