"""Keeps the datasets that are slow to read, decoded, in the data folder. An entry lasts until a source file changes."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL

from fedbench.core.digests import digest
from fedbench.core.files import UNREADABLE_ARCHIVE, atomic, default_data_dir
from fedbench.data.arrays import Dataset, Split

SLOW_SECONDS = 1  # A dataset that is read faster is not worth a copy.
_NAMES = ("class_names", "client_names", "notes")
_OWNERS = ("owners", "test_owners")
_CLOCK_SLACK_NS = 2 * 10**9  # Some file systems round their times this much.

_data_dir: Path | None = None


def keep_in(data_dir: Path) -> None:
    """Names the command's data folder. Planning a suite reads a user's data, and knows nothing of that folder."""
    global _data_dir
    _data_dir = data_dir


def folder() -> Path:
    return (_data_dir or default_data_dir()) / "cache"


def cached(source: Path, variant: object, readers: list[Path], read: Callable[[], Dataset]) -> Dataset:
    """What `read` gives for the file or folder `source`. `readers` holds the code that it runs."""
    entry = folder() / f"{digest([str(source.absolute()), variant], 16)}.npz"

    def stamp(files: list[tuple[str, int, int, int]]) -> str:
        return digest([files, [each.read_text(encoding="utf-8") for each in readers], PIL.__version__], 32)

    with suppress(*UNREADABLE_ARCHIVE), np.load(entry) as stored:
        about = json.loads(stored["about"].item())
        if about["stamp"] == stamp(sorted(_files(source))):
            train, test = (Split(stored[f"x_{part}"], stored[f"y_{part}"]) for part in ("train", "test"))
            owners, test_owners = (stored.get(key) for key in _OWNERS)
            class_names, client_names, notes = (tuple(about[key]) for key in _NAMES)
            return Dataset(train, test, owners, class_names, client_names, notes, test_owners)

    started = time.time_ns()
    dataset = read()
    if time.time_ns() - started >= SLOW_SECONDS * 10**9:
        with suppress(OSError):  # The folder may be read-only or full.
            files = sorted(_files(source))
            now = time.time_ns()  # A file that has changed meanwhile may have been read as it was before.
            if not any(started - _CLOCK_SLACK_NS <= moment <= now for file in files for moment in file[2:]):
                _write(dataset, {"source": str(source.absolute()), "stamp": stamp(files)}, entry)
    return dataset


def _files(path: Path) -> Iterator[tuple[str, int, int, int]]:
    """The path, size and times of this file or folder, and of all within it."""
    tree = os.walk(path, followlinks=True)
    inside = (parent + os.sep + name for parent, folders, files in tree for name in folders + files)
    for each in (str(path), *inside):
        status = os.stat(each)  # noqa: PTH116 - pathlib would triple the time.
        yield each, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _write(dataset: Dataset, about: dict[str, str], entry: Path) -> None:
    arrays = {"x_train": dataset.train.images, "y_train": dataset.train.labels}
    arrays |= {"x_test": dataset.test.images, "y_test": dataset.test.labels}
    arrays |= {key: owners for key in _OWNERS if (owners := getattr(dataset, key)) is not None}
    text = json.dumps(about | {key: getattr(dataset, key) for key in _NAMES})
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # The images may be private.
    with atomic(entry, durable=False) as file:
        np.savez(file, about=np.array(text), **arrays)  # type: ignore[arg-type]
