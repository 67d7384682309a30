"""Runs one cell from its data to its record, continuing from a checkpoint if there is one."""

import math
import time
import traceback
from bdb import BdbQuit
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from fedbench.cell import Cell
from fedbench.core.errors import Diverged, InputError, explained
from fedbench.core.files import atomic
from fedbench.core.seeding import seed_globals, torch_seed
from fedbench.core.tensor_files import write_tensors
from fedbench.core.torch_internals import tree_map_only
from fedbench.data import scenario
from fedbench.data.shared import Loader
from fedbench.evaluation.classifiers import Evaluator, predictors, weights_hash
from fedbench.evaluation.representations import ProbeEvaluator
from fedbench.method.probe import FrozenEncoder
from fedbench.method.state import MethodState
from fedbench.models import saved
from fedbench.models.modules import extras, restore_extras
from fedbench.plugins import registry
from fedbench.runner import checkpoint, environment
from fedbench.store import FORMAT, CellFolder, Metrics
from fedbench.training.federation import Federation
from fedbench.training.runtime import Runtime

# After a checkpoint, train this many times as long as it took to save, so that saving takes at most 5% of the time.
WORK_PER_SAVE = 19

# Called with the share of the cell that is done, and whether new metrics were just stored.
Report = Callable[[float, bool], None]


@dataclass(frozen=True)
class Pause:
    """When a cell stops early, with a checkpoint."""

    after_round: int | None = None
    after_seconds: float | None = None
    killed_at: float | None = None  # by `time.time()`. As that nears, every stage ends with a checkpoint.


def run_cell(
    cell: Cell,
    folder: CellFolder,
    load: Loader,
    runtime: Runtime,
    report: Report = lambda *_: None,
    pause: Pause = Pause(),
    debug: bool = False,
) -> None:
    """Leaves a result in `folder`, or only a checkpoint if it pauses. The caller holds the folder's lock.

    With `debug`, a failure is also raised, and quitting the debugger is no failure.
    """
    if folder.is_finished():
        return
    folder.start(cell.describe())
    try:
        seed_globals(torch_seed(cell.seed, "import"))  # A user's file may draw numbers as it is loaded.
        _check_unchanged(cell)
        own_runtime = replace(runtime, scratch=folder.path, fallbacks={})
        result = CellRun(cell, load_scenario(cell, load), own_runtime, report).complete(folder, pause)
    except (Exception, SystemExit) as error:  # Whatever a method raises is this cell's failure, and the others go on.
        if not (debug and isinstance(error, BdbQuit)):
            folder.fail(explained(error), traceback.format_exc())
        if debug:
            raise
    else:
        if result:
            folder.finish(result)


def _check_unchanged(cell: Cell) -> None:
    if cell.id != replace(cell).id:  # A copy has no cached value.
        raise InputError(f"the code of {cell.inputs['method']} has changed since this command started")
    for key, planned in cell.weights.items():
        if not saved.is_hub_name(planned) and planned != saved.fingerprint(Path(cell.value(key))):
            raise InputError(f"{Path(cell.value(key)).name} has changed since this command started")


def load_scenario(cell: Cell, load: Loader) -> scenario.Scenario:
    public = load(cell.public_data) if cell.public_data else None
    own = registry.partition(cell.settings.partition)
    return scenario.build(cell.settings, cell.seed, load(cell.data), public, own)


@dataclass
class History:
    preparation: list[Metrics] = field(default_factory=list)
    rounds: list[Metrics] = field(default_factory=list)
    seconds: float = 0
    train_seconds: float = 0


