"""One row in one column of a table: its records, and their summaries over seeds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev

from fedbench.cell import Cell
from fedbench.config.scores import SCORES
from fedbench.store import Metrics, Record

NOISE = 1e-9  # Scores that differ by less differ only in floating-point rounding.


def curve(record: Record) -> list[Metrics]:
    """The metrics of each round, where a finished cell's last point is its result.

    The rounds score a sample of the images and the result scores them all, so otherwise the two would differ.
    """
    if record.status != "done" or not record.rounds:
        return record.rounds
    *earlier, last = record.rounds
    final = {
        f"curve_{name}": value
        for name, value in record.result.items()
        if name in SCORES and value is not None and f"curve_{name}" in last
    }
    return [*earlier, last | final]


def device_note(records: Iterable[Record]) -> str:
    """What follows the time of these records, since a GPU's time cannot be compared with a CPU's."""
    on_gpu = [record.result.get("environment", {}).get("device") == "cuda" for record in records]
    return "" if not any(on_gpu) else " (GPU)" if all(on_gpu) else " (CPU and GPU)"


@dataclass(frozen=True)
class Summary:
    values: list[float]

    @classmethod
    def of(cls, values: Iterable[float]) -> "Summary | None":
        return cls(listed) if (listed := list(values)) else None

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def deviation(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval of the mean."""
        if self.deviation is None:
            return None
        from scipy.special import stdtrit  # Slow to import, and one seed never needs it.

        reach = float(stdtrit(len(self.values) - 1, 0.975)) * self.deviation / math.sqrt(len(self.values))
        return self.mean - reach, self.mean + reach


@dataclass(frozen=True)
class Entry:
    """One row in one column. All its records come from one version of the code."""

    cells: dict[int, Cell]  # by seed
    records: dict[int, Record]

    @property
    def cell(self) -> Cell:
        return next(iter(self.cells.values()))

    @property
    def is_outdated(self) -> bool:
        return any(record.cell["code"] != self.cell.code for record in self.records.values())

    def status(self, seed: int) -> str:
        return self.records[seed].status if seed in self.records else "pending"

    def count(self, status: str) -> int:
        return sum(record.status == status for record in self.records.values())

    @property
    def done(self) -> dict[int, Record]:
        return {seed: record for seed, record in self.records.items() if record.status == "done"}

    def values(self, name: str) -> dict[int, float]:
        """A metric's value for each finished seed: from its result, or else, unless it is a score, its last round."""
        merged = {seed: record.result if name in SCORES else record.figures for seed, record in self.done.items()}
        return {seed: figures[name] for seed, figures in merged.items() if figures.get(name) is not None}

    def summary(self, name: str) -> Summary | None:
        return Summary.of(self.values(name).values())

    def difference(self, other: "Entry", name: str) -> dict[int, float]:
        """A metric minus `other`'s, for each seed that both have."""
        own, base = self.values(name), other.values(name)
        return {seed: own[seed] - base[seed] for seed in own if seed in base}

    def reach(self, target: float) -> "Reach":
        """The cost up to the first point of each seed's curve at or above `target`."""
        first = {
            seed: next((each for each in curve(record) if each.get("curve_accuracy", -1) >= target - NOISE), None)
            for seed, record in self.done.items()
        }
        reached = [each for each in first.values() if each]
        return Reach(
            rounds=Summary.of(each["round"] for each in reached),
            traffic=Summary.of(each["bytes_up"] + each["bytes_down"] for each in reached),
            missed=[seed for seed, each in first.items() if each is None],
        )

    def pseudo_labels(self, part: slice) -> tuple[float, float | None] | None:
        """The percentage of images with a pseudo-label, and the pseudo-labels' precision, over the rounds in `part`."""
        rounds = [each for record in self.done.values() for each in record.rounds[part] if "pseudo_labeled" in each]
        if not rounds:
            return None
        scored = [each for each in rounds if "pseudo_label_precision" in each]
        precisions, shares = ([each[name] for each in scored] for name in ("pseudo_label_precision", "pseudo_labeled"))
        return fmean(each["pseudo_labeled"] for each in rounds), fmean(precisions, shares) if scored else None


@dataclass(frozen=True)
class Reach:
    """What an entry's finished seeds needed to reach a target accuracy."""

    rounds: Summary | None  # over the seeds that reached it
    traffic: Summary | None  # bytes, up and down
    missed: list[int]  # the seeds that never did
