"""Matches a plan's cells with stored records, and compares its rows."""

from collections import Counter, defaultdict
from functools import cached_property
from statistics import fmean
from typing import Any

from fedbench.cell import Cell
from fedbench.config.plan import Plan
from fedbench.reports import exports, ranking
from fedbench.reports.entry import NOISE, Entry, Summary
from fedbench.reports.older import OlderRecords
from fedbench.store import FINISHED, Record, Store

__all__ = ["MIN_HEADROOM", "Entry", "Summary", "Table"]

MIN_HEADROOM = 3  # Points. A column with less cannot rank methods.


class Table:
    def __init__(self, plan: Plan, store: Store, accept_older_code: bool = False) -> None:
        self.plan, self.store = plan, store
        self.score = plan.suite.rank_by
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

    @cached_property
    def is_pretrained(self) -> bool:
        return all(entry.cell.is_pretrained for entry in self.entries.values())

    @property
    def readouts(self) -> list[str]:
        """The names of the extra heads whose outputs were probed in some unsupervised rows."""
        return list(dict.fromkeys(name for record in self.records for name in record.result.get("readouts", [])))

    @cached_property
    def scored_on(self) -> list[str]:
        return sorted({"validation" if entry.cell.settings.validation else "test" for entry in self.entries.values()})

    @property
    def seeds(self) -> int:
        return len(next(iter(self.entries.values())).cells)

    @property
    def has_spread(self) -> bool:
        """Whether any entry has the two finished seeds that a deviation or an interval needs."""
        return any(len(entry.done) > 1 for entry in self.entries.values())

    def difference(self, row: str, other: str | None, column: str) -> Summary | None:
        """The row's score minus `other`'s, seed by seed."""
        return Summary.of(self._differences(row, other, column).values())

    def gain(self, row: str, column: str) -> Summary | None:
        """The row's score minus the floor's, seed by seed."""
        return self.difference(row, self.plan.suite.floor, column)

    def headroom(self, column: str) -> Summary | None:
        """The ceiling's score minus the floor's, seed by seed."""
        ceiling = self.plan.suite.ceiling
        return self.gain(ceiling, column) if ceiling and self.score.has_headroom else None

    def lacks_headroom(self, column: str) -> bool:
        headroom = self.headroom(column)
        return headroom is not None and headroom.mean < MIN_HEADROOM

    def share_of_headroom(self, row: str, column: str) -> float | None:
        """The row's gain as a percentage of the headroom, over the seeds that the row, floor and ceiling all have."""
        suite = self.plan.suite
        if suite.ceiling is None or self.headroom(column) is None or self.lacks_headroom(column):
            return None
        own, whole = (self._differences(name, suite.floor, column) for name in (row, suite.ceiling))
        seeds = [seed for seed in own if seed in whole]
        if not seeds or (headroom := fmean(whole[seed] for seed in seeds)) < MIN_HEADROOM:
            return None
        return 100 * fmean(own[seed] for seed in seeds) / headroom

    def _differences(self, row: str, other: str | None, column: str) -> dict[int, float]:
        if other is None or other == row or not {other, row} <= set(self.rows):
            return {}
        return self.entries[row, column].difference(self.entries[other, column], self.score.name)

    def competitors(self, column: str) -> list[str]:
        """The rows with no role. Pretrained rows do not compete with rows from random weights."""
        rows = [row for row in self.rows if self.plan.suite.rows[row].role is None]
        return [row for row in rows if not self.entries[row, column].cell.is_pretrained] or rows

    def merit(self, row: str, column: str) -> float | None:
        """The mean score, with a sign that makes higher better. None unless every seed has the score."""
        entry = self.entries[row, column]
        values = entry.values(self.score.name)
        if len(values) < len(entry.cells) or (row, column) in self.plan.awaiting_tuning:
            return None
        return self.score.sign * fmean(values.values())

    def leaders(self, column: str) -> list[str]:
        """The competitors with the best mean. Only rows with all their seeds count, and there must be at least two."""
        merits = {row: merit for row in self.competitors(column) if (merit := self.merit(row, column)) is not None}
        if len(merits) < 2 or self.lacks_headroom(column):
            return []
        return [row for row, merit in merits.items() if merit >= max(merits.values()) - NOISE]

    @cached_property
    def standings(self) -> ranking.Standings:
        return ranking.standings(self)

    def lines(self) -> list[dict[str, Any]]:
        """A line for each row, column and seed."""
        return exports.results(self)

    def summaries(self) -> list[dict[str, Any]]:
        """A line for each row and column."""
        return exports.summaries(self)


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
