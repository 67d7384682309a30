"""The files of each cell. Every report is derived from them."""

import json
import os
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
_STATUS = re.compile(rb'\{\s*"format": %d,\s*"status": "(\w+)"' % FORMAT)
_ROUND = re.compile(rb'"round": (\d+)')
_SECONDS = re.compile(rb'"seconds": ([\d.]+)')
_LOCK = ".lock"
_FILES = (
    "result.json",
    "weights.pt",
    "checkpoint.pt",
    "traceback.txt",
    "reconstructions.png",
    "embedding.json",
    "metrics.json",
    ".code",
    "settings.json",
)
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

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def weights(self) -> Path:
        return self.path / "weights.pt"

    @property
    def traceback(self) -> Path:
        return self.path / "traceback.txt"

    @property
    def reconstructions(self) -> Path:
        return self.path / "reconstructions.png"

    @property
    def lock_file(self) -> Path:
        return self.path / _LOCK

    def lock(self) -> BaseFileLock:
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.lock_file)

    def is_finished(self) -> bool:
        return self._read("result").get("status") in FINISHED and bool(self._read("settings") and self._read("metrics"))

    def is_started(self) -> bool:
        return (self.path / "settings.json").exists()

    def description(self) -> dict[str, Any]:
        """The `cell` of its record, or an empty dict."""
        return self._read("settings")

    def result(self) -> dict[str, Any]:
        return self._read("result")

    def status(self) -> str:
        """The status of its record. It parses as little as it can, since a command may ask thousands of cells."""
        start = _STATUS.match(self._bytes("result", 100))
        return start[1].decode() if start else str(self._read("result").get("status", "pending"))

    def rounds_done(self) -> int:
        """The number of rounds in its record, found without parsing their metrics."""
        content = self._bytes("metrics")
        last = _ROUND.match(content, max(0, content.rfind(b'"round": ')))
        return int(last[1]) if last else 0

    def seconds_per_round(self) -> float | None:
        """The mean time of its rounds after the first, whose time includes any preparation."""
        content, rounds = self._bytes("metrics"), self.rounds_done()
        first = _SECONDS.search(content, max(0, content.find(b'"round": ')))
        last = _SECONDS.match(content, max(0, content.rfind(b'"seconds": ')))
        return (float(last[1]) - float(first[1])) / (rounds - 1) if first and last and rounds > 1 else None

    def has_foreign_files(self) -> bool:
        """Whether it holds anything that FedBench did not write."""
        return any(each.name not in (*_FILES, _LOCK) and not each.match(".*.partial") for each in self.path.iterdir())

    def delete(self) -> None:
        """Deletes the files that FedBench wrote, and the folder if it is then empty.

        The result goes first, so that an interrupted call leaves an unfinished cell. The caller holds the lock.
        """
        self._clear_attempt()
        for name in _FILES:
            (self.path / name).unlink(missing_ok=True)
        with suppress(OSError):  # Windows deletes no lock that is held.
            self.lock_file.unlink(missing_ok=True)
            self.path.rmdir()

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

    def _bytes(self, name: str, count: int = -1) -> bytes:
        try:
            with (self.path / f"{name}.json").open("rb") as file:
                return file.read(count)
        except FileNotFoundError:
            return b""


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
        return CellFolder(self.root.joinpath("cells", cell_id))

    def cell_ids(self) -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.root / "cells") as entries:
            return sorted(each.name for each in entries if each.is_dir())
        return []

    def inputs(self) -> dict[str, dict[str, Any]]:
        """The inputs of every stored cell, by id.

        A damaged record is skipped here, and reported only by the table that it belongs to.
        """
        for each in self.cell_ids():
            if each not in self._inputs:
                with suppress(InputError, KeyError):
                    self._inputs[each] = self.folder(each).description()["inputs"]
        return self._inputs

    def study(self, study_id: str) -> Path:
        return self.root / "studies" / f"{study_id}.json"

    def reports(self, suite: str, scale: str) -> Path:
        return self.root / suite / scale


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
