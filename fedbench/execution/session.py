"""One command's workers, progress display and MLflow mirror."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rich.console import Console

from fedbench.cell import Cell
from fedbench.config.plan import Slot
from fedbench.config.suite import Suite
from fedbench.core.errors import InputError
from fedbench.execution import devices, estimate, gpus
from fedbench.execution.estimate import Forecast
from fedbench.execution.in_process import InProcess
from fedbench.execution.manifest import Entry, Manifest, Progress, Publisher
from fedbench.execution.messages import DEFAULT_GPU_MODE, Update, WorkerSlot
from fedbench.execution.pool import Pool, record_failure
from fedbench.execution.progress import Display
from fedbench.execution.staging import Staging
from fedbench.execution.time_limit import TimeLimit
from fedbench.plugins import loader
from fedbench.reports.mlflow.mirror import Mirror
from fedbench.reports.mlflow.tracking import RunInfo
from fedbench.reports.words import in_words
from fedbench.store import Store

if TYPE_CHECKING:
    from fedbench.execution.dask.cluster import Cluster

    Executor = Pool | InProcess | Cluster

LONG_RUN_SECONDS = 12 * 3600
LARGE_STATE_BYTES = 4e9
LIVE_AFTER_SECONDS = 3  # A shorter cell reaches MLflow once, when it ends. An update takes about a tenth of a second.


@dataclass(frozen=True)
class Resources:
    store: Store
    data_dir: Path
    device: str = "auto"
    jobs: int | None = None
    gpu_mode: str = DEFAULT_GPU_MODE
    cluster: str | None = None
    debug: bool = False
    time_limit: TimeLimit | None = None

    def __post_init__(self) -> None:
        if self.debug and (self.cluster or (self.jobs or 1) > 1):
            other = "--cluster" if self.cluster else f"--jobs {self.jobs}"
            raise InputError(f"--debug runs cells in this process, one at a time, so it cannot be used with {other}")

    @property
    def deadline(self) -> float | None:
        """When training must end, by `time.time()`."""
        return self.time_limit.training_ends if self.time_limit else None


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


def _own_files(cell: Cell) -> dict[str, str]:
    return {kind: each for kind, each in cell.references.items() if loader.split(each)}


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
            jobs = 1 if resources.debug else resources.jobs
            slots = devices.slots(resources.device, resources.gpu_mode, jobs, self._threads, needed, len(expected))
            self._slots = [replace(slot, killed_at=resources.deadline) for slot in slots]
        self._forecast = Forecast(max(1, len(self._slots)))
        self._display = Display(console, self._forecast, len(expected), with_bars=not resources.debug)
        self._executor: Executor | None = None
        self._runs: dict[str, RunInfo] = {}
        self._held: list[tuple[RunInfo, Cell, int | None]] = []  # tasks whose source has not finished
        self._unasked: set[str] = set()  # the keys of sources that the caller did not submit
        self._ended: set[str] = set()
        self._started: dict[str, float] = {}
        self._open = ExitStack()
        self._manifest = Manifest(suite.name, scale, "tune", version("fedbench-ssl"))
        self._trials: dict[str, int] = {}  # key -> the index of its entry in the manifest
        self._running: dict[str, float] = {}  # cell id -> the share that is done
        self._estimates: dict[str, float] = {}
        # Beside a cell, MLflow's thread would show in its profile and could draw from its random generators.
        self.mirror = Mirror(resources.store, suite.name, scale, console, is_live=not resources.debug)
        self.has_saved = False  # whether any task has reached a checkpoint or its end
        self.unrecorded: dict[str, str] = {}  # key -> a failure that could not be stored

    def __enter__(self) -> Self:
        self._resources.store.ensure_writable()
        with ExitStack() as opening:
            opening.enter_context(Publisher(self._resources.store, self._manifest, self._progress))
            if self._expected:
                self._executor = self._start_executor(opening)
            self.announce()
            opening.enter_context(self.mirror)
            opening.enter_context(self._display)
            self._open = opening.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.__exit__(*exception)  # type: ignore[arg-type]

    def describe(self, command: str, slots: Sequence[Slot]) -> None:
        """Names the table's cells for `status` and `clean`. Trials are named as they are submitted."""
        self._manifest.command, entries = command, dict[Entry, None]()
        for slot in slots:
            row, cell = slot.row, slot.cell
            while True:
                entries[Entry(row, slot.column, cell.seed, cell.id, cell.settings.rounds)] = None
                if own := _own_files(cell):
                    self._manifest.own_files[cell.code] = sorted(own.values())
                if not (cell.start and cell.source):
                    break
                row, cell = cell.start.row, cell.source
        self._manifest.entries = list(entries)

    def _describe_trial(self, run: RunInfo, inputs: dict[str, Any]) -> None:
        row, _, column = run.name.partition(" / ")
        entry = Entry(row, column, inputs.get("seed", 0), run.cell_id, inputs.get("rounds", 1), run.is_pruned)
        index = self._trials.setdefault(run.key, len(self._trials))
        self._manifest.entries[index : index + 1] = [entry]
        if run.key in self._estimates:
            self._manifest.seconds[run.cell_id] = self._estimates[run.key]

    def _progress(self) -> Progress:
        """It is called on another thread, which must not read the forecast while that is being filled."""
        seconds_left = self._forecast.seconds_left if self._estimates else None
        return Progress(self._running.copy(), seconds_left, self._forecast.pace)

    @property
    def is_prepared(self) -> bool:
        """Whether the data was ready, so that the tasks could start."""
        return self._executor is not None

    @property
    def unfinished(self) -> list[str]:
        """The keys of the tasks that have neither a result nor a failure from this command."""
        store = self._resources.store
        return [key for key in self._expected if key not in self._ended and not store.folder(key).is_finished()]

    def _start_executor(self, opening: ExitStack) -> "Executor":
        resources = self._resources
        staging = opening.enter_context(Staging(resources.store.root, resources.data_dir, self._console))
        executor: Executor
        if resources.cluster:
            if not (find_spec("distributed") and find_spec("dask_jobqueue")):
                raise InputError(
                    '--cluster needs Dask: install FedBench with its extra, as in `pip install ".[cluster]"`'
                )
            from fedbench.execution.dask.cluster import Cluster

            slot = WorkerSlot(resources.device, gpu_mode=resources.gpu_mode, killed_at=resources.deadline)
            executor = opening.enter_context(Cluster(resources.cluster, slot, resources.store, staging, self._console))
            self._forecast.workers = max(1, min(executor.threads, len(self._expected)))
        elif resources.debug:
            executor = InProcess(self._slots[0], resources.store, staging, self._advance)
        else:
            executor = opening.enter_context(Pool(self._slots, resources.store, staging))
        staging.prepare_all(self._expected.values(), self._slots[0].device if self._slots else "cpu")
        return executor

    def announce(self) -> None:
        """Prints the estimated time, with advice on idle cores, memory and long runs."""
        if not self._expected:
            return
        used = list(dict.fromkeys(slot.device for slot in self._slots))
        cells, on_gpu = list(self._expected.values()), used not in ([], ["cpu"])
        times = gpus.apart(estimate.seconds_of_all, cells, used[0]) if on_gpu else estimate.seconds_of_all(cells, "cpu")
        estimates = dict(zip(self._expected, times, strict=True))
        for key, cell in self._expected.items():
            folder = self._resources.store.folder(key)
            rounds_done = folder.rounds_done() if folder.checkpoint.exists() else 0
            self._forecast.add(key, estimates[key], rounds_done / cell.settings.rounds)
        self._estimates, self._manifest.seconds = estimates, estimates.copy()
        seconds, count = self._forecast.seconds_left, self._forecast.workers
        hardware = f"{count} worker{'s' * (count > 1)} " + (f"on {', '.join(used)}" if used else "like this CPU")
        self._console.print(f"Estimated time: about {in_words(seconds)}, with {hardware}.", soft_wrap=True)
        may_use_more = used == ["cpu"] and len(self._expected) == count and not self._resources.debug
        if may_use_more and count * self._threads < (cores := devices.cores()):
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
        if self._manifest.command == "tune":
            self._describe_trial(run, cell.inputs)
        if cell.source and not self._resources.store.folder(cell.source.id).weights_are_final():
            self._held.append((run, cell, pause_after))
            return
        if own := _own_files(cell):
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
            else:
                self._advance(key, update)

    def _advance(self, key: str, update: Update) -> None:
        run = self._runs[key]
        self._running[run.cell_id] = update.share_done
        if update.has_begun:
            return
        self.has_saved |= update.new_metrics
        self._forecast.advance(key, update.share_done, time.monotonic())
        self._display.advance(key, run.name, update.share_done)
        self._started.setdefault(key, time.monotonic())
        if update.new_metrics and time.monotonic() - self._started[key] >= LIVE_AFTER_SECONDS:
            self.mirror.sync(run)

    def _end(self, run: RunInfo) -> Iterator[RunInfo]:
        self._ended.add(run.key)
        self._running.pop(run.cell_id, None)
        self.has_saved = True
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
        if self._manifest.command == "tune":
            self._describe_trial(run, self._resources.store.folder(run.cell_id).description().get("inputs", {}))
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
