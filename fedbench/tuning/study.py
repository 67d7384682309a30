"""A study: a cell, a search space, and the trials so far."""

from dataclasses import dataclass, field
from statistics import median
from typing import Any

from fedbench.cell import Cell
from fedbench.config.scores import ACCURACY, Score
from fedbench.config.search import Space
from fedbench.config.tuned import Place
from fedbench.core.digests import digest
from fedbench.core.errors import InputError
from fedbench.core.seeding import stream
from fedbench.store import FINISHED, Record, Store, read_json, write_json
from fedbench.tuning import sampler
from fedbench.tuning.sampler import RANDOM_TRIALS, Values


@dataclass
class Trial:
    number: int
    values: Values
    cell: Cell
    status: str = "pending"  # or done, diverged, failed, pruned
    score: float | None = None  # on the validation images after the last round
    halfway_score: float | None = None  # always an accuracy, which is what the rounds measure


@dataclass
class Study:
    default: Cell  # the first trial
    space: Space
    prune: bool
    places: list[Place]
    objective: Score = ACCURACY
    tune_on: str | None = None  # the column of its trials, if the suite gives one for all the places
    trials: list[Trial] = field(default_factory=list)
    is_exhausted: bool = False

    @property
    def id(self) -> str:
        space = {key: repr(search) for key, search in self.space.items()}
        objective = [self.objective.name] * (self.objective != ACCURACY)
        return digest([self.default.id, space, self.prune, *objective], 16)

    @property
    def name(self) -> str:
        rows, columns = (list(dict.fromkeys(names)) for names in zip(*self.places, strict=True))
        column = self.tune_on or (columns[0] if len(columns) == 1 else f"{len(columns)} columns")
        return f"{' = '.join(rows)} / {column}"

    @property
    def best(self) -> Trial | None:
        """The finished trial with the best score. A tie goes to the earliest, so it keeps the default."""
        merits = self._merits([trial for trial in self.trials if trial.status == "done"])
        return self.trials[max(merits, key=merits.__getitem__)] if merits else None

    @property
    def pause_round(self) -> int | None:
        """The round at which a trial may be pruned: the last evaluation in the first half of the run."""
        settings = self.default.settings
        return (settings.rounds // 2 // settings.eval_every * settings.eval_every or None) if self.prune else None

    def visible(self, number: int) -> list[Trial]:
        """The earlier trials whose scores trial `number` may depend on.

        The others can run in parallel with it, so `--jobs` changes no outcome.
        """
        count = number * 3 // 4
        return self.trials[:count] if count >= RANDOM_TRIALS else []

    def next_trial(self, store: Store) -> Trial | None:
        """Adds and returns the next trial, or None if it must wait for another or no values are left.

        Its values are stored before it runs.
        """
        number = len(self.trials)
        if self.is_exhausted or any(trial.status == "pending" for trial in self.visible(number)):
            return None
        stored = self.stored_trials(store)
        values = _restored(stored[number]) if number < len(stored) else self._propose(number)
        if values is None:
            self.is_exhausted = True
            return None
        self.trials.append(Trial(number, values, self.default.with_values(values)))
        return self.trials[-1]

    def stored_trials(self, store: Store) -> list[dict[str, Any]]:
        return list(read_json(store.study(self.id)).get("trials", []))

    def save(self, store: Store) -> None:
        if len(self.trials) > len(self.stored_trials(store)):
            trials = [{"values": trial.values, "cell": trial.cell.id} for trial in self.trials]
            space = {key: repr(search) for key, search in self.space.items()}
            write_json(store.study(self.id), {"space": space, "prune": self.prune, "trials": trials})

    def update_from(self, trial: Trial, record: Record | None, has_run: bool) -> None:
        """Sets a trial's status from its record. One that failed in an earlier command stays pending, to be retried."""
        if record is None:
            return
        if self.pause_round and len(record.rounds) >= self.pause_round:
            trial.halfway_score = record.rounds[self.pause_round - 1]["curve_accuracy"]
            earlier = [other.halfway_score for other in self.visible(trial.number) if other.halfway_score is not None]
            if earlier and trial.halfway_score < median(earlier):
                trial.status = "pruned"
                return
        if record.status in FINISHED or has_run:
            trial.status, trial.score = record.status, record.result.get(self.objective.name)
        if trial.status == "done" and trial.score is None:
            raise InputError(
                f"{self.name} cannot be tuned for `{self.objective.name}`, which the cell {trial.cell.id} did not "
                "record. If an earlier FedBench made it, delete its folder or give another --out."
            )

    def _merits(self, trials: list[Trial]) -> dict[int, float]:
        """The scores by trial number, with a sign that makes higher better."""
        return {trial.number: self.objective.sign * trial.score for trial in trials if trial.score is not None}

    def _propose(self, number: int) -> Values | None:
        if number == 0:
            return {key: self.default.value(key) for key in self.space}
        visible = self.visible(number)
        merits = self._merits(visible)
        worst = min(merits.values(), default=0.0 if self.objective.sign > 0 else -100.0)
        # A failure says nothing of the values. Divergence and pruning do, and count as the worst score.
        scores = {trial.number: merits.get(trial.number, worst) for trial in visible if trial.status != "failed"}
        seed = int(stream(self.default.seed, "tuning", round_number=number).integers(2**31))
        return sampler.propose(self.space, [(trial.values, scores.get(trial.number)) for trial in self.trials], seed)


def _restored(stored: dict[str, Any]) -> Values:
    """JSON turns an option's tuple into a list."""
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored["values"].items()}
