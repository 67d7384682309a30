"""Finds in the published tables which methods lead in each scenario, and how sure that is."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from statistics import fmean

from fedbench.cell import Cell
from fedbench.config.suite import PAPER
from fedbench.reports import fieller
from fedbench.reports.entry import device_note
from fedbench.reports.table import Entry, Summary, Table
from fedbench.store import FINISHED

MAX_LEADERS = 3

_IID_ALPHA = 100  # From this concentration on, the clients' class mixes hardly differ.


class Scenario(Enum):
    CLIENTS = "A few labels at the clients"
    LABELED_CLIENTS = "Labels at some clients only"
    SERVER = "Labels at the server"
    FINE_TUNING = "Pre-training, then fine-tuning"
    NO_LABELS = "No labels"
    PRETRAINED_WEIGHTS = "Pretrained weights"
    FEATURES = "Pretrained features"


@dataclass(frozen=True)
class Cost:
    """The mean cost of a run, with that of any run that it starts from."""

    seconds: float
    device_note: str
    traffic: float  # bytes, up and down


@dataclass(frozen=True)
class Standing:
    """A row's means over some columns. Each summary has a value for each seed."""

    row: str
    gain: Summary  # points above the floor
    headroom: Summary | None
    cost: Cost | None  # None if the record of the row that it starts from is missing

    @property
    def beats_floor(self) -> bool:
        return self.gain.interval is not None and self.gain.interval[0] > 0

    @property
    def is_ahead(self) -> bool:
        """Whether it beats the floor or, with only one seed, has a gain that shows in one decimal."""
        return self.beats_floor if self.gain.interval else round(self.gain.mean, 1) > 0

    @property
    def share(self) -> float | None:
        """The mean gain as a percentage of the mean headroom."""
        return 100 * self.gain.mean / self.headroom.mean if self.headroom else None

    @property
    def share_interval(self) -> tuple[float, float] | None:
        bounds = fieller.interval(self.gain.values, self.headroom.values) if self.headroom else None
        return (100 * bounds[0], 100 * bounds[1]) if bounds else None


@dataclass(frozen=True)
class Comparison:
    """The rows that have finished all their seeds, with the current code, in each of some columns of a table."""

    table: Table
    rows: list[str]
    columns: list[str]

    @property
    def floor(self) -> str:
        return str(self.table.plan.suite.floor)

    @cached_property
    def ceiling(self) -> str | None:
        row = self.table.plan.suite.ceiling
        return row if row and all(_is_complete(self.table, row, column) for column in self.columns) else None

    @property
    def seeds(self) -> list[int]:
        return list(self.table.entries[self.floor, self.columns[0]].cells)

    @property
    def diverged(self) -> list[str]:
        """These rows cannot lead, since a mean over their other seeds would be too high."""
        return [row for row in self.rows if any(entry.count("diverged") for entry in self._entries(row))]

    def accuracy(self, row: str) -> Summary:
        """For each seed, the mean over the columns. The seeds are independent of each other, and the columns not."""
        columns = [entry.values("accuracy") for entry in self._entries(row)]
        return Summary([fmean(values[seed] for values in columns) for seed in self.seeds])

    @cached_property
    def standings(self) -> list[Standing]:
        """The best mean first."""
        headroom = self._gain(self.ceiling) if self.ceiling else None
        rows = [row for row in self.rows if row not in self.diverged]
        found = [Standing(row, self._gain(row), headroom, self._cost(row)) for row in rows]
        return sorted(found, key=lambda each: -round(each.gain.mean, 9))

    @property
    def leaders(self) -> list[Standing]:
        """The row with the best mean, and then the best of those that are ahead of the floor."""
        return [*self.standings[:1], *(each for each in self.standings[1:] if each.is_ahead)][:MAX_LEADERS]

    @property
    def has_leader(self) -> bool:
        return any(each.is_ahead for each in self.standings)

    def by_skew(self) -> dict[str, "Comparison"]:
        """Its columns with IID clients, and those with non-IID clients, if it has them."""
        columns: dict[str, list[str]] = {"IID": [], "non-IID": []}
        for column in self.columns:
            columns["IID" if _is_iid(self.table.entries[self.floor, column].cell) else "non-IID"].append(column)
        return {skew: Comparison(self.table, self.rows, own) for skew, own in columns.items() if own}

    def by_column(self) -> dict[str, "Comparison"]:
        return {column: Comparison(self.table, self.rows, [column]) for column in self.columns}

    def _entries(self, row: str) -> list[Entry]:
        return [self.table.entries[row, column] for column in self.columns]

    def _gain(self, row: str) -> Summary:
        own, floor = (self.accuracy(each).values for each in (row, self.floor))
        return Summary([value - base for value, base in zip(own, floor, strict=True)])

    def _cost(self, row: str) -> Cost | None:
        runs = [cell for entry in self._entries(row) for cell in entry.cells.values()]
        found = [self.table.store.folder(each.id).record() for cell in runs for each in _with_sources(cell)]
        if len(records := [record for record in found if record]) < len(found):
            return None
        seconds, up, down = (
            sum(record.figures[name] for record in records) for name in ("seconds", "bytes_up", "bytes_down")
        )
        return Cost(seconds / len(runs), device_note(records), (up + down) / len(runs))


