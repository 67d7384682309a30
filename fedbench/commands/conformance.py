"""The checks that every method must pass. Each trains it for seconds on the bundled digits, in this process."""

import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import numpy as np

from fedbench.cell import Cell
from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.core.errors import Diverged, InputError, explained
from fedbench.core.options import Choice, Declaration, declarations
from fedbench.data.arrays import Split
from fedbench.data.scenario import Scenario, Shard
from fedbench.evaluation.classifiers import weights_hash
from fedbench.plugins import catalog, loader, registry
from fedbench.runner.run import CellRun, Pause, load_scenario
from fedbench.store import CellFolder
from fedbench.training.runtime import GpuMode, Runtime
from fedbench.training.second_device import DEVICE, PretendDevice

TINY = {"dataset": "digits", "train_size": 120, "test_size": 50, "clients": 3, "labeled": 0.5, "batch_size": 16}
LEARNING = {"train_size": 400, "test_size": 200, "clients": 2, "rounds": 4, "eval_every": 4, "augment": False}
AT_SERVER = {"labels_at": "server", "server_epochs": 2, "server_batch_size": 16}
LEARNED_ACCURACY = 70
MIN_SPREAD = 0.2


class Failure(Exception):
    """Raised when a method fails a check."""


class Subject:
    """A method under test, with the labels either at the clients or at the server."""

    def __init__(self, reference: str, place: str) -> None:
        self.reference, self.method, self.place = reference, registry.method(reference), place

    def cell(self, **values: Any) -> Cell:
        needs: dict[str, Any] = {"public": 0.25} if self.method.uses_public else {}
        needs |= AT_SERVER if self.place == "server" else {}
        row = {
            "method": self.reference,
            "rounds": 3,
            "eval_every": 3,
            **TINY,
            **needs,
            **self.method.tiny_run,
            **values,
        }
        loaded = suite.from_mapping({"rows": {"check": row}}, Path("check"), reread=False)
        return Planner(loaded, Selection()).plan().slots[0].cell

    def scenario(self, cell: Cell) -> Scenario:
        return load_scenario(cell, lambda data: catalog.load(cell.settings.dataset, Path()))

    def train(self, cell: Cell, scenario: Scenario | None = None, **runtime: Any) -> CellRun:
        run = CellRun(cell, scenario or self.scenario(cell), Runtime(**runtime))
        while not run.is_complete:
            run.advance()
        return run

    def restarted(self, cell: Cell, runtime: Runtime) -> CellRun:
        """Runs the cell to completion, restarting from its checkpoint after every stage."""
        with TemporaryDirectory() as scratch:
            while True:
                loader.unload()  # as in a new process
                run = CellRun(cell, self.scenario(cell), runtime)
                if result := run.complete(CellFolder(Path(scratch)), Pause(after_seconds=0)):
                    if result["status"] == "diverged":
                        raise Diverged(result["error"])
                    return run

    def weights(self, cell: Cell, scenario: Scenario | None = None) -> str:
        return _fingerprint(self.train(cell, scenario))

    @cached_property
    def baseline(self) -> str:
        return self.weights(self.cell())


def _fingerprint(run: CellRun) -> str:
    if run.evaluator.cell.is_probe_row:  # A probe's row trains only the probe, which may have no weights.
        return repr(run.evaluator.final(run.method)) + weights_hash(run.evaluator.fitted)
    return weights_hash(dict.fromkeys(run.predictors()))


def learns(subject: Subject) -> None:
    """It learns"""
    first, *_, last = 2 * subject.train(subject.cell(**LEARNING)).history.rounds
    if subject.method.uses_labels:
        if not last["curve_accuracy"] > LEARNED_ACCURACY:
            raise Failure(f"it scores {last['curve_accuracy']:.1f}% on digits, and must pass {LEARNED_ACCURACY}%")
    # On digits even an untrained encoder scores well, so accuracy would prove nothing.
    elif not last.get("loss", 0) < first.get("loss", 0) - 0.05 * abs(first.get("loss", 0)):
        raise Failure(f"its loss went from {first.get('loss')} to {last.get('loss')}, and must fall by 5%")
    elif last["embedding_spread"] < MIN_SPREAD:
        raise Failure(f"its embeddings have collapsed to a spread of {last['embedding_spread']:.3f}")


def is_deterministic(subject: Subject) -> None:
    """It is deterministic"""
    if subject.weights(subject.cell()) != subject.baseline:
        raise Failure("two runs gave different weights. Draw from `self.normal` and the like, or a global generator.")


def resumes(subject: Subject) -> None:
    """It resumes after every stage"""
    cell = subject.cell(participation=0.7, rounds=4)
    if _fingerprint(subject.restarted(cell, Runtime())) != subject.weights(cell):
        raise Failure(
            "a resumed run gave different weights. Keep all state in attributes of `self`, or in a model's buffers."
        )


def keeps_to_its_device(subject: Subject) -> None:
    """It trains, resumes and is scored on a pretend GPU"""
    cell = subject.cell()
    with PretendDevice():
        subject.train(cell, device=DEVICE)  # A resume puts all that it restores on the device, which hides mistakes.
        subject.restarted(cell, Runtime(DEVICE))


