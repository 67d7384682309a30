"""A leaderboard's comparisons of rows: paired differences, the headroom, the summary, and the cost of a target."""

from dataclasses import replace

from fedbench.reports.entry import Entry
from fedbench.reports.grid import Grid, difference, lost_seeds, of_entries, row_name, size
from fedbench.reports.table import MIN_HEADROOM, Table


def comparisons(table: Table) -> list[Grid]:
    selection, floor = table.plan.selection, table.plan.suite.floor
    grids = [_summary(table)]
    if floor in table.rows:
        grids.append(_differences(table, "Difference to the floor", str(floor), "floor"))
    if selection.versus is not None:
        grids.append(_differences(table, f"Versus {selection.versus}", selection.versus, "rival", unpaired="no pair"))
    grids.append(_headroom(table))
    if selection.target is not None:
        grids.append(_target(table, selection.target))
    return [replace(grid, is_headline=True) for grid in grids]


def _differences(table: Table, title: str, other: str, role: str, unpaired: str = "") -> Grid:
    """`unpaired` is shown for an entry that has finished seeds, but none with a score in common with `other`."""

    def text(row: str, column: str) -> str:
        if summary := table.difference(row, other, column):
            return difference(summary) + lost_seeds(table.entries[other, column], f"{role}: ")
        return unpaired if row != other and table.entries[row, column].done else ""

    score = table.score
    direction = " Negative is better." * (score.sign < 0)
    caption = f"Points of {score.noun} above {other}, paired by seed, with a 95% interval given two or more seeds."
    intervals = ", paired by seed, with 95% intervals" * table.has_spread
    short_caption = f"{score.title} minus that of {other}{intervals}."
    return of_entries(table, title, caption + direction, short_caption + direction, text)


def _headroom(table: Table) -> Grid:
    suite = table.plan.suite

    def text(row: str, column: str) -> str:
        return "" if row == suite.ceiling else _percent(table.share_of_headroom(row, column))

    def points(column: str) -> str:
        if (headroom := table.headroom(column)) is None:
            return ""
        bounds = {"floor": str(suite.floor), "ceiling": str(suite.ceiling)}
        lost = (lost_seeds(table.entries[row, column], f"{role}: ") for role, row in bounds.items())
        return difference(headroom) + "".join(lost)

    caption = (
        f"The headroom is {suite.ceiling} minus {suite.floor}, paired by seed. Each row shows the share it gains: "
        f"0% is the floor, and 100% the ceiling. No share is shown for a headroom under {MIN_HEADROOM} points."
    )
    short_caption = f"Share gained of the headroom in {table.score.noun}, from {suite.floor} to {suite.ceiling}."
    grid, first = of_entries(table, "Headroom", caption, short_caption, text), list(map(points, table.columns))
    return replace(grid, body=[["Headroom in points", *first], *grid.body] if any(first) else [])


def _percent(share: float | None) -> str:
    return "" if share is None else f"{round(share)}%"


def _summary(table: Table) -> Grid:
    suite, standings = table.plan.suite, table.standings
    ranks, shares, count = standings.ranks, standings.shares, len(standings.columns)

    def rank(row: str) -> str:
        if row in ranks:
            return f"{ranks[row]:.2f}"
        gaps = standings.gaps[row]
        return f"incomplete in {len(gaps)} of {count}" if gaps else "not ranked"

    def line(row: str) -> list[str]:
        diverged = sum(table.entries[row, column].count("diverged") for column in standings.columns)
        texts = [rank(row), _percent(shares.get(row))][: 1 + bool(shares)]
        return [row_name(table, row), *(text + f" ({diverged} diverged)" * bool(text and diverged) for text in texts)]

    rows = [row for row in table.rows if row not in (suite.floor, suite.ceiling) and (ranks or shares)]
    rows.sort(key=lambda row: (row not in ranks, ranks.get(row), bool(standings.gaps[row])))
    over = f"{count} of the {len(table.columns)}" if count < len(table.columns) else f"the {count}"
    caption = (
        f"Means over {over} columns, by {table.score.noun}. Tied rows share the mean of their ranks, and an entry with "
        "a diverged seed ranks last. Only rows that have completed all those columns are ranked."
    )
    notes = []
    if left_out := [column for column in table.columns if column not in standings.columns]:
        notes.append(f"Left out, for lack of headroom or of two complete rows: {'; '.join(left_out)}.")
    if shares and len(measured := standings.columns_with_headroom) < count:
        notes.append(f"The shares cover only the columns with a floor and a ceiling: {'; '.join(measured)}.")
    return Grid(
        "Summary",
        caption,
        ["Method", "Mean rank", "Mean share of the headroom"][: 2 + bool(shares)],
        [line(row) for row in rows],
        bold=frozenset((at, 1) for at, row in enumerate(rows) if row in ranks and ranks[row] == min(ranks.values())),
        notes=tuple(notes),
        short_caption=f"Summary of {table.score.noun} over {over} columns.",
    )


def _target(table: Table, target: float) -> Grid:
    goal = f"{target:.10g}% accuracy"
    caption = (
        f"Rounds / bytes, up and down, until a seed's curve first shows {goal}, as a mean over the n seeds that get "
        "there. Only the rounds that were evaluated count, and all but the last may be scored on a sample."
    )
    if any(entry.cell.start for entry in table.entries.values()):
        caption += " A row that starts from another does not count that row's cost."
    short_caption = f"Mean rounds / bytes to reach {goal}."
    return of_entries(
        table, f"Cost of reaching {goal}", caption, short_caption, lambda *at: _reach(table.entries[at], target)
    )


def _reach(entry: Entry, target: float) -> str:
    reach = entry.reach(target)
    if reach.rounds is None or reach.traffic is None:
        return "never reached" * bool(reach.missed)
    details = [f"n={len(reach.rounds.values)}"]
    if missed := reach.missed:
        details.append(f"never in seed{'s' * (len(missed) > 1)} {', '.join(map(str, missed))}")
    return f"{reach.rounds.mean:.1f} / {size(reach.traffic.mean)} ({', '.join(details)})"