@dataclass(frozen=True)
class Answer:
    """What one page says of a scenario."""

    page: str
    table: Table
    columns: list[str]  # those of the scenario
    comparison: Comparison | None  # None if none of them can rank methods

    @property
    def without_headroom(self) -> list[str]:
        return [column for column in self.columns if self.table.lacks_headroom(column)]

    @property
    def unfinished_columns(self) -> list[str]:
        used = self.comparison.columns if self.comparison else []
        return [column for column in self.columns if column not in (*used, *self.without_headroom)]

    @property
    def unfinished_rows(self) -> list[str]:
        """The suite's ranked rows that are missing, half filled or of older code."""
        rows, used = self.table.plan.suite.rows, self.comparison.rows if self.comparison else []
        return [row for row in rows if rows[row].role is None and row not in used]


def answers(pages: Mapping[str, Table]) -> dict[Scenario, Answer]:
    """For each scenario, the page that compares the most methods. The choice never depends on who leads there."""
    found: dict[Scenario, list[Answer]] = defaultdict(list)
    for page, table in pages.items():
        for scenario, columns in _scenarios(table).items():
            found[scenario].append(Answer(page, table, columns, _comparison(table, columns)))
    return {scenario: max(found[scenario], key=_breadth) for scenario in Scenario if scenario in found}


def _breadth(answer: Answer) -> tuple[int, ...]:
    if (comparison := answer.comparison) is None:
        return (0, len(answer.table.rows))
    selection = answer.table.plan.selection
    methods = {answer.table.plan.suite.rows[row].method for row in comparison.rows}
    is_tuned, is_full_scale = bool(selection.tuned), selection.scale == PAPER
    return len(methods), len(comparison.seeds), is_tuned, is_full_scale, len(comparison.columns)


def _scenarios(table: Table) -> dict[Scenario, list[str]]:
    """The columns of each scenario, which their floor defines. Those scored on validation images are left out."""
    columns: dict[Scenario, list[str]] = defaultdict(list)
    for column in table.columns if table.plan.suite.floor in table.rows else ():
        floor = table.entries[str(table.plan.suite.floor), column].cell
        if not floor.settings.validation:
            columns[_scenario(floor, [table.entries[row, column].cell for row in table.rows])].append(column)
    return columns


def _scenario(floor: Cell, cells: list[Cell]) -> Scenario:
    signs = {  # The first that holds decides.
        Scenario.FEATURES: floor.settings.features,
        Scenario.PRETRAINED_WEIGHTS: floor.is_pretrained,
        Scenario.NO_LABELS: floor.probe,
        Scenario.SERVER: floor.settings.labels_at == "server",
        Scenario.LABELED_CLIENTS: floor.settings.labeled_clients,
        Scenario.FINE_TUNING: any(cell.start for cell in cells),
    }
    return next((scenario for scenario, holds in signs.items() if holds), Scenario.CLIENTS)


def _comparison(table: Table, columns: list[str]) -> Comparison | None:
    """The rows of the fullest column that can rank, in all the columns that have those rows."""
    rows = {
        column: _finished_rivals(table, column)
        for column in columns
        if _is_complete(table, str(table.plan.suite.floor), column) and not table.lacks_headroom(column)
    }
    fullest = max(rows.values(), key=len, default=[])
    return Comparison(table, fullest, [column for column in rows if rows[column] == fullest]) if fullest else None


def _finished_rivals(table: Table, column: str) -> list[str]:
    """The ranked rows whose seeds have all ended. A pretrained row does not compete above a floor that is not."""
    suite = table.plan.suite
    floor = table.entries[str(suite.floor), column].cell
    return [
        row
        for row in table.rows
        if suite.rows[row].role is None
        and table.entries[row, column].cell.is_pretrained == floor.is_pretrained
        and _is_complete(table, row, column, FINISHED)
    ]


def _is_complete(table: Table, row: str, column: str, statuses: tuple[str, ...] = ("done",)) -> bool:
    entry = table.entries.get((row, column))
    if entry is None or entry.is_outdated or (row, column) in {*table.plan.awaiting_tuning, *table.plan.untuned}:
        return False
    return all(entry.status(seed) in statuses for seed in entry.cells)


def _is_iid(cell: Cell) -> bool:
    settings = cell.settings
    concentration = min(settings.alpha, settings.label_alpha or settings.alpha)
    return settings.partition in ("balanced", "per_class") and concentration >= _IID_ALPHA


def _with_sources(cell: Cell | None) -> Iterator[Cell]:
    while cell:
        yield cell
        cell = cell.source