def counts_its_traffic(subject: Subject) -> None:
    """What its clients learn from each other is counted as traffic"""
    cell = subject.cell()
    whole = subject.scenario(cell)
    run, (first, *rest) = subject.train(cell, whole), whole.shards
    sent = run.federation.channel.bytes
    if cell.is_probe_row or (sent["up"] and sent["down"]):
        return
    negatives = [Shard.of(Split(255 - each.data.images, each.labels), each.labeled) for each in rest]
    other = subject.train(cell, replace(whole, shards=[first, *negatives]))
    models, losses = ({measure(each) for each in (run, other)} for measure in (_first_model, _first_loss))
    if len(models) > 1 and not sent["up"]:
        raise Failure("a client's model depends on the others' images, yet nothing passed through `self.channel.up`")
    if len(losses) > 1 and not sent["down"]:
        raise Failure("a client's loss depends on the others' images, yet nothing passed through `self.channel.down`")


def _first_model(run: CellRun) -> str:
    return weights_hash(run.predictors()[:1])


def _first_loss(run: CellRun) -> str:
    return repr(run.federation.round_metrics.losses().get(0))


def ignores_what_it_cannot_see(subject: Subject) -> None:
    """Hidden labels and test data change nothing"""
    cell = subject.cell()
    honest, shards = subject.scenario(cell), []
    for shard in honest.shards:
        is_hidden = np.arange(len(shard)) >= shard.labeled * subject.method.uses_labels
        shards.append(replace(shard, labels=np.where(is_hidden, np.arange(len(shard)) % 10, shard.labels)))
    scored = Split(255 - honest.scored.images, np.roll(honest.scored.labels, 1))
    run = subject.train(cell, replace(honest, shards=shards, scored=scored))
    if cell.is_probe_row:
        runs = (run, subject.train(cell))
        changed = len({_fingerprint(each).rpartition("}")[2] for each in runs}) > 1
    else:
        changed = _fingerprint(run) != subject.baseline
    if changed:
        raise Failure("its weights changed when the hidden labels and the test data did")


def survives_tiny_clients(subject: Subject) -> None:
    """It survives tiny, empty and unlabeled clients"""
    sizes = [(1, 1), (5, 0), (5, 5), (0, 0), (17, 1)]  # images, labels
    cell = subject.cell(clients=len(sizes), train_size=200)
    whole = subject.scenario(cell)
    shards = [
        Shard.of(each.data[:size], labels * (subject.place == "clients"))
        for each, (size, labels) in zip(whole.shards, sizes, strict=True)
    ]
    run = subject.train(cell, replace(whole, shards=shards))
    run.evaluator.final(run.method)


def uses_every_option(subject: Subject) -> None:
    """Each option changes the weights"""
    cell = subject.cell()

    def changes(key: str, value: Any) -> bool:
        try:
            return subject.weights(subject.cell(**{key: value})) != subject.baseline
        except (InputError, Diverged) as error:
            return isinstance(error, Diverged)

    options = declarations(subject.method.Options).items()
    if idle := [
        key for key, each in options if not any(changes(key, v) for v in _other_values(cell.options[key], each))
    ]:
        advice = "If it acts only in longer runs, give the class a `tiny_run` with values under which it does."
        raise Failure(f"no other value of {' or '.join(idle)} changed the weights. {advice}")


def _other_values(value: Any, declaration: Declaration) -> list[Any]:
    search, kinds = declaration.search, (declaration.type, *get_args(declaration.type))
    named: list[Any] = [each for kind in kinds for each in get_args(kind) if isinstance(each, str | int)]
    named += search.values if isinstance(search, Choice) else [search.low, search.high] if search else []
    if isinstance(value, tuple):
        return [value[::-1], value[:-1], tuple(2 * each for each in value)]
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, str):
        return [each for each in (*named, "pixels") if each != value]
    nearby = [] if value is None else [min(8, value // 2), value + 1] if type(value) is int else [5 * value, value / 5]
    return [each for each in (*nearby, *named, 0.5, 1, 0, 2, 100, True) if each != value]


def can_be_replayed(subject: Subject) -> str | None:
    """Its step can be replayed, and its clients interleaved, as on a GPU"""
    cell = subject.cell(train_size=150, batch_size=10, partition="per_class", alpha=2, schedule="cosine")
    try:
        run = subject.train(cell, mode=GpuMode.streams)
    except InputError:  # A method may refuse a schedule.
        cell = cell.with_values({"schedule": "constant"})
        run = subject.train(cell, mode=GpuMode.streams)
    if _fingerprint(run) != subject.weights(cell):
        return "that changes its weights, so do not run it with --gpu-mode graphs, streams or stacked"
    return "; ".join(f"it will run eagerly, as {cause}" for cause in run.federation.runtime.fallbacks) or None


# A check raises if the method fails it, and may return a warning.
CHECKS: tuple[Callable[[Subject], str | None], ...] = (
    learns,
    is_deterministic,
    resumes,
    ignores_what_it_cannot_see,
    survives_tiny_clients,
    uses_every_option,
    counts_its_traffic,
    keeps_to_its_device,
    can_be_replayed,
)


def report(reference: str, place: str) -> Iterator[tuple[str, str]]:
    """Yields each check's verdict (`ok`, `note` or `FAILED`) and a line of text."""
    subject = Subject(reference, place)
    for check in CHECKS:
        title = check.__doc__ or check.__name__
        try:
            caution = check(subject)
        except (Failure, Diverged, InputError) as error:
            yield "FAILED", f"{title}: {error}"
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if reference.startswith(frame.filename)] or frames
            yield "FAILED", f"{title}: at {last[-1].filename}:{last[-1].lineno}, {explained(error)}"
        else:
            yield ("note", f"{title}: {caution}") if caution else ("ok", title)
