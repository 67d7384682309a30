"""Matches a plan's cells with stored records, and summarizes them over seeds."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from fedbench.cell import Cell
from fedbench.config.plan import Plan
from fedbench.reports.older import OlderRecords
from fedbench.store import FINISHED, Record, Store

MIN_HEADROOM = 3  # Points. A column with less cannot rank methods.

_LINE_FIGURES = (
    "accuracy",
    "local_accuracy",
    "bytes_up",
    "bytes_down",
    "seconds",
    "train_seconds",
    "weights_hash",
    "pseudo_labeled",
    "pseudo_label_precision",
    "scored_on",
    "error",
)


@dataclass(frozen=True)
class Summary:
    values: list[float]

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
        """A metric's value for each finished seed: from its result, or else from its last round."""
        merged = {seed: record.figures for seed, record in self.done.items()}
        return {seed: figures[name] for seed, figures in merged.items() if name in figures}

    def summary(self, name: str) -> Summary | None:
        values = list(self.values(name).values())
        return Summary(values) if values else None

    def pseudo_labels(self, part: slice) -> tuple[float, float | None] | None:
        """The percentage of images with a pseudo-label, and the pseudo-labels' precision, over the rounds in `part`."""
        rounds = [each for record in self.done.values() for each in record.rounds[part] if "pseudo_labeled" in each]
        if not rounds:
            return None
        scored = [each for each in rounds if "pseudo_label_precision" in each]
        precisions, shares = ([each[name] for each in scored] for name in ("pseudo_label_precision", "pseudo_labeled"))
        return fmean(each["pseudo_labeled"] for each in rounds), fmean(precisions, shares) if scored else None


