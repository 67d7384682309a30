"""How much disk FedBench's files take."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fedbench.store import Store

_CELL_FILES = {"checkpoint.pt": "checkpoints", "weights.pt": "weights"}


def files(folder: str | Path) -> Iterator[tuple[str, int]]:
    """The name and size of each file within the folder. It follows no link, and skips what is deleted meanwhile."""
    with suppress(OSError), os.scandir(folder) as entries:
        for each in entries:
            with suppress(OSError):
                if each.is_dir(follow_symlinks=False):
                    yield from files(each.path)
                else:
                    yield each.name, each.stat(follow_symlinks=False).st_size


def size(path: Path) -> int:
    with suppress(OSError):
        return sum(count for _, count in files(path)) if path.is_dir() else path.lstat().st_size
    return 0


def in_use(store: Store, data_dir: Path) -> dict[str, int]:
    sizes = Counter(dict.fromkeys(("weights", "checkpoints", "records"), 0))
    for name, count in files(store.root / "cells"):
        sizes[_CELL_FILES.get(name, "records")] += count
    sizes["reports and other files"] = sum(size(each) for each in store.root.iterdir() if each.name != "cells")
    return {**sizes, "cached features": size(data_dir / "features"), "cached datasets": size(data_dir / "cache")}
