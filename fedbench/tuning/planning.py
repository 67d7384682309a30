"""Groups a suite's entries into studies."""

from dataclasses import dataclass, field

from fedbench.cell import Cell
from fedbench.config.document import Given
from fedbench.config.plan import Planner
from fedbench.config.search import Space
from fedbench.config.tuned import Place
from fedbench.config.values import checked, keys_of
from fedbench.core.errors import InputError
from fedbench.tuning.study import Study

VALIDATION = Given(0.1, "fedbench tune", "0.1")


@dataclass
class _Group:
    """Entries that differ only in searched keys."""

    neutral: Cell  # the cell with the searched keys at their values from `base`, the scale or the method
    space: Space
    cells: dict[Place, Cell] = field(default_factory=dict)

    def default(self) -> Cell:
        """The cell of the first trial. It has the first row's own values, except for keys that the columns sweep."""
        first_row, _ = next(iter(self.cells))
        cells = [cell for (row, _), cell in self.cells.items() if row == first_row]
        own = {key: {cell.value(key) for cell in cells} for key in self.space}
        return self.neutral.with_values({key: values.pop() for key, values in own.items() if len(values) == 1})


def studies(planner: Planner, prune: bool) -> list[Study]:
    # The whole suite is grouped, so that --rows and --columns select studies without changing any.
    groups: dict[tuple[str, str], _Group] = {}
    for row, space in planner.suite.tune.items():
        for column in planner.suite.columns:
            cell = _on_validation(planner, row, planner.suite.tune_on or column)
            if "optimizer" not in space and (idle := space.keys() - cell.inputs.keys()):
                cause = f"{', '.join(idle)} has no effect on the row '{row}', so it cannot be tuned"
                raise planner.suite.rows[row].given.error(cause)
            neutral = cell.with_values({key: _shared_value(planner, cell.method, key) for key in space})
            group = groups.setdefault((neutral.id, repr(sorted(space.items()))), _Group(neutral, space))
            group.cells[row, column] = cell

    found = []
    for group in groups.values():
        if places := [
            (row, column) for row, column in group.cells if row in planner.rows and column in planner.columns
        ]:
            space, objective = dict(sorted(group.space.items())), planner.suite.rank_by.on_validation
            found.append(Study(group.default(), space, prune, places, objective, planner.suite.tune_on))
    if not found:
        example = f"`tune: {{{planner.rows[0]}: {{lr: {{low: 1e-4, high: 0.1, log: true}}}}}}`"
        raise InputError(f"{planner.suite.path}: no selected row has a range to search. Give one, as in {example}.")
    return found


def _on_validation(planner: Planner, row: str, column: str) -> Cell:
    cell = planner.cell(row, column)
    return cell if cell.settings.validation else planner.cell(row, column, forced={"validation": VALIDATION})


def _shared_value(planner: Planner, method: str, key: str) -> object:
    declaration = keys_of(method)[key]
    return checked(key, planner.shared[key], declaration) if key in planner.shared else declaration.default
