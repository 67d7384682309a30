"""Stops a command in time. Every file is written atomically, so it can be stopped anywhere, as with Ctrl-C."""

import math
import re
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Self

from fedbench.core.errors import InputError

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)([dhms])"
_MAX_SECONDS = 365 * 86_400
_GRACE_SECONDS = 0.5  # `check` raises this much later than the alarm, so that a command is not stopped twice.


class TimeIsUp(BaseException):
    """Like KeyboardInterrupt, it is no failure of whichever code it interrupts."""


@dataclass(frozen=True)
class TimeLimit:
    """A command's time, of which the end is reserved for writing the reports and for exiting."""

    seconds: float
    started: float = field(default_factory=time.time)

    @classmethod
    def parse(cls, given: str | float | timedelta | None) -> Self | None:
        """A limit that starts now, from a text such as `1h30m`, or from a number of seconds."""
        if given is None:
            return None
        if isinstance(given, str):
            is_valid = re.fullmatch(f"({_PART})+", text := given.replace(" ", "").lower())
            seconds = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, text)) if is_valid else 0
        else:
            seconds = given.total_seconds() if isinstance(given, timedelta) else given
        if not 0 < seconds <= _MAX_SECONDS:
            form = "a time with its unit, such as 90s, 50m, 1h30m or 2d, above zero and at most a year"
            raise InputError(f"--time-limit must be {form}, not '{given}'")
        return cls(seconds)

    @property
    def training_ends(self) -> float:
        return self.started + self.seconds - self._reserve

    @property
    def reports_end(self) -> float:
        return self.started + self.seconds - min(self._reserve / 2, 15)

    @property
    def _reserve(self) -> float:
        return min(max(self.seconds / 20, 10), 120, self.seconds / 3)


@contextmanager
def until(deadline: float | None) -> Iterator[None]:
    """Raises TimeIsUp within the block at `deadline`, even from a download or a wait for a lock.

    That takes a signal, so on Windows and outside the main thread only `check` stops the block.
    """

    def interrupt(*_: object) -> None:
        raise TimeIsUp

    if deadline is None or not hasattr(signal, "SIGALRM") or threading.current_thread() is not threading.main_thread():
        yield
        return
    if (seconds := deadline - time.time()) <= 0:
        raise TimeIsUp
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous or signal.SIG_DFL)


def seconds_until(deadline: float | None) -> float:
    return math.inf if deadline is None else deadline - time.time()


def check(deadline: float | None) -> None:
    if seconds_until(deadline) < -_GRACE_SECONDS:
        raise TimeIsUp
