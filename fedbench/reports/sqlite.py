"""Creates the SQLite files of MLflow and Optuna safely."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

logger = logging.getLogger(__name__)


def uri(path: Path) -> str:
    return f"sqlite:///{quote(path.resolve().as_posix(), safe='/: ')}"


def is_damaged(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as database:
            return bool(database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",))
    except sqlite3.OperationalError:  # It is locked or unreadable, which says nothing of its contents.
        return False
    except sqlite3.DatabaseError:
        return True


def ensure(path: Path, initialize: Callable[[str], object]) -> str:
    """The database's URI. A new database is built elsewhere first, since a half-created one never opens again.

    A damaged one is set aside, as it only mirrors the records. The caller holds a lock.
    """
    if path.exists() and is_damaged(path):
        path.replace(path.with_name(f"{path.name}.damaged"))
        for suffix in ("-journal", "-wal", "-shm"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
        logger.warning("%s is damaged, so it was set aside and is made again from the records.", path)
    if not path.exists():
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            fresh, partial = Path(scratch) / "fresh.db", path.with_name(f".{path.name}.partial")
            initialize(uri(fresh))
            partial.unlink(missing_ok=True)
            with closing(sqlite3.connect(fresh)) as source, closing(sqlite3.connect(partial)) as target:
                source.backup(target)
            partial.replace(path)
    return uri(path)