class Table:
    def __init__(self, plan: Plan, store: Store, accept_older_code: bool = False) -> None:
        self.plan, self.store = plan, store
        cells: dict[tuple[str, str], dict[int, Cell]] = defaultdict(dict)
        for slot in plan.slots:
            cells[slot.row, slot.column][slot.cell.seed] = slot.cell
        # Two files of the same name in different folders share a key. Neither is an older version of the other.
        versions = Counter(key for key, _ in {(slot.cell.key, slot.cell.code) for slot in plan.slots})
        older = OlderRecords(store) if accept_older_code else None
        self.entries = {
            place: Entry(own, _records(own, store, older if versions[next(iter(own.values())).key] == 1 else None))
            for place, own in cells.items()
        }
        # For each row whose records predate a change of defaults, the old values that select those records.
        self.old_defaults = {
            row: values
            for (row, _), entry in self.entries.items()
            if older and not entry.records and (values := older.old_defaults(entry.cell))
        }
        self.rows = list(dict.fromkeys(row for row, _ in self.entries))
        self.columns = list(dict.fromkeys(column for _, column in self.entries))

    @property
    def records(self) -> list[Record]:
        return [record for entry in self.entries.values() for record in entry.records.values()]

    @property
    def is_pretrained(self) -> bool:
        return all(entry.cell.is_pretrained for entry in self.entries.values())

    @property
    def readouts(self) -> list[str]:
        """The names of the extra heads whose outputs were probed in some unsupervised rows."""
        return list(dict.fromkeys(name for record in self.records for name in record.result.get("readouts", [])))

    def gain(self, row: str, column: str) -> Summary | None:
        """Accuracy minus the floor's, seed by seed."""
        gains = self._gains(row, column)
        return Summary(list(gains.values())) if gains else None

    def headroom(self, column: str) -> Summary | None:
        """The ceiling's accuracy minus the floor's, seed by seed."""
        ceiling = self.plan.suite.ceiling
        return self.gain(ceiling, column) if ceiling else None

    def lacks_headroom(self, column: str) -> bool:
        headroom = self.headroom(column)
        return headroom is not None and headroom.mean < MIN_HEADROOM

    def share_of_headroom(self, row: str, column: str) -> float | None:
        """The row's gain as a percentage of the headroom, over the seeds that the row, floor and ceiling all have."""
        ceiling = self.plan.suite.ceiling
        if ceiling is None or self.lacks_headroom(column):
            return None
        own, whole = self._gains(row, column), self._gains(ceiling, column)
        seeds = [seed for seed in own if seed in whole]
        if not seeds or (headroom := fmean(whole[seed] for seed in seeds)) < MIN_HEADROOM:
            return None
        return 100 * fmean(own[seed] for seed in seeds) / headroom

    def _gains(self, row: str, column: str) -> dict[int, float]:
        floor = self.plan.suite.floor
        if floor is None or floor == row or not {floor, row} <= set(self.rows):
            return {}
        own, base = (self.entries[name, column].values("accuracy") for name in (row, floor))
        return {seed: own[seed] - base[seed] for seed in own if seed in base}

    def leaders(self, column: str) -> list[str]:
        """The ranked rows with the best mean.

        Only rows with all their seeds compete, and there must be at least two. Pretrained rows do not compete with rows
        from random weights.
        """
        if self.lacks_headroom(column):
            return []
        entries = {row: self.entries[row, column] for row in self.rows if self.plan.suite.rows[row].role is None}
        entries = {row: entry for row, entry in entries.items() if not entry.cell.is_pretrained} or entries
        means = {
            row: fmean(entry.values("accuracy").values())
            for row, entry in entries.items()
            if len(entry.done) == len(entry.cells) and (row, column) not in self.plan.awaiting_tuning
        }
        return [row for row, mean in means.items() if mean == max(means.values()) and len(means) > 1]

    def lines(self) -> list[dict[str, Any]]:
        """A line for each row, column and seed."""
        lines = []
        probed = ["knn_accuracy", "embedding_spread"] * any(
            entry.cell.probe is not None for entry in self.entries.values()
        )
        probed += [f"{name}_{figure}" for name in self.readouts for figure in ("accuracy", "local_accuracy")]
        for (row, column), entry in self.entries.items():
            for seed, cell in entry.cells.items():
                record = entry.records.get(seed)
                figures = record.figures if record and record.result else {}
                line = {
                    "row": row,
                    "column": column,
                    "method": cell.inputs["method"],
                    "seed": seed,
                    "status": entry.status(seed),
                }
                line |= {name: figures.get(name) for name in _LINE_FIGURES}
                line |= {"scale": self.plan.selection.scale, "cell": record.cell["id"] if record else cell.id}
                line |= {"labels": figures.get("labels")}
                lines.append(line | {name: figures.get(name) for name in probed})
        return lines

    def summaries(self) -> list[dict[str, Any]]:
        """A line for each row and column."""
        lines = []
        for (row, column), entry in self.entries.items():
            accuracy, local, gain = entry.summary("accuracy"), entry.summary("local_accuracy"), self.gain(row, column)
            headroom = self.headroom(column)
            low, high = (gain and gain.interval) or (None, None)
            lines.append(
                {
                    "scale": self.plan.selection.scale,
                    "row": row,
                    "column": column,
                    "role": self.plan.suite.rows[row].role,
                }
                | {"seeds": len(entry.cells), "done": len(entry.done), "older_code": entry.is_outdated}
                | {"accuracy": accuracy and accuracy.mean, "sd": accuracy and accuracy.deviation}
                | {
                    "local_accuracy": local and local.mean,
                    "gain": gain and gain.mean,
                    "gain_low": low,
                    "gain_high": high,
                }
                | {"reported": self.plan.suite.reported.get(row, {}).get(column)}
                | {status: entry.count(status) for status in ("diverged", "failed")}
                | {"headroom": headroom and headroom.mean, "headroom_share": self.share_of_headroom(row, column)}
            )
        return lines


def _records(cells: dict[int, Cell], store: Store, older: OlderRecords | None) -> dict[int, Record]:
    """The current code's records by seed.

    If none is finished and `older` is given, it returns those of the older version that finished most recently.
    """
    current = {seed: record for seed, cell in cells.items() if (record := store.folder(cell.id).record())}
    if older is None or any(record.status in FINISHED for record in current.values()):
        return current
    by_code: dict[str, dict[int, Record]] = defaultdict(dict)
    for seed, cell in cells.items():
        for record in older.of(cell):
            by_code[record.cell["code"]][seed] = record
    return max(by_code.values(), key=lambda found: max(r.result["ended"] for r in found.values()), default=current)
