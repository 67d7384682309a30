"""Expands a suite into the cells that a command selects."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

from fedbench.cell import Cell
from fedbench.config import layers, overrides, tuned
from fedbench.config.document import Given
from fedbench.config.networks import with_start
from fedbench.config.overrides import Overrides
from fedbench.config.scores import OWN_TEST_ACCURACY
from fedbench.config.suite import MAX_CELLS, PAPER, Layer, Suite
from fedbench.config.tuned import Finding, Place, Tuned
from fedbench.core.errors import InputError, unknown
from fedbench.core.options import declarations
from fedbench.core.settings import Settings
from fedbench.data.scenario import partition_inputs
from fedbench.data.source import Description
from fedbench.plugins import registry

# The validation images chose the tuned values, so a tuned table is never scored on them.
_WHOLE_POOL = {"validation": Given(0, "--tuned", "0")}
_BUDGET = {"labeled", "labels_per_class"}  # Each replaces the other.


@dataclass(frozen=True)
class Selection:
    """What the command line asks of a suite."""

    scale: str = PAPER
    assignments: Sequence[str] = ()
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    tuned: Path | None = None  # the folder that holds tuned.yaml
    versus: str | None = None  # a row that the others are compared with
    target: float | None = None  # an accuracy in percent, for which each row's cost is shown


@dataclass(frozen=True)
class Slot:
    """A cell's place in a table. One cell can fill several slots."""

    row: str
    column: str
    cell: Cell

    @property
    def label(self) -> str:
        return f"{self.row} / {self.column} / seed {self.cell.seed}"


@dataclass(frozen=True)
class Tuning:
    """The tuned values that apply to one entry."""

    values: dict[str, Any]
    finding: Finding | None  # None if they were edited by hand
    is_stale: bool  # whether the settings, the score or the code have changed since


@dataclass(frozen=True)
class Plan:
    suite: Suite
    selection: Selection
    slots: list[Slot]
    notices: list[str]
    tuning: dict[Place, Tuning]
    untuned: list[Place]  # With --tuned, the entries that the suite tunes and that have no values.

    @cached_property
    def distinct(self) -> list[Slot]:
        """The first slot of each cell."""
        first: dict[str, Slot] = {}
        for slot in self.slots:
            first.setdefault(slot.cell.id, slot)
        return list(first.values())

    @cached_property
    def datasets(self) -> list[tuple[str, Description]]:
        """The clients' datasets, each with its name or its file name."""
        used = dict.fromkeys((slot.cell.settings.dataset, slot.cell.data) for slot in self.slots)
        return [(Path(reference).name, data) for reference, data in used]

    @cached_property
    def awaiting_tuning(self) -> set[Place]:
        """The entries that have no tuned values yet, and until then are identical to another row's."""
        plain = {slot.cell.id for slot in self.slots if slot.row not in self.suite.tune}
        twins = {
            (slot.row, slot.column) for slot in self.slots if slot.row in self.suite.tune and slot.cell.id in plain
        }
        return twins - self.tuning.keys()

    @cached_property
    def cautions(self) -> list[str]:
        """What a reader must know of who holds which images."""
        subsets = (
            f"{Path(cell.settings.dataset).name}: each seed draws {cell.settings.clients:,} of its {total:,} clients."
            for cell in (slot.cell for slot in self.slots)
            if cell.settings.partition == "natural" and cell.settings.clients < (total := cell.data.clients or 0)
        )
        return [*self._unpaired(), *dict.fromkeys(subsets)]

    def _unpaired(self) -> list[str]:
        """A warning for each row whose partition differs from the floor's (with no floor, the first row's)."""
        inputs = {(slot.row, slot.column): partition_inputs(slot.cell.settings) for slot in self.slots}
        rows = [row for row, _ in inputs]
        anchor = self.suite.floor if self.suite.floor in rows else rows[0]
        differing: dict[str, dict[str, None]] = defaultdict(dict)
        for (row, column), own in inputs.items():
            differing[row] |= {key: None for key, value in own.items() if value != inputs[str(anchor), column][key]}
        return [
            f"{row} differs from {anchor} in {', '.join(keys)}, so their clients do not hold the same images."
            for row, keys in differing.items()
            if keys
        ]


