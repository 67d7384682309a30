"""What `status` shows. It reads the commands' manifests and the cells' files, writes nothing, and imports no torch."""

import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from fedbench.commands import disk
from fedbench.commands.terminal import print_columns
from fedbench.core.errors import InputError, unknown
from fedbench.execution import manifest
from fedbench.execution.manifest import Command, Entry
from fedbench.reports.words import in_bytes, in_words
from fedbench.store import FINISHED, CellFolder, Store

# In the order in which they need a reader's attention.
STATES = ("running", "failed", "damaged", "diverged", "paused", "waiting", "pruned", "done")
_RARE = ("damaged", "pruned")
_UNFINISHED = ("running", "paused", "waiting")
MAX_LINES = 30


@dataclass(frozen=True)
class CellStatus:
    suite: str | None  # None for a cell that no command lists, whose `row` is then its method
    scale: str | None
    command: str | None
    row: str
    column: str | None
    seed: int | None
    state: str
    round: int  # the last that is stored
    rounds: int | None
    seconds_left: float | None  # of training, once it runs
    cell: str
    folder: str


@dataclass(frozen=True)
class Status:
    store: Store
    cells: list[CellStatus]
    commands: list[Command]
    disk: dict[str, int]  # bytes, by what takes them


def read(store: Store, data_dir: Path, suite: str | None = None) -> Status:
    """`suite` is a name, or a file, which is not read."""
    commands = manifest.commands(store)
    if not (commands or (store.root / "cells").is_dir()):
        raise InputError(f"{store.root} holds no cells. Run a suite first, or give the --out of the run.")
    running = {cell: share for each in commands if each.is_running for cell, share in each.progress.running.items()}
    if suite is not None:
        name = _name(suite, commands, store)
        commands = [each for each in commands if each.manifest.suite == name]
    cells = [
        _listed(entry, command, store.folder(entry.cell), running.get(entry.cell))
        for command, entries in manifest.current_entries(commands, store)
        for entry in entries
    ]
    if suite is None:
        listed = {each.cell for each in cells}
        others = (store.folder(each) for each in store.cell_ids() if each not in listed)
        cells += [_unlisted(folder) for folder in others if folder.is_started()]
    return Status(store, cells, commands, disk.in_use(store, data_dir))


def _name(suite: str, commands: list[Command], store: Store) -> str:
    names = list(dict.fromkeys(each.manifest.suite for each in commands))
    if found := next((each for each in (suite, Path(suite).stem) if each in names), None):
        return found
    raise InputError(
        f"no `run` or `tune` has listed that suite's cells in {store.root}: {unknown('suite', suite, names)}"
    )


def _state(folder: CellFolder, is_running: bool = False, is_pruned: bool = False) -> str:
    try:
        status = folder.status()
    except InputError:
        return "damaged"
    if is_pruned:
        return "pruned"
    if is_running and status not in FINISHED:
        return "running"
    if status == "pending":
        return "paused" if folder.checkpoint.exists() else "waiting"
    return status if status in STATES else "damaged"


def _listed(entry: Entry, command: Command, folder: CellFolder, share_done: float | None) -> CellStatus:
    own, state = command.manifest, _state(folder, share_done is not None, entry.is_pruned)
    number, left = _round(folder, state, entry.rounds), None
    if state in ("running", "paused") and (measured := folder.seconds_per_round()):
        left = measured * (entry.rounds - number)
    elif state in _UNFINISHED and entry.cell in own.seconds:
        left = own.seconds[entry.cell] * command.progress.pace * (1 - (share_done or number / entry.rounds))
    place = (own.suite, own.scale, own.command, *entry.place)
    return CellStatus(*place, state, number, entry.rounds, left, entry.cell, str(folder.path))


def _unlisted(folder: CellFolder) -> CellStatus:
    try:
        inputs, state = folder.description().get("inputs", {}), _state(folder)
    except InputError:
        inputs, state = {}, "damaged"
    rounds = inputs.get("rounds", 1 if inputs else None)  # A probe's cell has one round.
    place = (None, None, None, inputs.get("method", ""), None, inputs.get("seed"))
    return CellStatus(*place, state, _round(folder, state, rounds), rounds, None, folder.path.name, str(folder.path))


def _round(folder: CellFolder, state: str, rounds: int | None) -> int:
    return rounds if state == "done" and rounds else 0 if state == "waiting" else folder.rounds_done()


def show(status: Status, console: Console, everything: bool = False) -> None:
    """Prints a line for each table, and then the cells: all of a few, or those that need attention among many."""
    print_columns(_summary(status), console)
    shown = status.cells
    if not everything and len(shown) > MAX_LINES:
        notable = [each for each in shown if each.state not in ("done", "pruned", "waiting")]
        notable.sort(key=lambda each: (each.suite is None, STATES.index(each.state)))
        shown = notable[:MAX_LINES]
    if shown:
        console.out("")
        header = ["Suite", "Row", "Column", "Seed", "State", "Round", "Time left", "Folder"]
        print_columns([header, *map(_line, shown)], console)
    if hidden := len(status.cells) - len(shown):
        console.out(f"\nNot shown: {hidden:,}. `--all` lists every cell.")
    sizes = ", ".join(f"{name} {in_bytes(size)}" for name, size in status.disk.items() if size)
    console.out(f"\nDisk in use: {sizes or 'none'}. Free: {in_bytes(shutil.disk_usage(status.store.root).free)}.")


def _summary(status: Status) -> list[list[str]]:
    tables: dict[tuple[str | None, ...], dict[str, CellStatus]] = defaultdict(dict)
    for each in status.cells:
        tables[each.suite, each.scale, each.command][each.cell] = each
    states = [state for state in STATES if state not in _RARE or any(each.state == state for each in status.cells)]
    lines = [["Suite", "Command", *(state.capitalize() for state in states), "Time left"]]
    for table, cells in tables.items():
        counts = Counter(each.state for each in cells.values())
        commands = [each for each in status.commands if each.manifest.table == table]
        command = f"{table[2]} ({'running' if commands[0].is_running else 'ended'})" if commands else ""
        left = (
            _time_left(commands[0], [each for each in cells.values() if each.state in _UNFINISHED]) if commands else ""
        )
        lines.append([_title(*table[:2]), command, *(f"{counts[state]:,}" for state in states), left])
    return lines


def _time_left(command: Command, unfinished: list[CellStatus]) -> str:
    seconds = command.progress.seconds_left
    if not unfinished:
        return ""
    if seconds is None:
        return "preparing the data" * command.is_running
    seconds = max(seconds, *(each.seconds_left or 0 for each in unfinished))
    return f"about {in_words(seconds)}" + ", once resumed" * (not command.is_running)


def _title(suite: str | None, scale: str | None) -> str:
    return f"{suite}/{scale}" if suite else "(other cells)"


def _line(cell: CellStatus) -> list[str]:
    place = [cell.row, cell.column or "", "" if cell.seed is None else str(cell.seed)]
    progress = [f"{cell.round}/{cell.rounds or '?'}", "" if cell.seconds_left is None else in_words(cell.seconds_left)]
    title = _title(cell.suite, cell.scale) + " tuned" * (cell.command == "run --tuned")
    return [title, *place, cell.state, *progress, cell.folder]
