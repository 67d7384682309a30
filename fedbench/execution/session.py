"""One command's workers, progress display and MLflow mirror."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rich.console import Console

from fedbench.cell import Cell
from fedbench.config.suite import Suite
from fedbench.data import catalog
from fedbench.execution import devices, estimate
from fedbench.execution.estimate import Forecast, in_words
from fedbench.execution.pool import Pool
from fedbench.execution.progress import Display
from fedbench.results.store import Store
from fedbench.results.tracking import Mirror, RunInfo

LONG_RUN_SECONDS = 12 * 3600


@dataclass(frozen=True)
class Resources:
    store: Store
    data_dir: Path
    device: str = "auto"
    jobs: int | None = None


class Session:
    """`expected` maps the key of each task that lacks a result to its cell, or to one that costs as much."""

    def __init__(
        self, suite: Suite, scale: str, expected: dict[str, Cell], resources: Resources, console: Console
    ) -> None:
        self._suite, self._scale, self._expected = suite, scale, expected
        self._resources, self._console = resources, console
        threads = max((cell.settings.threads for cell in expected.values()), default=1)
        self._workers = devices.for_workers(resources.device, resources.jobs, threads)[: len(expected)]
        self._forecast = Forecast(max(1, len(self._workers)))
        self._pool = Pool(self._workers, resources.store, resources.data_dir)
        self._display = Display(console, self._forecast, len(expected))
        self._runs: dict[str, RunInfo] = {}
        self._open = ExitStack()
        self.mirror = Mirror(resources.store, suite.name, scale, console)

    def __enter__(self) -> Self:
        _fetch_data(list(self._expected.values()), self._resources.data_dir, self._console)
        self._resources.store.ensure_writable()
        self.announce()
        for part in (self.mirror, self._pool, self._display):
            self._open.enter_context(part)
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.__exit__(*exception)  # type: ignore[arg-type]

    def announce(self) -> None:
        """Estimates the time, and says so."""
        if not self._expected:
            return
        for key, cell in self._expected.items():
            self._forecast.add(key, estimate.cell_seconds(cell, self._workers[0]))
        seconds, workers = self._forecast.seconds_left, self._workers
        hardware = f"{len(workers)} worker{'s' * (len(workers) > 1)} on {', '.join(dict.fromkeys(workers))}"
        self._console.print(f"Estimated time: about {in_words(seconds)}, with {hardware}.", soft_wrap=True)
        if seconds > LONG_RUN_SECONDS:
            has_quick = "quick" in self._suite.scales and self._scale != "quick"
            advice = " For a smaller table that finishes far sooner, add --scale quick." if has_quick else ""
            resume = "You can stop at any time: the same command continues from the last round."
            self._console.print(f"That is long on this hardware.{advice} {resume}", style="yellow", soft_wrap=True)

    def submit(self, run: RunInfo, cell: Cell, pause_after: int | None = None) -> None:
        self._runs[run.key] = run
        self._pool.submit(run.key, cell, pause_after)

    def stops(self) -> Iterator[RunInfo]:
        """Runs what is submitted, before or meanwhile, and yields each task when it ends or pauses."""
        for key, update in self._pool.updates():
            run = self._runs[key]
            if update.ended:
                yield run
                continue
            self._forecast.advance(key, update.share_done, time.monotonic())
            self._display.advance(key, run.name, update.share_done)
            if update.new_metrics:
                self.mirror.sync(run)

    def settle(self, run: RunInfo) -> None:
        """Reports a task as over."""
        self.mirror.sync(run)
        if run.key in self._expected and (record := self._resources.store.folder(run.cell_id).record()):
            self._forecast.advance(run.key, 1, time.monotonic())
            if run.is_pruned:
                outcome = "pruned"
            elif record.status == "done":
                outcome = f"{record.result['accuracy']:.2f}% in {in_words(record.result['seconds'])}"
            else:
                outcome = f"{record.status}: {record.result.get('error')}"
            self._display.end(run.key, f"{run.name}: {outcome}")


def _fetch_data(cells: Sequence[Cell], data_dir: Path, console: Console) -> None:
    """Downloads and verifies all that the cells need, so that a missing dataset stops the command before training."""
    references = [cell.settings.dataset for cell in cells]
    references += [str(cell.settings.public) for cell in cells if cell.public_data]
    for reference in dict.fromkeys(references):
        if catalog.needs_download(reference, data_dir):
            console.print(f"Downloading {reference} to {data_dir}.", soft_wrap=True)
        catalog.load(reference, data_dir)