class Planner:
    """Checks a whole suite and a selection, and builds their cells."""

    def __init__(self, suite: Suite, selection: Selection) -> None:
        self.suite, self.selection = suite, selection
        self.rows = _selected("row", selection.rows, suite.rows)
        self.columns = _selected("column", selection.columns, suite.columns)
        if selection.scale not in suite.scales:
            raise InputError(f"--scale: {unknown('scale', selection.scale, suite.scales)}")
        _check_comparisons(selection, suite, self.rows)
        self.scale = suite.scales[selection.scale]
        self.overrides = overrides.parse(selection.assignments, suite)
        self.seeds = self.overrides.seeds or suite.seeds_at(selection.scale)
        self.shared = suite.base | self.scale.layer | self.overrides.shared
        _check_layers(suite, self.overrides)
        if len(self.rows) * len(self.columns) * len(self.seeds) > MAX_CELLS:
            raise InputError(f"{suite.path}: the suite has more than {MAX_CELLS:,} cells")

    def plan(self) -> Plan:
        places = [(row, column) for row in self.rows for column in self.columns]
        needed = self._with_sources(places) if self.selection.tuned else places
        found, notices = self._read_tuned(needed), self.notices()
        applied = {place: self._unswept(layer, *place) for place, layer in found.layers.items()}
        whole_pool = _WHOLE_POOL if self.selection.tuned else {}
        cells = {place: self.cell(*place, tuned=lambda *at: applied.get(at, {}) | whole_pool) for place in places}
        tuning = {place: self._tuning(place, applied[place], found) for place in places if applied.get(place)}
        if self.selection.tuned and not any(map(applied.get, needed)):
            notices.append("--tuned changes nothing: the columns or `--set ROW.KEY` give every tuned key.")
        # Ordered by seed, so that every entry has a first result early and later seeds add precision.
        slots = [Slot(*place, replace(cell, seed=seed)) for seed in self.seeds for place, cell in cells.items()]
        if self.suite.rank_by == OWN_TEST_ACCURACY and not any(map(_may_have_own_test_images, cells.values())):
            needs = "`partition: natural`, no `validation`, and a dataset whose clients have test images of their own"
            raise InputError(f"{self.suite.path}: `rank_by: {OWN_TEST_ACCURACY.name}` needs {needs}")
        due = [place for place in needed if place[0] in self.suite.tune] if self.selection.tuned else []
        return Plan(
            self.suite, self.selection, slots, notices, tuning, [each for each in due if each not in found.layers]
        )

    def cell(
        self,
        row: str,
        column: str,
        tuned: Callable[[str, str], Layer] = lambda row, column: {},
        forced: Layer | None = None,
        followers: tuple[str, ...] = (),
    ) -> Cell:
        """The entry's cell for the first seed. `followers` are the rows that start from it, directly or in turn."""
        method, columns = self.suite.rows[row].method, self.suite.columns
        outside = [self.suite.base, self.scale.layer, self.overrides.shared, columns[column]]
        others = self._shadowed - declarations(registry.method(method).Options).keys()
        stack = [{key: given for key, given in layer.items() if key not in others} for layer in outside]
        stack += [self.suite.rows[row].layer, self.scale.rows.get(row, {}), tuned(row, column)]
        merged = layers.merge([*stack, self.overrides.rows.get(row, {}), forced or {}], method)
        start = layers.row_named(merged["init"]) if "init" in merged else None
        if start is None:
            return layers.to_cell(row, self.suite.rows[row], merged, self.suite.path.parent, self.seeds[0])
        given, chain = merged.pop("init"), (*followers, row)
        if start not in self.suite.rows:
            raise given.error(unknown("row", start, self.suite.rows))
        if start in chain:
            cycle = " starts from ".join(f"'{each}'" for each in (*chain[chain.index(start) :], start))
            raise given.error(f"the rows start from each other in a cycle: {cycle}")
        own = layers.to_cell(row, self.suite.rows[row], merged, self.suite.path.parent, self.seeds[0])
        return with_start(own, start, self.cell(start, column, tuned, forced, chain), given)

    def untuned_id(self, row: str, column: str) -> str:
        """It changes whenever the study of this entry would."""
        cell = self.cell(row, self.suite.tune_on or column, tuned=lambda row, column: _WHOLE_POOL)
        return replace(cell, seed=0).id

    @cached_property
    def _shadowed(self) -> set[str]:
        """The settings whose name is also an option of some row's method. Outside a row, that name means the option."""
        options = (declarations(registry.method(row.method).Options) for row in self.suite.rows.values())
        return {key for each in options for key in each} & declarations(Settings).keys()

    def _with_sources(self, places: list[Place]) -> list[Place]:
        found = list(places)
        for row, column in found:  # The list grows as sources are found.
            if (start := self.cell(row, column).start) and (start.row, column) not in found:
                found.append((start.row, column))
        return found

    def _own(self, row: str) -> Layer:
        return self.suite.rows[row].layer | self.scale.rows.get(row, {})

    def notices(self) -> list[str]:
        notices = []
        for key, given in self.overrides.shared.items():
            if key in _WHOLE_POOL and self.selection.tuned:
                ignored = "--tuned ignores it, and scores on the test images"
                notices.append(f"{given.origin}: {ignored}. `--set ROW.{key}=...` holds images out for a row.")
                continue
            keys = _BUDGET if key in _BUDGET else {key}
            keepers = [f"the column '{name}'" for name in self.columns if keys & self.suite.columns[name].keys()]
            keepers += [f"the row '{name}'" for name in self.rows if keys & self._own(name).keys()]
            keepers += ["any row in which it is tuned"] * bool(self.selection.tuned)
            if keepers:
                kept = f"these keep their own {'number of labels' if key in _BUDGET else key}: {', '.join(keepers)}"
                notices.append(f"{given.origin}: {kept}. `--set ROW.{key}=...` overrides them.")
        if (target := self.selection.target) and target < 1:
            notices.append(
                f"--target is in percent, so this is {target:g}%. For {100 * target:g}%, give {100 * target:g}."
            )
        return notices

    def _read_tuned(self, places: list[Place]) -> Tuned:
        if self.selection.tuned is None:
            return Tuned({}, {})
        if self.suite.tune.keys().isdisjoint(row for row, _ in places):
            raise InputError("--tuned: no selected row has a range to search. Name one under `tune` in the suite.")
        found = tuned.read(self.selection.tuned, self.suite, self.selection.scale)
        if found.layers.keys().isdisjoint(places):
            raise tuned.nothing_tuned(self.suite, self.selection.scale)
        for (row, _), layer in found.layers.items():
            layers.check(layer, [self.suite.rows[row].method], self.suite.path.parent)
        return found

    def _unswept(self, layer: Layer, row: str, column: str) -> Layer:
        """The tuned values, without the keys that `--set ROW.KEY` gives or that the columns sweep.

        Keys count as swept if two columns differ in nothing but tuned keys.
        """
        if not layer:
            return {}
        columns = {name: {key: given.plain() for key, given in own.items()} for name, own in self.suite.columns.items()}
        own, kept = columns[column], set(self.overrides.rows.get(row, {}))
        for other in columns.values():
            differing = {key for key in own | other if own.get(key) != other.get(key)}
            kept |= differing if differing <= layer.keys() else set()
        return {key: given for key, given in layer.items() if key not in kept}

    def _tuning(self, place: Place, layer: Layer, found: Tuned) -> Tuning:
        values = {key: given.plain() for key, given in layer.items()}
        finding = found.findings.get(place)
        if finding is None or any(finding.values.get(key) != value for key, value in values.items()):
            return Tuning(values, None, is_stale=False)
        now = self.untuned_id(*place), self.suite.rank_by.on_validation.name
        return Tuning(values, finding, is_stale=(finding.untuned_cell, finding.score) != now)


