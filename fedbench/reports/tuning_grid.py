"""What a leaderboard says about tuning: the budgets, and the values that were chosen."""

from collections import defaultdict
from dataclasses import replace

from fedbench.config.plan import Tuning
from fedbench.reports.grid import Grid, assignments, of_entries, row_name
from fedbench.reports.table import Table

_MAX_ROWS_NAMED = 4  # More tuned rows than this are named by their exceptions, if those are fewer.


def budgets(table: Table) -> str:
    rows: dict[str, dict[str, None]] = defaultdict(dict)
    for (row, _), tuning in table.plan.tuning.items():
        rows[f"{tuning.finding.trials} trials a study" if tuning.finding else "by hand"][row] = None

    def named(tuned: dict[str, None]) -> str:
        others = [row for row in table.rows if row not in tuned]
        if len(tuned) <= max(_MAX_ROWS_NAMED, len(others)):
            return ", ".join(tuned)
        return f"every row but {', '.join(others)}" if others else "every row"

    return "; ".join(f"{named(tuned)} ({budget})" for budget, tuned in rows.items())


def options(table: Table) -> Grid:
    """The tuned values. With `tune_on`, a row's columns share them, so they are listed once."""
    tunings, tune_on = table.plan.tuning, table.plan.suite.tune_on
    origins = {_origin(tuning) for tuning in tunings.values()}
    is_said_once = len(origins) == 1 and len({row for row, _ in tunings}) > 1
    short_caption = f"Tuned options ({min(origins)})." if is_said_once else "Tuned options."
    caption = f"For every row: {min(origins)}." if is_said_once else "Chosen on validation labels."
    caption += " Untuned entries did not use validation labels, and keep the suite's values."

    def text(row: str, column: str) -> str:
        if (tuning := tunings.get((row, column))) is None:
            return ""
        return assignments(tuning.values) + f" ({_origin(tuning)})" * (not is_said_once)

    grid = of_entries(table, "Tuned options", caption, short_caption, text, marks_lost=False)
    if tune_on and len(table.columns) > 1:
        lines = [
            [row_name(table, row), *pair]
            for row in table.rows
            for pair in _grouped({column: text(row, column) for column in table.columns})
        ]
        varies = len(lines) > len(grid.body) or any(not all(line) for line in grid.body)
        header, *body = (line[: 2 + varies] for line in (["Method", "Options", "Columns"], *lines))
        grid = replace(grid, header=header, body=body)
    return replace(grid, is_headline=True, is_measured=False)


def _grouped(texts: dict[str, str]) -> list[tuple[str, str]]:
    """Each distinct text, with the columns that have it."""
    columns = defaultdict(list)
    for column, text in texts.items():
        columns[text].append(column)

    def named(own: list[str]) -> str:
        if len(own) == len(texts):
            return "all"
        return "the others" if len(own) > len(texts) / 2 and "" not in columns else "; ".join(own)

    return [(text, named(own)) for text, own in sorted(columns.items(), key=lambda each: len(each[1])) if text]


def _origin(tuning: Tuning) -> str:
    if (finding := tuning.finding) is None:
        return "edited by hand"
    details = [f"best of {finding.trials} trials on {finding.validation_images:,} validation labels"]
    details += [f"in the column {finding.tuned_on}"] * bool(finding.tuned_on)
    details += [f"{finding.pruned} pruned"] * bool(finding.pruned)
    details += ["under other settings or code"] * tuning.is_stale
    return ", ".join(details)
