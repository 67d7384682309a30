"""One command's workers, progress display and MLflow mirror."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rich.console import Console

from fedbench.cell import Cell
from fedbench.config.suite import Suite
from fedbench.core.errors import InputError
from fedbench.execution import devices, estimate, gpus
from fedbench.execution.estimate import Forecast, in_words
from fedbench.execution.messages import WorkerSlot
from fedbench.execution.pool import Pool, record_failure
from fedbench.execution.progress import Display
from fedbench.execution.staging import Staging
from fedbench.plugins import loader
from fedbench.reports.mlflow.mirror import Mirror
from fedbench.reports.mlflow.tracking import RunInfo
from fedbench.store import Store

if TYPE_CHECKING:
    from fedbench.execution.dask.cluster import Cluster

LONG_RUN_SECONDS = 12 * 3600
LARGE_STATE_BYTES = 4e9
LIVE_AFTER_SECONDS = 3  # A shorter cell reaches MLflow once, when it ends. An update takes about a tenth of a second.


@dataclass(frozen=True)
class Resources:
    store: Store
    data_dir: Path
    device: str = "auto"
    jobs: int | None = None
    gpu_mode: str = "eager"
    cluster: str | None = None


def _with_sources(expected: dict[str, Cell], store: Store) -> dict[str, Cell]:
    """Adds the unfinished cells that these start from."""
    cells, more = list(expected.values()), {}
    for cell in cells:  # The list grows as sources are found.
        if not (cell.start and (source := cell.source)):
            continue
        record = (folder := store.folder(source.id)).record()
        if record and record.status == "done" and not folder.weights.exists():
            cause = f"a row starts from '{cell.start.row}', but {folder.path} has no weights, as in a published record"
            raise InputError(f"{cause}. Delete that folder, and it is trained again.")
        if not folder.is_finished() and source.id not in more:
            more[source.id] = source
            cells.append(source)
    return more | expected


class Session:
    """Runs one command's cells and reports their progress.

    `expected` maps the key of each task that lacks a result to its cell, or to a cell of the same cost.
    """

    def __init__(
        self, suite: Suite, scale: str, expected: dict[str, Cell], resources: Resources, console: Console
    ) -> None:
        expected = _with_sources(expected, resources.store)
        self._suite, self._scale, self._expected = suite, scale, expected
        self._resources, self._console = resources, console
        devices.check(resources.device, resources.gpu_mode)
        self._threads = max((cell.settings.threads for cell in expected.values()), default=1)
        self._slots: list[WorkerSlot] = []
        if expected and not resources.cluster:
            needed = max(estimate.cell_bytes(cell) for cell in expected.values())
            self._slots = devices.slots(
                resources.device, resources.gpu_mode, resources.jobs, self._threads, needed, len(expected)
            )
        self._forecast = Forecast(max(1, len(self._slots)))
        self._display = Display(console, self._forecast, len(expected))
        self._executor: Pool | Cluster | None = None
        self._runs: dict[str, RunInfo] = {}
        self._held: list[tuple[RunInfo, Cell, int | None]] = []  # tasks whose source has not finished
        self._unasked: set[str] = set()  # the keys of sources that the caller did not submit
        self._ended: set[str] = set()
        self._started: dict[str, float] = {}
        self._open = ExitStack()
        self.mirror = Mirror(resources.store, suite.name, scale, console)
        self.unrecorded: dict[str, str] = {}  # key -> a failure that could not be stored

    def __enter__(self) -> Self:
        self._resources.store.ensure_writable()
        with ExitStack() as opening:
            if self._expected:
                self._executor = self._start_executor(opening)
            self.announce()
            opening.enter_context(self.mirror)
            opening.enter_context(self._display)
            self._open = opening.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.__exit__(*exception)  # type: ignore[arg-type]

    def _start_executor(self, opening: ExitStack) -> "Pool | Cluster":
        resources = self._resources
        staging = opening.enter_context(Staging(resources.store.root, resources.data_dir, self._console))
        if resources.cluster:
            if not (find_spec("distributed") and find_spec("dask_jobqueue")):
                raise InputError(
                    '--cluster needs Dask: install FedBench with its extra, as in `pip install ".[cluster]"`'
                )
            from fedbench.execution.dask.cluster import Cluster

            slot = WorkerSlot(resources.device, gpu_mode=resources.gpu_mode)
            cluster = opening.enter_context(Cluster(resources.cluster, slot, resources.store, staging, self._console))
            self._forecast.workers = max(1, min(cluster.threads, len(self._expected)))
        executor = cluster if resources.cluster else opening.enter_context(Pool(self._slots, resources.store, staging))
        staging.prepare_all(self._expected.values(), self._slots[0].device if self._slots else "cpu")
        return executor

    def announce(self) -> None:
        """Prints the estimated time, with advice on idle cores, memory and long runs."""
        if not self._expected:
            return
        used = list(dict.fromkeys(slot.device for slot in self._slots))
        cells, on_gpu = list(self._expected.values()), used not in ([], ["cpu"])
        times = gpus.apart(estimate.seconds_of_all, cells, used[0]) if on_gpu else estimate.seconds_of_all(cells, "cpu")
        for key, own in zip(self._expected, times, strict=True):
            self._forecast.add(key, own)
        seconds, count = self._forecast.seconds_left, self._forecast.workers
        hardware = f"{count} worker{'s' * (count > 1)} " + (f"on {', '.join(used)}" if used else "like this CPU")
        self._console.print(f"Estimated time: about {in_words(seconds)}, with {hardware}.", soft_wrap=True)
        if used == ["cpu"] and len(self._expected) == count and count * self._threads < (cores := devices.cores()):
            threads = f", or `--set threads={cores // count}`, which is stored as separate cells"
            advice = f"add seeds with `--set seeds=[...]`{threads * (cores // count > self._threads)}"
            self._console.print(
                f"That uses {count * self._threads} of {cores} cores. To use the rest, {advice}.", soft_wrap=True
            )
        if (kept := max(map(estimate.client_model_bytes, cells))) > LARGE_STATE_BYTES:
            place = "the GPU's memory, or else --device cpu" if on_gpu else "memory or disk"
            need = f"A cell whose clients keep their models needs at least {kept / 1e9:.0f} GB of {place}"
            self._console.print(f"{need}, and as much disk for its checkpoint.", style="yellow", soft_wrap=True)
        if seconds > LONG_RUN_SECONDS:
            has_quick = "quick" in self._suite.scales and self._scale != "quick"
            advice = " For a smaller table that finishes far sooner, add --scale quick." if has_quick else ""
            resume = "You can stop at any time: the same command continues from the last round."
            self._console.print(f"That is long on this hardware.{advice} {resume}", style="yellow", soft_wrap=True)

    def submit(self, run: RunInfo, cell: Cell, pause_after: int | None = None) -> None:
        assert self._executor
        self._runs[run.key] = run
        if cell.source and not self._resources.store.folder(cell.source.id).weights_are_final():
            self._held.append((run, cell, pause_after))
            return
        if own := {kind: each for kind, each in cell.references.items() if loader.split(each)}:
            self._resources.store.folder(cell.id).note_code(own)
        self._executor.submit(run.key, cell, pause_after)

    def stops(self) -> Iterator[RunInfo]:
        """Runs the submitted tasks, including any submitted meanwhile, and yields each when it ends or pauses."""
        yield from self._release()
        for key, update in self._executor.updates() if self._executor else ():
            run = self._runs[key]
            if update.error:
                self.unrecorded[key] = update.error
            if update.ended:
                yield from self._end(run)
                yield from self._release()
                continue
            self._forecast.advance(key, update.share_done, time.monotonic())
            self._display.advance(key, run.name, update.share_done)
            self._started.setdefault(key, time.monotonic())
            if update.new_metrics and time.monotonic() - self._started[key] >= LIVE_AFTER_SECONDS:
                self.mirror.sync(run)

    def _end(self, run: RunInfo) -> Iterator[RunInfo]:
        self._ended.add(run.key)
        if run.key in self._unasked:
            self.settle(run)
        else:
            yield run

    def _release(self) -> Iterator[RunInfo]:
        """Submits the held tasks whose source is done, and fails those whose source is not going to be."""
        store, has_changed = self._resources.store, True
        while has_changed:
            held, self._held, has_changed = self._held, [], False
            for run, cell, pause_after in held:
                assert cell.start and cell.source
                source, folder = cell.source, store.folder(cell.source.id)
                is_finished = folder.is_finished()  # Read first, as another command may be finishing it.
                if (is_finished or source.id in self._ended) and not folder.weights_are_final():
                    cause = f"the row '{cell.start.row}', which it starts from, has diverged or failed"
                    if error := record_failure(cell, store.folder(cell.id), cause).error:
                        self.unrecorded[run.key] = error
                    has_changed = True
                    yield from self._end(run)
                    continue
                if not is_finished and source.id not in self._runs:
                    has_changed = True
                    self._unasked.add(source.id)
                    name = f"{cell.start.row} / seed {cell.seed}"
                    self.submit(RunInfo(source.id, source.id, name, {"row": cell.start.row}), source)
                self.submit(run, cell, pause_after)

    def settle(self, run: RunInfo) -> None:
        """Reports a finished task to MLflow and to the progress display."""
        self.mirror.sync(run)
        if run.key not in self._expected:
            return
        self._forecast.advance(run.key, 1, time.monotonic())
        record = self._resources.store.folder(run.cell_id).record()
        if run.key in self.unrecorded or record is None:
            outcome = f"failed: {self.unrecorded.get(run.key)}"
        elif run.is_pruned:
            outcome = "pruned"
        elif record.status == "done":
            outcome = f"{record.result['accuracy']:.2f}% in {in_words(record.result['seconds'])}"
        else:
            outcome = f"{record.status}: {record.result.get('error')}"
        self._display.end(run.key, f"{run.name}: {outcome}")
