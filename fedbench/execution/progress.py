"""Shows progress: bars on a terminal, and plain lines when the output is piped."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from fedbench.execution.estimate import Forecast
from fedbench.reports.words import in_words, one_line

SECONDS_BETWEEN_LINES = 60


class Display:
    def __init__(self, console: Console, forecast: Forecast, total: int, with_bars: bool = True) -> None:
        self._console, self._forecast, self._total = console, forecast, total
        self._has_bars, self._ended = with_bars and console.is_terminal, 0
        self._last_line = time.monotonic()
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[note]}"),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not self._has_bars,
        )
        self._overall = self._bars.add_task("All cells", total=1, note="")
        self._running: dict[str, TaskID] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._has_bars:
            self._bars.stop()

    def advance(self, key: str, label: str, share_done: float) -> None:
        if key not in self._running:
            self._running[key] = self._bars.add_task(one_line(label), total=1, note="")
        self._bars.update(self._running[key], completed=share_done)
        note = f"{self._ended}/{self._total}, {self._time_left()}"
        self._bars.update(self._overall, completed=self._forecast.share_done, note=note)
        if not self._has_bars and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._line(f"{self._forecast.share_done:.1%} of the work is done, {self._time_left()}")

    def end(self, key: str, outcome: str) -> None:
        if key in self._running:
            self._bars.remove_task(self._running.pop(key))
        self._ended += 1
        self._line(outcome + (f"; {self._time_left()}" if self._ended < self._total else ""))

    def _time_left(self) -> str:
        return f"about {in_words(self._forecast.seconds_left)} left"

    def _line(self, text: str) -> None:
        self._last_line = time.monotonic()
        self._console.print(f"[{self._ended}/{self._total}] {one_line(text)}", soft_wrap=True)