class CellRun:
    """A method in its scenario, advanced a stage at a time. A stage is a step of preparation or a round."""

    def __init__(self, cell: Cell, data: scenario.Scenario, runtime: Runtime, report: Report = lambda *_: None) -> None:
        self._clock = time.perf_counter()
        self._cell, self._runtime, self._report = cell, runtime, report
        self._steps_taken, self._steps_expected = 0, 1
        runtime.activate(cell.settings.threads)
        method_class, options = registry.method(cell.method), cell.options
        if cell.is_probe_row:
            method_class, options = FrozenEncoder, {"encoder": options["encoder"]}
        shown = data if method_class.uses_labels else data.without_labels()
        self.federation = Federation(
            cell.settings, cell.seed, shown, cell.data, registry.model(cell.settings.model), runtime, self._on_step
        )
        self._state = MethodState(method_class, self.federation, options)
        self.method = self._state.method
        self._preparation = self.method.preparation()
        self.evaluator = (ProbeEvaluator if cell.probe else Evaluator)(cell, data, runtime.device)
        self.history = History()
        self._next_save = self._longest_stage = self._save_seconds = 0.0

    @property
    def is_complete(self) -> bool:
        return len(self.history.rounds) == self._cell.settings.rounds

    def complete(self, folder: CellFolder, pause: Pause) -> dict[str, Any] | None:
        """Runs the stages that remain and returns the result, unless it pauses first."""
        self._resume(folder)
        deadline = time.perf_counter() + (math.inf if pause.after_seconds is None else pause.after_seconds)
        last_round = pause.after_round or math.inf
        try:
            while not self.is_complete:
                if len(self.history.rounds) >= last_round:
                    return None
                started = time.perf_counter()
                self.advance()
                self._longest_stage = max(self._longest_stage, time.perf_counter() - started)
                is_pausing = len(self.history.rounds) >= last_round or time.perf_counter() >= deadline
                if not self.is_complete and (is_pausing or self._is_save_due(pause)):
                    self._save(folder)
                    if is_pausing:
                        return None
            outcome = {"status": "done", **self._finish(folder)}
        except Diverged as error:
            number = self.federation.batcher.round_number
            stage = f"round {number}" if number > 0 else f"preparation stage {-number}"
            outcome = {"status": "diverged", "error": f"in {stage}, {error}"}
        folder.write_metrics(self.history.preparation, self.history.rounds)
        return outcome | self._costs() | {"environment": environment.describe(self._runtime)}

    def advance(self) -> None:
        history, settings = self.history, self._cell.settings
        if len(history.preparation) < len(self._preparation):
            number = len(history.preparation) + 1
            history.preparation.append({"stage": number} | self._train(-number, self._preparation[number - 1]))
            return
        number = len(history.rounds) + 1
        clients = [self.method.clients[index] for index in scenario.participants(settings, self._cell.seed, number)]
        clients = [client for client in clients if len(client)]  # A subset can leave a natural client empty.
        self._steps_expected = max(1, sum(client.steps for client in clients))
        metrics = {"round": number, "active_clients": 0} | self._train(
            number, lambda: self.method.round(clients) if clients else None
        )
        if self.federation.server.is_unused and self.federation.channel.has_carried_models:
            raise InputError("`server_optimizer` acts in `self.aggregate`, and this method's round does not call that")
        if number % settings.eval_every == 0 or number == settings.rounds:
            # A forward pass may change a model's buffers or attributes, and evaluation must not affect training.
            before = {model: extras(model, with_statistics=True) for model in dict.fromkeys(self.predictors())}
            metrics |= self.evaluator.curve(self.method)
            for model, values in before.items():
                restore_extras(model, values, self._runtime.device)
        history.rounds.append(metrics | self._costs())

    def predictors(self) -> list[torch.nn.Module]:
        return predictors(self.method)

    def _is_save_due(self, pause: Pause) -> bool:
        seconds_left = math.inf if pause.killed_at is None else pause.killed_at - time.time()
        may_be_last_chance = seconds_left < 2 * (self._longest_stage + self._save_seconds)
        return may_be_last_chance or time.perf_counter() >= self._next_save

    def _save(self, folder: CellFolder) -> None:
        started = time.perf_counter()
        checkpoint.save(self._capture(), folder.checkpoint)
        folder.write_metrics(self.history.preparation, self.history.rounds)
        self._save_seconds = time.perf_counter() - started
        self._next_save = time.perf_counter() + WORK_PER_SAVE * self._save_seconds
        self._report(self._share_done(), True)

    def _train(self, round_number: int, work: Callable[[], None]) -> Metrics:
        started = time.perf_counter()
        self.federation.begin(round_number)
        with self._runtime.training(self._cell.settings.precision):
            work()
            metrics = self.federation.end()
        self.history.train_seconds += time.perf_counter() - started
        self._steps_taken = 0
        return {name: value for name, value in metrics.items() if math.isfinite(value)}

    def _finish(self, folder: CellFolder) -> dict[str, Any]:
        models, scores = self.predictors(), self.evaluator.final(self.method)
        self.evaluator.illustrate(self.method, folder)
        distinct = list(dict.fromkeys(models))
        weights = [tree_map_only(torch.Tensor, torch.Tensor.cpu, dict(model.state_dict())) for model in distinct]
        owners = [distinct.index(model) for model in models]
        settings = self._cell.settings
        with atomic(folder.weights) as file:
            write_tensors({"format": FORMAT, "models": weights, "model_of_client": owners}, file)
        if settings.init:
            scores["init_fingerprint"] = saved.fingerprint(Path(settings.init))
        if settings.features:
            scores["features_fingerprint"] = self._cell.data.encoded.split("-")[1]
        return scores | {
            "scored_on": "validation" if settings.validation else "test",
            "labels": self.evaluator.data.label_count,
            "scored_images": len(self.evaluator.data.scored),
            "weights_hash": weights_hash(distinct + self.evaluator.fitted),
        }

    def _costs(self) -> Metrics:
        """The traffic and the time since the cell began, summed over all its restarts."""
        now = time.perf_counter()
        self.history.seconds += now - self._clock
        self._clock = now
        sent = {f"bytes_{way}": count for way, count in self.federation.channel.bytes.items()}
        return {
            **sent,
            "seconds": round(self.history.seconds, 3),
            "train_seconds": round(self.history.train_seconds, 3),
        }

    def _capture(self) -> dict[str, Any]:
        self._costs()
        return {
            "method": self._state.capture(),
            "server": self.federation.server.state_dict(),
            "history": asdict(self.history),
            "bytes": self.federation.channel.bytes,
        }

    def _resume(self, folder: CellFolder) -> None:
        """Restores the checkpoint, if any.

        It is memory-mapped only within this call, because Windows cannot replace a mapped file.
        """
        if (state := checkpoint.load(folder.checkpoint)) is None:
            return
        self._state.restore(state["method"])
        self.federation.server.load_state_dict(state.get("server", {}), self._runtime.device)
        self.history = History(**state["history"])
        self.federation.channel.bytes = state["bytes"]
        folder.write_metrics(self.history.preparation, self.history.rounds)
        self._report(self._share_done(), False)

    def _on_step(self) -> None:
        self._steps_taken += 1
        self._report(self._share_done(), False)

    def _share_done(self) -> float:
        stages = len(self.history.preparation) + len(self.history.rounds)
        within = min(1, self._steps_taken / self._steps_expected)
        return (stages + within) / (len(self._preparation) + self._cell.settings.rounds)
