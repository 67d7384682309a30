"""Sums up each row over a table's columns: its mean rank, and its mean share of the headroom."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from fedbench.reports.entry import NOISE

if TYPE_CHECKING:
    from fedbench.reports.table import Table


@dataclass(frozen=True)
class Standings:
    columns: list[str]  # those that can rank
    columns_with_headroom: list[str]  # those of them in which the floor and the ceiling have been measured
    ranks: dict[str, float]  # by row
    shares: dict[str, float]  # by row, in percent
    gaps: dict[str, list[str]]  # row -> the columns that it has not completed


def standings(table: "Table") -> Standings:
    """The means over the columns that can rank. A table of one column has none.

    Means over different columns or rivals would not compare. So a row counts only if it has completed every such
    column, and it is ranked only among the other rows that have.
    """
    merits = {column: _merits(table, column) for column in table.columns if len(table.columns) > 1}
    competitors = {column: set(table.competitors(column)) for column in merits}
    columns = [
        column
        for column, own in merits.items()
        if not table.lacks_headroom(column) and len(competitors[column] & own.keys()) > 1
    ]
    gaps = {row: [column for column in columns if row not in merits[column]] for row in table.rows}
    complete = [row for row in table.rows if columns and not gaps[row]]
    rivals = [row for row in complete if all(row in competitors[column] for column in columns)]

    ranks: dict[str, list[float]] = defaultdict(list)
    for column in columns if len(rivals) > 1 else ():
        for row in rivals:
            ranks[row].append(_rank(merits[column][row], [merits[column][rival] for rival in rivals]))

    measured = [column for column in columns if table.headroom(column)]
    shares = {}
    for row in complete:
        own = [share for column in measured if (share := table.share_of_headroom(row, column)) is not None]
        if own and len(own) == len(measured):
            shares[row] = fmean(own)
    return Standings(columns, measured, {row: fmean(own) for row, own in ranks.items()}, shares, gaps)


def _merits(table: "Table", column: str) -> dict[str, float]:
    """The rows whose place in the column is settled. Divergence is a result, and the worst one."""
    merits = {
        row: -math.inf if table.entries[row, column].count("diverged") else table.merit(row, column)
        for row in table.rows
    }
    return {row: merit for row, merit in merits.items() if merit is not None}


def _rank(own: float, merits: list[float]) -> float:
    """The place of `own` among `merits`, which include it. Tied rows share the mean of their places."""
    better, at_least_as_good = (sum(each > own + NOISE for each in merits), sum(each >= own - NOISE for each in merits))
    return (better + 1 + at_least_as_good) / 2
