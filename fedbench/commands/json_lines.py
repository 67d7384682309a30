"""A folder of JSON Lines files, in which each line has an `id` and each file is sorted by it."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedbench.core.errors import InputError
from fedbench.core.files import write_text

SUFFIX = ".jsonl"

_ID = re.compile(r"[\w-]+")  # An id names a file once it is merged, so it must not be a path.
_DAMAGE = (ValueError, KeyError, TypeError, AttributeError)


@dataclass(frozen=True)
class Line:
    content: dict[str, Any]  # without its id
    text: str
    place: str  # for messages


def files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"[!.]*{SUFFIX}"))


class JsonLines:
    """The lines of all the folder's files, by id. `is_whole` tells whether an id's content has what it must have."""

    def __init__(self, folder: Path, is_whole: Callable[[str, dict[str, Any]], bool]) -> None:
        self.lines: dict[str, Line] = {}
        self._folder, self._is_whole = folder, is_whole
        self._saved: dict[str, dict[str, str]] = {}  # the text of each line, by its file's name and its id
        for path in files(folder):
            self._saved[path.stem] = {}
            for name, line in self._read(path):
                # The same line may be there twice, after an interrupted `save` or a merge of two branches.
                if (first := self.lines.setdefault(name, line)).text != line.text:
                    raise InputError(f"{line.place}: {first.place} has another record of {name}. Delete one line.")
                self._saved[path.stem][name] = line.text

    def _read(self, path: Path) -> Iterator[tuple[str, Line]]:
        for number, raw in enumerate(path.read_bytes().splitlines(), 1):
            if not raw.strip():
                continue
            try:
                text = raw.decode()
                content = json.loads(text)
                name = content.pop("id")
                self._check(name, content)
            except _DAMAGE as error:
                remedy = "Restore it from git, or delete the line."
                raise InputError(f"{path}:{number}: this line is damaged. {remedy}") from error
            yield name, Line(content, text, f"{path}:{number}")

    def _check(self, name: str, content: dict[str, Any]) -> None:
        if not (_ID.fullmatch(name) and self._is_whole(name, content)):
            raise ValueError(f"the record of {name} is not whole")

    def put(self, name: str, content: dict[str, Any], origin: Path) -> None:
        """Adds or replaces a line, in memory."""
        try:
            self._check(name, content)
        except _DAMAGE as error:
            raise InputError(f"{origin} is damaged. Delete it, and `run` or `tune` makes it again.") from error
        self.lines[name] = Line(content, json.dumps({"id": name} | content, separators=(",", ":")), str(origin))

    def homes(self) -> dict[str, str]:
        """For each saved id, the name of its file."""
        return {name: stem for stem, texts in self._saved.items() for name in texts}

    def save(self, homes: Mapping[str, str]) -> None:
        """Writes each line to the file that `homes` names for it. A file that does not change is not touched."""
        wanted: dict[str, dict[str, str]] = defaultdict(dict)
        for name, line in self.lines.items():
            wanted[homes[name]][name] = line.text
        # A line reaches its new file before it leaves its old one, so an interruption loses nothing.
        for stem, texts in wanted.items():
            self._write(stem, self._saved.get(stem, {}) | texts)
        for stem in list(self._saved):
            self._write(stem, wanted[stem])

    def _write(self, stem: str, texts: dict[str, str]) -> None:
        path = self._folder / f"{stem}{SUFFIX}"
        if not texts:
            path.unlink(missing_ok=True)
        elif list(self._saved.get(stem, {}).items()) != sorted(texts.items()):
            write_text(path, "".join(f"{texts[name]}\n" for name in sorted(texts)))
        self._saved[stem] = dict(sorted(texts.items()))
