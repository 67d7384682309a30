"""Decides from a cell's folder alone, without its suite, whether older code made it. In doubt the answer is no."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from importlib.metadata import version

from fedbench.core.digests import digest
from fedbench.core.errors import InputError
from fedbench.execution.manifest import Manifest
from fedbench.models import BACKBONES, pretrained
from fedbench.plugins import loader, registry, versions
from fedbench.store import FINISHED, CellFolder, Record, Store

_OWN_CODE = 8  # characters of a cell's code. Any after those stand for the cell that it starts from.


@dataclass(frozen=True)
class Stored:
    folder: CellFolder
    record: Record  # without its metrics

    @property
    def id(self) -> str:
        return self.folder.path.name

    @property
    def code(self) -> str:
        return str(self.record.cell["code"])

    @property
    def last_written(self) -> float:
        if ended := self.record.result.get("ended"):
            return datetime.fromisoformat(ended).timestamp()
        return self.folder.path.stat().st_mtime


def _release(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", text)[:3])


class StoredCells:
    """The cells of an output folder, without those that are damaged, renamed, linked or of another format."""

    def __init__(self, store: Store, manifests: list[Manifest]) -> None:
        self.cells: list[Stored] = []
        self._by_key: dict[str, list[Stored]] = defaultdict(list)
        self._manifests, self._release = manifests, _release(version("fedbench-ssl"))
        self._codes: dict[tuple[tuple[str, ...], str], set[str]] = {}
        for folder in map(store.folder, store.cell_ids()):
            with suppress(InputError, OSError, KeyError):
                cell = folder.description()
                is_intact = cell["id"] == folder.path.name == f"{cell['key']}-{cell['code']}" and cell["inputs"]
                if is_intact and not folder.path.is_symlink():
                    self.cells.append(Stored(folder, Record(cell, [], [], folder.result())))
                    self._by_key[cell["key"]].append(self.cells[-1])
        loader.forget()  # A notebook may have loaded a user's file before it was last edited.

    def source(self, cell: Stored) -> Stored | None:
        """The cell that this one starts from, if it has one and that is stored."""
        key = str(cell.record.cell["inputs"].get("init")).removeprefix("cell ")
        return next((each for each in self._by_key.get(key, ()) if digest(each.code, 4) == cell.code[_OWN_CODE:]), None)

    def is_from_newer_release(self, cell: Stored) -> bool:
        return (self._release_of(cell) or ()) > self._release or cell.id in self._listed_by_newer_releases

    def is_older(self, cell: Stored) -> bool:
        """Whether the present code would give this cell another id, and there is proof that its own code came first."""
        references = self._references(cell)
        if references is None or not (codes := self._present_codes(references)) or self.is_from_newer_release(cell):
            return False
        if cell.code[:_OWN_CODE] in codes:
            return (source := self.source(cell)) is not None and self.is_older(source)
        own_files = sorted(each for each in references.values() if loader.split(each))
        if any(each.own_files.get(cell.code, own_files) != own_files for each in self._manifests):
            return False  # Another copy of the user's files also leads to this cell, and may be unchanged.
        # While the built-in code is being edited, or with another commit of this release, any cell may look older.
        is_from_earlier_release = (self._release_of(cell) or self._release) < self._release
        if (own_files or is_from_earlier_release) and self._is_unedited:
            return True
        return any(
            each.code[:_OWN_CODE] in codes and each.record.status in FINISHED and each.last_written > cell.last_written
            for each in self._by_key[cell.record.cell["key"]]
        )

    def _references(self, cell: Stored) -> dict[str, str] | None:
        """Its method, probe and model, or None unless each is built in or is a user's file that ran in this folder."""
        inputs = cell.record.cell["inputs"]
        references = {kind: inputs[kind] for kind in ("method", "probe", "model") if kind in inputs}
        try:
            noted = cell.folder.noted_code()
        except (InputError, OSError):
            return None
        is_known = (
            kind in noted or name in (BACKBONES if kind == "model" else registry.methods()) or pretrained.is_timm(name)
            for kind, name in references.items()
        )
        return references | noted if {"method", "model"} <= references.keys() and all(is_known) else None

    def _present_codes(self, references: dict[str, str]) -> set[str]:
        """What a cell's code may be now. It is empty if a user's file has moved or does not load."""
        methods = tuple(dict.fromkeys(references[kind] for kind in ("method", "probe") if kind in references))
        if (key := (methods, references["model"])) not in self._codes:
            try:
                self._codes[key] = {versions.code(*key, shares_are_whole) for shares_are_whole in (True, False)}
            except InputError:
                self._codes[key] = set()
        return self._codes[key]

    def _release_of(self, cell: Stored) -> tuple[int, ...] | None:
        return _release(cell.record.result.get("environment", {}).get("fedbench", "")) or None

    @cached_property
    def _listed_by_newer_releases(self) -> set[str]:
        newer = (each for each in self._manifests if _release(each.version) > self._release)
        return {entry.cell for each in newer for entry in each.entries}

    @cached_property
    def _is_unedited(self) -> bool:
        listed = versions.listed()["parts"]
        return all(listed.get(part, {}).get("source") == versions.source(part) for part in versions.parts())
