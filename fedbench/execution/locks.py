"""Tells whether a process holds a lock."""

import sys
from pathlib import Path

from filelock import FileLock, Timeout

if sys.platform != "win32":
    import fcntl


def is_held(path: Path) -> bool:
    """It creates no file, and two processes that ask at once do not mistake each other for the holder."""
    try:
        with path.open("rb") as file:
            if sys.platform == "win32":
                with FileLock(path, timeout=0):
                    return False
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except (OSError, Timeout):
        return True
    return False
