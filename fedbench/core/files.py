"""Paths, and atomic file writes."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

DEFAULT_OUT = Path("runs")
DEFAULT_DATA_DIR = Path("~/.cache/fedbench")
# What reading an .npz file raises if it is missing or damaged. A zip file has checksums, so all damage shows.
UNREADABLE_ARCHIVE = (OSError, ValueError, LookupError, EOFError, RuntimeError, zipfile.BadZipFile)
RECORDS = "records"  # the output folder within the published leaderboards


def expand_home(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on a name such as "~runs".


def default_data_dir() -> Path:
    return expand_home(os.environ.get("FEDBENCH_DATA") or DEFAULT_DATA_DIR)


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """Opens a file that appears at `path` complete or not at all, even if the process dies.

    With `durable`, that also holds if the machine crashes.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("w+b") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())
