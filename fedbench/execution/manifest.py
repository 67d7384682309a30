"""What each `run` and `tune` tells other processes about its cells. `status` and `clean` read it without planning.

A command has a folder in `.commands`, with its manifest, its progress, and a lock that it holds for as long as it
runs. Others test that lock in place of the cells' locks, which a worker may want at any moment.
"""

import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self
from uuid import uuid4

from filelock import FileLock

from fedbench.core.errors import InputError
from fedbench.execution.locks import is_held
from fedbench.store import Store, read_json, write_json

SECONDS_BETWEEN_WRITES = 2


class Entry(NamedTuple):
    row: str
    column: str  # For a trial, it ends with the trial's number.
    seed: int
    cell: str
    rounds: int
    is_pruned: bool = False

    @property
    def place(self) -> tuple[str, str, int]:
        return self.row, self.column, self.seed


@dataclass
class Manifest:
    suite: str
    scale: str
    command: str  # run, run --tuned or tune
    version: str  # of FedBench
    started: float = field(default_factory=time.time)
    entries: list[Entry] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # cell id -> the estimated time of the whole cell
    own_files: dict[str, list[str]] = field(default_factory=dict)  # the code in a cell's id -> the user's files

    @property
    def table(self) -> tuple[str, str, str]:
        return self.suite, self.scale, self.command


@dataclass(frozen=True)
class Progress:
    running: dict[str, float] = field(default_factory=dict)  # cell id -> the share that is done
    seconds_left: float | None = None  # None while the command still prepares its data
    pace: float = 1  # the observed time over the estimated time


@dataclass(frozen=True)
class Command:
    folder: Path
    manifest: Manifest
    progress: Progress
    is_running: bool


def registration(store: Store) -> FileLock:
    """While this lock is held, no further command starts its cells."""
    return FileLock(store.root / ".commands.lock")


def folders(store: Store) -> list[Path]:
    return sorted((store.root / ".commands").glob("*/"))


def is_running(folder: Path) -> bool:
    return is_held(folder / ".lock")


def commands(store: Store) -> list[Command]:
    """The running commands and then the others, each newest first. An unreadable manifest is left out."""
    found = []
    for folder in folders(store):
        with suppress(InputError, OSError, TypeError):
            manifest, progress = Manifest(**read_json(folder / "manifest.json")), Progress()
            manifest.entries = [Entry(*each) for each in manifest.entries]
            with suppress(InputError):  # It may be damaged by a crash of the machine.
                progress = Progress(**read_json(folder / "progress.json"))
            found.append(Command(folder, manifest, progress, is_running(folder)))
    return sorted(found, key=lambda each: (not each.is_running, -each.manifest.started))


def current_entries(found: list[Command], store: Store) -> Iterator[tuple[Command, list[Entry]]]:
    """Each command's entries, without those that a later command on the same table has replaced.

    An earlier command that has ended adds only the cells that it began.
    """
    places: dict[tuple[str, ...], set[tuple[str, str, int]]] = defaultdict(set)
    cells: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for command in found:
        table, entries = command.manifest.table, command.manifest.entries
        if table in places:
            entries = [each for each in entries if each.cell not in cells[table]]
            if not command.is_running:
                entries = [e for e in entries if e.place not in places[table] and store.folder(e.cell).is_started()]
        places[table] |= {each.place for each in entries}
        cells[table] |= {each.cell for each in entries}
        yield command, entries


class Publisher:
    """Keeps a running command's files up to date from a background thread. A failure to write them stops no cell."""

    def __init__(self, store: Store, manifest: Manifest, progress: Callable[[], Progress]) -> None:
        self._store, self._manifest, self._progress = store, manifest, progress
        self._folder = store.root / ".commands" / uuid4().hex
        self._lock = FileLock(self._folder / ".lock")
        self._written: dict[str, Manifest | Progress] = {}
        self._is_closing = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        with suppress(OSError), registration(self._store):
            self._folder.mkdir(parents=True)
            self._lock.acquire()
            self._write()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._is_closing.set()
            self._thread.join()
            self._write()
        finally:
            self._lock.release()
        self._remove_replaced()

    def _work(self) -> None:
        while not self._is_closing.wait(SECONDS_BETWEEN_WRITES):
            self._write()

    def _write(self) -> None:
        own = self._manifest
        copy = replace(own, entries=own.entries.copy(), seconds=own.seconds.copy())
        for name, content in (("manifest", copy), ("progress", self._progress())):
            if content != self._written.get(name):
                with suppress(OSError):
                    write_json(self._folder / f"{name}.json", vars(content))
                    self._written[name] = content

    def _remove_replaced(self) -> None:
        for command, entries in current_entries(commands(self._store), self._store):
            is_replaced = not (entries or command.is_running or command.folder == self._folder)
            # That of another version tells `clean` whose cells they are.
            if is_replaced and command.manifest.version == self._manifest.version:
                shutil.rmtree(command.folder, ignore_errors=True)
