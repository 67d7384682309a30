"""Expands a suite into the cells that a command selects."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fedbench.cell import Cell
from fedbench.config import layers, overrides
from fedbench.config.overrides import Overrides
from fedbench.config.suite import MAX_CELLS, PAPER, Layer, Suite
from fedbench.errors import InputError, unknown


@dataclass(frozen=True)
class Selection:
    """What the command line asks of a suite."""

    scale: str = PAPER
    assignments: Sequence[str] = ()
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class Slot:
    """A cell's place in a table. Equal cells can fill several."""

    row: str
    column: str
    cell: Cell

    @property
    def label(self) -> str:
        return f"{self.row} / {self.column} / seed {self.cell.seed}"


@dataclass(frozen=True)
class Plan:
    suite: Suite
    selection: Selection
    slots: list[Slot]
    notices: list[str]

    @cached_property
    def distinct(self) -> list[Slot]:
        """The first slot of each cell."""
        first: dict[str, Slot] = {}
        for slot in self.slots:
            first.setdefault(slot.cell.id, slot)
        return list(first.values())


class Planner:
    """Checks a whole suite and a selection, and builds their cells."""

    def __init__(self, suite: Suite, selection: Selection) -> None:
        self.suite, self.selection = suite, selection
        self.rows = _selected("row", selection.rows, suite.rows)
        self.columns = _selected("column", selection.columns, suite.columns)
        if selection.scale not in suite.scales:
            raise InputError(f"--scale: {unknown('scale', selection.scale, suite.scales)}")
        self.scale = suite.scales[selection.scale]
        self.overrides = overrides.parse(selection.assignments, suite)
        self.seeds = self.overrides.seeds or self.scale.seeds or suite.seeds
        _check_layers(suite, self.overrides)
        if len(self.rows) * len(self.columns) * len(self.seeds) > MAX_CELLS:
            raise InputError(f"{suite.path}: the suite has more than {MAX_CELLS:,} cells")

    def plan(self) -> Plan:
        cells = {(row, column): self.cell(row, column) for row in self.rows for column in self.columns}
        # A seed at a time, so that the table is whole early and then gains precision.
        slots = [Slot(*place, replace(cell, seed=seed)) for seed in self.seeds for place, cell in cells.items()]
        return Plan(self.suite, self.selection, slots, self._notices())

    def cell(self, row: str, column: str) -> Cell:
        """The first seed's cell."""
        merged = self.suite.base | self.scale.layer | self.overrides.shared  # Later wins.
        merged |= self.suite.columns[column] | self._own(row) | self.overrides.rows.get(row, {})
        return layers.to_cell(row, self.suite.rows[row], merged, self.suite.path.parent, self.seeds[0])

    def _own(self, row: str) -> Layer:
        return self.suite.rows[row].layer | self.scale.rows.get(row, {})

    def _notices(self) -> list[str]:
        notices = []
        for key, given in self.overrides.shared.items():
            keepers = [f"the column '{name}'" for name in self.columns if key in self.suite.columns[name]]
            keepers += [f"the row '{name}'" for name in self.rows if key in self._own(name)]
            if keepers:
                kept = f"these keep their own {key}: {', '.join(keepers)}"
                notices.append(f"{given.origin}: {kept}. `--set ROW.{key}=...` beats them.")
        return notices


def _selected(kind: str, names: Sequence[str], available: Collection[str]) -> list[str]:
    for name in names:
        if name not in available:
            raise InputError(f"--{kind}s: {unknown(kind, name, available)}")
    return [name for name in available if name in names or not names]


def _check_layers(suite: Suite, given: Overrides) -> None:
    """Covers what is not selected too, so that a mistake does not wait for the day that it is."""
    methods = dict.fromkeys(row.method for row in suite.rows.values())
    for layer in (suite.base, *suite.columns.values(), *(scale.layer for scale in suite.scales.values()), given.shared):
        layers.check(layer, methods)
    for name, row in suite.rows.items():
        for layer in (
            row.layer,
            *(scale.rows.get(name, {}) for scale in suite.scales.values()),
            given.rows.get(name, {}),
        ):
            layers.check(layer, [row.method])
