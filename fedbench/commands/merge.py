"""Copies finished records from one output folder to another. Either may be the published records."""

import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from fedbench.commands import archive
from fedbench.commands.archive import Archive
from fedbench.core.errors import InputError
from fedbench.core.files import atomic
from fedbench.store import CellFolder, Store, read_json, write_json

_TUNED = ("tuned.yaml", "tuning.json")


def source(path: Path) -> Store:
    if not (path / "cells").is_dir():
        raise InputError(f"{path} is no output folder: it has no `cells`")
    return Archive(path) if archive.is_archive(path) else Store(path)


def everything(origin: Store, target: Store) -> Counter[str]:
    studies(origin, target, archive.study_ids(origin))
    all_tuned_values(origin, target)
    return cells(origin, target, archive.cell_ids(origin))


def cells(origin: Store, target: Store, ids: Iterable[str]) -> Counter[str]:
    """Copies finished cells, and counts those `added` and those `kept`.

    A finished cell in `target` is never replaced. An archive takes no weights and no images.
    """
    # A damaged record raises here, before anything is copied.
    finished = [each for each in sorted(set(ids)) if origin.folder(each).is_finished()]
    for each in finished:
        record = origin.folder(each).record()
        if record is None or record.cell.get("id") != each:
            raise InputError(f"{origin.folder(each).path} holds the record of another cell. Was it renamed?")
    if isinstance(target, Archive):
        return Counter(_pack(each, origin.folder(each), target) for each in finished)
    return Counter(_add(origin.folder(each), target.folder(each)) for each in finished)


def _pack(cell_id: str, origin: CellFolder, target: Archive) -> str:
    if target.folder(cell_id).is_finished():
        return "kept"
    target.add_cell(cell_id, origin)
    return "added"


def _add(origin: CellFolder, target: CellFolder) -> str:
    if target.is_finished():
        if origin.weights.exists() and not target.weights.exists() and _hash(origin) == _hash(target):
            _copy(origin.weights, target.weights)
        return "kept"
    with target.lock():
        if target.is_finished():  # A running command has just finished this cell.
            return "kept"
        others = {path.name: path.read_bytes() for path in (origin.weights, origin.reconstructions) if path.exists()}
        target.adopt(archive.record_files(origin) | others)
    return "added"


def _hash(folder: CellFolder) -> str | None:
    record = folder.record()
    return record.result.get("weights_hash") if record else None


def _copy(origin: Path, target: Path) -> None:
    with origin.open("rb") as content, atomic(target) as file:
        shutil.copyfileobj(content, file)


def studies(origin: Store, target: Store, ids: Iterable[str]) -> None:
    """Copies each study that has all the trials of the target's copy, and more."""
    for each in ids:
        theirs, own = (read_json(store.study(each)) for store in (origin, target))
        known = own.get("trials", [])
        if len(theirs["trials"]) > len(known) and theirs["trials"][: len(known)] == known:
            if isinstance(target, Archive):
                target.add_study(each, origin.study(each))
            else:
                write_json(target.study(each), theirs)


def all_tuned_values(origin: Store, target: Store) -> None:
    for path in origin.root.glob(f"*/*/{_TUNED[0]}"):
        tuned_values(origin, target, *path.parent.parts[-2:])


def tuned_values(origin: Store, target: Store, suite: str, scale: str) -> None:
    """Copies the tuned values only if the target has none, since its own may have been edited by hand."""
    theirs, own = (store.reports(suite, scale) for store in (origin, target))
    if (theirs / _TUNED[0]).exists() and not (own / _TUNED[0]).exists():
        for name in (name for name in reversed(_TUNED) if (theirs / name).exists()):
            _copy(theirs / name, own / name)
