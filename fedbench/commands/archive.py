"""The published records: an output folder whose cells, t-SNE maps and studies are packed into a few JSON Lines files.

Each of the folders `cells`, `embeddings` and `studies` has a file for each suite. A line holds the whole content of
the JSON files that it stands for. Cell folders and study files, as release 0.2.0 published them, are read too.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from fedbench.commands import json_lines
from fedbench.commands.json_lines import JsonLines, Line
from fedbench.store import FINISHED, CellFolder, Store, read_json

UNUSED = "unused"  # the name of the files for records that belong to no suite

_PARTS, _EMBEDDING = ("settings", "result", "metrics"), "embedding"


@dataclass(frozen=True)
class _PackedFile:
    """A JSON file within a line. It has all that `read_json` needs of a path."""

    place: str
    content: dict[str, Any]

    def read_bytes(self) -> bytes:
        return json.dumps(self.content).encode()

    def __str__(self) -> str:
        return self.place


def _as_path(line: Line, part: str) -> Path:
    return cast(Path, _PackedFile(line.place, line.content[part]))


class _PackedCell(CellFolder):
    """A cell that is read from its lines. Its `path` is their place, so it has no weights."""

    def __init__(self, cell: Line, embedding: Line | None) -> None:
        super().__init__(Path(cell.place))
        self.lines = dict.fromkeys(_PARTS, cell) | ({_EMBEDDING: embedding} if embedding else {})

    def _read(self, name: str) -> dict[str, Any]:
        return read_json(_as_path(self.lines[name], name)) if name in self.lines else {}


def record_files(folder: CellFolder) -> dict[str, bytes]:
    """The JSON files of a cell's record, by name, as a run writes them."""
    if not isinstance(folder, _PackedCell):
        return {path.name: path.read_bytes() for path in _record_paths(folder) if path.exists()}
    texts = {part: json.dumps(folder.lines[part].content[part], indent=1) + "\n" for part in _PARTS}
    if embedding := folder.lines.get(_EMBEDDING):
        texts[_EMBEDDING] = json.dumps(embedding.content[_EMBEDDING], separators=(",", ":"))
    return {f"{part}.json": text.encode() for part, text in texts.items()}


def _record_paths(folder: CellFolder) -> list[Path]:
    return [folder.path / f"{part}.json" for part in (*_PARTS, _EMBEDDING)]


def is_archive(root: Path) -> bool:
    return bool(json_lines.files(root / "cells"))


def cell_ids(store: Store) -> list[str]:
    """Those of an output folder, or of an archive."""
    packed = store.cells.lines if isinstance(store, Archive) else {}
    return sorted({*packed, *(path.name for path in store.root.glob("cells/*/") if path.is_dir())})


def study_ids(store: Store) -> list[str]:
    """Those of an output folder, or of an archive."""
    packed = store.studies.lines if isinstance(store, Archive) else {}
    return sorted({*packed, *(path.stem for path in store.root.glob("studies/[!.]*.json"))})


class Archive(Store):
    """Reads as any output folder does. What is added stays in memory until `save`."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.cells = JsonLines(root / "cells", _is_cell)
        self.embeddings = JsonLines(root / "embeddings", _is_embedding)
        self.studies = JsonLines(root / "studies", _is_study)

    def folder(self, cell_id: str) -> CellFolder:
        line = self.cells.lines.get(cell_id)
        return _PackedCell(line, self.embeddings.lines.get(cell_id)) if line else super().folder(cell_id)

    def inputs(self) -> dict[str, dict[str, Any]]:
        packed = {each: line.content["settings"]["inputs"] for each, line in self.cells.lines.items()}
        return dict(sorted((super().inputs() | packed).items()))

    def study(self, study_id: str) -> Path:
        """It is for `read_json` alone, since a packed study has no file of its own."""
        line = self.studies.lines.get(study_id)
        return _as_path(line, "study") if line else super().study(study_id)

    def add_cell(self, cell_id: str, origin: CellFolder) -> None:
        origin.embedding()  # A damaged map raises here.
        parts = {Path(name).stem: json.loads(content) for name, content in record_files(origin).items()}
        self.cells.put(cell_id, {part: parts[part] for part in _PARTS}, origin.path)
        if _EMBEDDING in parts:
            self.embeddings.put(cell_id, {_EMBEDDING: parts[_EMBEDDING]}, origin.path / f"{_EMBEDDING}.json")

    def add_study(self, study_id: str, origin: Path) -> None:
        read_json(origin)  # A damaged file raises here.
        self.studies.put(study_id, {"study": json.loads(origin.read_bytes())}, origin)

    def save(self, cells: Mapping[str, str] | None = None, studies: Mapping[str, str] | None = None) -> None:
        """Writes the records to the files of the suites that `cells` and `studies` name for their ids.

        A study that is not named stays in its file, and trials go with their study. Any other cell goes to the file
        `unused`, or stays where it is if `cells` is None.
        """
        loose = self._pack_loose_files()
        study_homes = dict.fromkeys(self.studies.lines, UNUSED) | self.studies.homes() | dict(studies or {})
        homes = dict.fromkeys([*self.cells.lines, *self.embeddings.lines], UNUSED)
        for each, line in sorted(self.studies.lines.items()):
            homes |= {trial["cell"]: study_homes[each] for trial in line.content["study"]["trials"]}
        homes |= self.cells.homes() if cells is None else dict(cells)
        self.embeddings.save(homes)  # First, since a cell that is there is never added again.
        self.cells.save(homes)
        self.studies.save(study_homes)
        for path in loose:
            path.unlink(missing_ok=True)
        for folder in {path.parent for path in loose}:
            with suppress(OSError):  # It stays if it holds anything else, such as weights.
                folder.rmdir()

    def _pack_loose_files(self) -> list[Path]:
        """Takes in the finished cell folders and the study files, and returns the files that the lines now replace."""
        unpacked, replaced = Store(self.root), []
        for each in cell_ids(unpacked):
            if (folder := unpacked.folder(each)).is_finished():
                if each not in self.cells.lines:
                    self.add_cell(each, folder)
                packed = self.folder(each)  # They are compared as text, since NaN does not equal itself.
                if repr((packed.record(), packed.embedding())) == repr((folder.record(), folder.embedding())):
                    replaced += [*_record_paths(folder), folder.path / ".lock"]
        for each in study_ids(unpacked):
            if each not in self.studies.lines:
                self.add_study(each, unpacked.study(each))
            own = read_json(unpacked.study(each))["trials"]
            replaced += [unpacked.study(each)] * (read_json(self.study(each))["trials"][: len(own)] == own)
        return replaced


def _is_cell(cell_id: str, line: dict[str, Any]) -> bool:
    settings, result, metrics = (line[part] for part in _PARTS)
    is_named = settings["id"] == cell_id and "code" in settings and "method" in settings["inputs"]
    is_finished = result["status"] in FINISHED and isinstance(metrics["rounds"], list)
    return is_named and is_finished and all("format" in line[part] for part in _PARTS)


def _is_embedding(cell_id: str, line: dict[str, Any]) -> bool:
    return bool(line[_EMBEDDING].keys() >= {"format", "of", "points", "labels"})


def _is_study(study_id: str, line: dict[str, Any]) -> bool:
    return "format" in line["study"] and all(each.keys() >= {"values", "cell"} for each in line["study"]["trials"])
