"""Finds and deletes what no command will use again: failed cells, cells of older code, and stale caches."""

import json
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from filelock import Timeout
from rich.console import Console

from fedbench.commands import archive, disk
from fedbench.commands.older_code import Stored, StoredCells
from fedbench.commands.terminal import print_columns
from fedbench.core.errors import InputError
from fedbench.core.files import RECORDS, UNREADABLE_ARCHIVE
from fedbench.execution import manifest
from fedbench.execution.locks import is_held
from fedbench.reports import index
from fedbench.reports.words import in_bytes
from fedbench.store import Store

_ABANDONED_SECONDS = 24 * 3600  # A file that is still being written has changed more recently.
_DIGEST = "[0-9a-f]" * 16


@dataclass(frozen=True)
class Item:
    kind: str  # failed, older code or stale cache
    path: Path
    bytes: int
    what: str
    deleted: bool = False


def clean(store: Store, data_dir: Path, delete: bool) -> list[Item]:
    _check(store)
    cells = StoredCells(store, [each.manifest for each in manifest.commands(store)])
    unwanted = [(cell, kind) for cell in cells.cells if (kind := _kind(cell, cells))]
    free = _not_in_use([cell for cell, _ in unwanted], cells, store)
    items = {cell.id: _item(cell, kind) for cell, kind in unwanted if cell.id in free}
    caches = [*_left_by_commands(store), *_stale_datasets(data_dir / "cache"), *_half_written(data_dir)]
    if not delete:
        return [*items.values(), *caches]
    if items:
        with manifest.registration(store):  # A command may have started since, and none can now.
            chosen = [cell for cell, _ in unwanted if cell.id in items]
            free = _not_in_use(chosen, cells, store)
            for cell in chosen:
                items[cell.id] = replace(items[cell.id], deleted=cell.id in free and _delete_cell(cell))
    return [*items.values(), *(replace(each, deleted=_delete_cache(each.path)) for each in caches)]


def _check(store: Store) -> None:
    root = store.root.resolve()
    readme = root.parent / "README.md"
    is_records = root.name == RECORDS and readme.is_file() and index.is_index(readme.read_bytes())
    if is_records or archive.is_archive(root) or (root / RECORDS / "cells").is_dir():
        raise InputError(f"--out: {store.root} holds published leaderboards, which only `publish` may change")
    if not root.is_dir():
        raise InputError(f"--out: {store.root} does not exist")


def _kind(cell: Stored, cells: StoredCells) -> str | None:
    if cells.is_from_newer_release(cell):
        return None
    kind = "failed" if cell.record.status == "failed" else "older code" if cells.is_older(cell) else None
    return kind if kind and not cell.folder.has_foreign_files() else None


def _not_in_use(unwanted: list[Stored], cells: StoredCells, store: Store) -> set[str]:
    """The ids of those that no running command lists or has locked, and that no remaining cell starts from."""
    running = {each for each in manifest.folders(store) if manifest.is_running(each)}
    commands = [each for each in manifest.commands(store) if each.is_running]
    if running - {each.folder for each in commands}:  # One has an unreadable manifest, and may use any cell.
        return set()
    free = {cell.id for cell in unwanted} - {entry.cell for each in commands for entry in each.manifest.entries}
    if any(each.manifest.command == "tune" for each in commands):  # It lists a trial only as it reaches it.
        free -= {cell.id for cell in unwanted if cell.record.cell["inputs"].get("validation")}
    free = {each for each in free if not is_held(store.folder(each).lock_file)}
    kept = [cell for cell in cells.cells if cell.id not in free]
    for cell in kept:  # The list grows as sources are found.
        if (source := cells.source(cell)) and source.id in free and source.record.status == "done":
            free.remove(source.id)
            kept.append(source)
    return free


def _item(cell: Stored, kind: str) -> Item:
    inputs, folder = cell.record.cell["inputs"], cell.folder
    what = f"{inputs.get('method')} on {cell.record.cell.get('names', {}).get('dataset')}, seed {inputs.get('seed')}"
    what += f", with a checkpoint of round {folder.rounds_done()}" * folder.checkpoint.exists()
    return Item(kind, folder.path, disk.size(folder.path), what)


def _delete_cell(cell: Stored) -> bool:
    with suppress(Timeout, InputError), cell.folder.lock().acquire(timeout=0):
        if cell.folder.result() == cell.record.result:  # A command may have finished it since it was listed.
            cell.folder.delete()
            return True
    return False


def _cache(path: Path, what: str) -> Item:
    return Item("stale cache", path, disk.size(path), what)


def _left_by_commands(store: Store) -> Iterator[Item]:
    for folder in sorted(store.root.glob(".shared-*/")):
        if (lock := folder / ".lock").exists() and not is_held(lock):
            yield _cache(folder, "the data of a command that was killed")


def _stale_datasets(folder: Path) -> Iterator[Item]:
    for entry in sorted(folder.glob(f"{_DIGEST}.npz")):
        with suppress(*UNREADABLE_ARCHIVE, TypeError), np.load(entry) as stored:
            source, written = Path(json.loads(stored["about"].item())["source"]), entry.stat().st_mtime
            if not source.exists():
                yield _cache(entry, f"a copy of {source}, which is gone")
            elif any(written < each.stat().st_mtime < time.time() for each in (source, *source.rglob("*"))):
                yield _cache(entry, f"a copy of {source}, which has changed")


def _half_written(data_dir: Path) -> Iterator[Item]:
    for pattern in (f"cache/.{_DIGEST}.npz.*.partial", f"features/{_DIGEST}/.*.npz.*.partial"):
        for path in sorted(data_dir.glob(pattern)):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    yield _cache(path, "a file that a killed command was writing")


def _delete_cache(path: Path) -> bool:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):  # The data folder may be read-only.
            path.unlink()
    return not path.exists()


def show(items: list[Item], console: Console, delete: bool) -> None:
    if not items:
        console.out("Nothing to clean.")
        return
    lines = [[each.kind, in_bytes(each.bytes), str(each.path), each.what] for each in items]
    print_columns([["Kind", "Size", "Path", "What it is"], *lines], console)
    sizes = defaultdict(list)
    for each in items:
        if each.deleted or not delete:
            sizes[each.kind].append(each.bytes)
    totals = ", ".join(f"{kind} {len(own):,} ({in_bytes(sum(own))})" for kind, own in sizes.items()) or "nothing"
    console.out(f"\nDeleted: {totals}." if delete else f"\nNothing was deleted. `--yes` deletes: {totals}.")
    if delete and (kept := sum(not each.deleted for each in items)):
        console.out(f"Kept, because they are now in use or cannot be deleted: {kept:,}.")