def _may_have_own_test_images(cell: Cell) -> bool:
    return cell.settings.partition == "natural" and not cell.settings.validation


def _selected(kind: str, names: Sequence[str], available: Collection[str]) -> list[str]:
    for name in names:
        if name not in available:
            raise InputError(f"--{kind}s: {unknown(kind, name, available)}")
    return [name for name in available if name in names or not names]


def _check_comparisons(selection: Selection, suite: Suite, rows: list[str]) -> None:
    versus, target = selection.versus, selection.target
    if versus is not None:
        if not isinstance(versus, str) or versus not in suite.rows:
            raise InputError(f"--versus: {unknown('row', str(versus), suite.rows)}")
        if versus not in rows:
            raise InputError(f"--versus: the row '{versus}' is not selected. Add it to --rows.")
        if len(rows) == 1:
            raise InputError(f"--versus: the table has no other row to compare with '{versus}'")
    if target is not None and (isinstance(target, bool) or not isinstance(target, Real) or not 0 <= target <= 100):
        raise InputError(f"--target must be an accuracy in percent, from 0 to 100, not {target!r}")


def _check_layers(suite: Suite, given: Overrides) -> None:
    """Checks every layer of settings, selected or not, so that a mistake is reported at once."""
    methods = dict.fromkeys(row.method for row in suite.rows.values())
    for layer in (suite.base, *suite.columns.values(), *(scale.layer for scale in suite.scales.values()), given.shared):
        layers.check(layer, methods, suite.path.parent)
    for name, row in suite.rows.items():
        scaled = [scale.rows.get(name, {}) for scale in suite.scales.values()]
        for layer in (row.layer, *scaled, given.rows.get(name, {})):
            layers.check(layer, [row.method], suite.path.parent)
