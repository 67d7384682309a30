"""Measures a figure or a difference in the published tables, and judges it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from fedbench.config.suite import PAPER
from fedbench.reports.table import Entry, Summary, Table

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "undecided"
SCALES = (PAPER, "quick")  # the largest first

Tables = Mapping[str, Table]  # by published folder


@dataclass(frozen=True)
class Source:
    suite: str
    row: str
    column: str = "Result"


@dataclass(frozen=True)
class Comparison:
    """An entry's figure, or its difference to another of the same suite. A `curve_` metric is a mean over the run."""

    source: Source
    minus: Source | None = None
    metric: str = "accuracy"
    tuned: bool = False

    @property
    def sources(self) -> list[Source]:
        return [self.source, self.minus] if self.minus else [self.source]


@dataclass(frozen=True)
class Measurement:
    """`summary` is None where nothing has been published."""

    summary: Summary | None = None
    folder: str = ""
    diverged: int = 0
    lacks_headroom: bool = False  # whether one of its columns has a ceiling that is not shown to clear the floor
    is_outdated: bool = False

    @property
    def scale(self) -> str:
        return self.folder.partition("/")[2].removesuffix("-tuned")

    def lies_within(self, low: float, high: float = float("inf")) -> str:
        """The seeds that survived say too little of a method that also diverges."""
        if self.summary is None or self.summary.interval is None or self.diverged or self.lacks_headroom:
            return UNDECIDED
        least, most = self.summary.interval
        if low < least and most < high:
            return HOLDS
        return FAILS if most < low or high < least else UNDECIDED

    def text(self, sign: str = "") -> str:
        if self.summary is None:
            return f"{self.diverged} diverged" if self.diverged else "not run"
        interval = self.summary.interval
        bounds = f" [{interval[0]:{sign}.2f}, {interval[1]:{sign}.2f}]" if interval else ""
        details = f", {self.diverged} diverged" * bool(self.diverged)
        details += ", no headroom" * self.lacks_headroom + ", older code" * self.is_outdated
        return f"{self.summary.mean:{sign}.2f}{bounds} (n={len(self.summary.values)}{details})"


def measure(tables: Tables, comparison: Comparison) -> Measurement:
    """At the largest scale that has it. A difference is paired by seed."""
    sources = comparison.sources
    for folder, table in _pages(tables, comparison):
        if any((each.row, each.column) not in table.entries for each in sources):
            continue
        entries = [table.entries[each.row, each.column] for each in sources]
        own, *others = (_values(entry, comparison.metric) for entry in entries)
        ended = [seed for seed in entries[0].records if all(seed in entry.records for entry in entries)]
        done = [seed for seed in ended if all(seed in values for values in (own, *others))]
        if ended:
            values = [own[seed] - sum(other[seed] for other in others) for seed in done]
            return Measurement(
                Summary(values) if values else None,
                folder,
                diverged=len(ended) - len(done),
                lacks_headroom=any(_lacks_headroom(table, each.column) for each in sources),
                is_outdated=any(entry.is_outdated for entry in entries),
            )
    return Measurement()


def _pages(tables: Tables, comparison: Comparison) -> Iterator[tuple[str, Table]]:
    """The largest scale first. A tuned page can replace the untuned one, and has the same cells for an untuned row."""
    rows = {each.row for each in comparison.sources}
    for scale in SCALES:
        untuned = f"{comparison.source.suite}/{scale}"
        if not comparison.tuned and (table := tables.get(untuned)):
            yield untuned, table
        if (table := tables.get(f"{untuned}-tuned")) and (comparison.tuned or rows.isdisjoint(table.plan.suite.tune)):
            yield f"{untuned}-tuned", table


def _lacks_headroom(table: Table, column: str) -> bool:
    is_unmeasured = table.plan.suite.ceiling is not None and table.headroom(column) is None
    return is_unmeasured or table.lacks_headroom(column)


def _values(entry: Entry, metric: str) -> dict[int, float]:
    if not metric.startswith("curve_"):
        return entry.values(metric)
    return {
        seed: fmean(each[metric] for each in record.rounds if metric in each) for seed, record in entry.done.items()
    }


def judge(measured: Sequence[Measurement], bound: float) -> tuple[str, str, Counter[str]]:
    """A claim's verdict, its scale, and its comparisons' verdicts. One that lacks the largest scale is still open."""
    scale = next((scale for scale in SCALES if any(each.scale == scale for each in measured)), "not run")
    counts = Counter(each.lies_within(bound) if each.scale == scale else UNDECIDED for each in measured)
    return FAILS if counts[FAILS] else UNDECIDED if counts[UNDECIDED] else HOLDS, scale, counts
