"""What a leaderboard says, before it is rendered for the terminal, Markdown or LaTeX."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from fedbench.config.suite import PAPER, Layer
from fedbench.data import summary as data_summary
from fedbench.reports import comparison_grids, score_grids, training_grids, tuning_grid
from fedbench.reports.command import command, without_folders
from fedbench.reports.grid import Grid, assignments
from fedbench.reports.table import MIN_HEADROOM, Table

__all__ = ["Grid", "Page", "compose", "hidden_records"]

_FEWER_IMAGES = "a smaller form of the suite"
_SCALES = {
    PAPER: "the suite as written",
    "quick": "a small model and a short run, so these figures cannot confirm or refute a paper's",
    "smoke": "it only checks that every cell runs, and its accuracies are meaningless",
}


@dataclass(frozen=True)
class Page:
    title: str
    scale: str
    grids: list[Grid]  # The first has the score that is ranked.
    remarks: list[str]
    command: str


def compose(table: Table) -> Page:
    plan = table.plan
    grids = [
        replace(score_grids.ranked(table), notes=tuple(_notes(table))),
        *comparison_grids.comparisons(table),
        tuning_grid.options(table),
        *score_grids.unranked(table),
        score_grids.reported(table),
        training_grids.pseudo_labels(table),
        training_grids.collapse(table),
        training_grids.cost(table),
    ]
    remarks = (*_problems(table), *plan.cautions, _scaled_settings(table), plan.suite.notes, _provenance(table))
    return Page(
        title=plan.suite.title,
        scale=_scale(table),
        grids=[grid for grid in grids if grid.body],
        remarks=[remark for remark in remarks if remark],
        command=command(plan),
    )


def _scale(table: Table) -> str:
    """The scale, and whatever else sets these figures apart from those of the suite as written."""
    plan, scale = table.plan, table.plan.selection.scale
    given = without_folders(plan, plan.selection.assignments)
    meaning = _FEWER_IMAGES if scale == "quick" and table.is_pretrained else _SCALES.get(scale)
    text = f"Scale: {scale}{f' ({meaning})' if meaning else ''}."
    text += f" Changed by --set: {', '.join(given)}." if given else ""
    text += f" Tuned: {tuning_grid.budgets(table)}." if plan.tuning else ""
    if table.is_pretrained:
        text += " Every row is pretrained, so these figures do not compare with those from random weights."
    return text


def _scaled_settings(table: Table) -> str:
    """A sentence on the settings that this scale overrides, since a suite's notes describe it as written."""
    plan = table.plan
    scale = plan.suite.scales[plan.selection.scale]

    def listed(layer: Layer) -> str:
        return ", ".join(without_folders(plan, (assignments({key: given.plain()}) for key, given in layer.items())))

    parts = [listed(scale.layer)] if scale.layer else []
    parts += [f"for {row}, {listed(scale.rows[row])}" for row in table.rows if scale.rows.get(row)]
    return f"In place of the settings as written, this scale has {'; '.join(parts)}." if parts else ""


def _notes(table: Table) -> Iterator[str]:
    plan = table.plan
    for column in filter(table.lacks_headroom, table.columns):
        yield f"The column {column} cannot rank methods: its ceiling is under {MIN_HEADROOM} points above its floor."
    if plan.suite.floor and plan.suite.ceiling and not table.score.has_headroom:
        yield f"No headroom is shown, because a floor and a ceiling do not bound the {table.score.noun}."
    yield from score_grids.gaps(table, table.score)
    for name, data in plan.datasets:
        yield from (f"{name}: {caution}" for caution in data_summary.cautions(data))
    if plan.awaiting_tuning:
        yield "An entry marked not tuned equals another row's until you run `fedbench tune`, then `run --tuned`."
    yield from hidden_records(table)
    if left_out := [row for row in plan.suite.rows if row not in table.rows]:
        yield f"These rows of the suite are left out here: {'; '.join(left_out)}."


def hidden_records(table: Table) -> Iterator[str]:
    for row, values in table.old_defaults.items():
        flags = shlex.join(word for key, own in values.items() for word in ("--set", f"{row}.{key}={_plain(own)}"))
        yield f"{row} has records from before its defaults changed. To see them, give `fedbench leaderboard` {flags}."


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _problems(table: Table) -> list[str]:
    return [
        f"{row} / {column} / seed {seed} {record.status}: {record.result['error']}"
        for (row, column), entry in table.entries.items()
        for seed, record in entry.records.items()
        if "error" in record.result
    ]


def _provenance(table: Table) -> str:
    environments = [record.result["environment"] for record in table.records if "environment" in record.result]
    machines = sorted({"{hardware} with torch {torch} and FedBench {fedbench}".format(**each) for each in environments})
    reduced = sorted({entry.cell.settings.precision for entry in table.entries.values()} - {"float32"})
    precision = f" Some or all cells trained in {' or '.join(reduced)}." * bool(reduced)
    return f"Measured on {'; '.join(machines)}.{precision}" if machines else ""
