"""Creates the SQLite files of MLflow and Optuna safely."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote


def uri(path: Path) -> str:
    return f"sqlite:///{quote(path.resolve().as_posix(), safe='/: ')}"


def ensure(path: Path, initialize: Callable[[str], object]) -> str:
    """The database's URI. A new one is built elsewhere first: one whose creation was cut short never opens again.

    The caller holds a lock.
    """
    if not path.exists():
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            fresh, partial = Path(scratch) / "fresh.db", path.with_name(f".{path.name}.partial")
            initialize(uri(fresh))
            partial.unlink(missing_ok=True)
            with closing(sqlite3.connect(fresh)) as source, closing(sqlite3.connect(partial)) as target:
                source.backup(target)
            partial.replace(path)
    return uri(path)
