"""A table of text, and the wording that all of a leaderboard's tables share."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fedbench.plugins import registry
from fedbench.reports.entry import Entry, Summary

if TYPE_CHECKING:
    from fedbench.reports.table import Table


@dataclass(frozen=True)
class Grid:
    """A table of text. `bold` holds (row, column) positions in `body`."""

    title: str
    caption: str
    header: list[str]
    body: list[list[str]]
    bold: frozenset[tuple[int, int]] = frozenset()
    is_headline: bool = False  # whether `run` prints it
    notes: tuple[str, ...] = ()  # shown below the table
    short_caption: str = ""  # for a paper, in place of the title and the caption
    is_measured: bool = True  # whether its entries are figures over seeds, and not values that someone gave


def of_entries(
    table: "Table",
    title: str,
    caption: str,
    short_caption: str,
    text: Callable[[str, str], str],
    marks_lost: bool = True,
) -> Grid:
    """A grid of `text(row, column)` for each entry, without the rows that have nothing to show."""

    def marked(row: str, column: str) -> str:
        own = text(row, column)
        return f"{own}{lost_seeds(table.entries[row, column])}" if own and marks_lost else own

    lines = ([row_name(table, row), *(marked(row, column) for column in table.columns)] for row in table.rows)
    body = [line for line in lines if any(line[1:])]
    return Grid(title, caption, ["Method", *table.columns], body, short_caption=short_caption)


def row_name(table: "Table", row: str) -> str:
    declared = table.plan.suite.rows[row]
    marks = [declared.role, "public data" if registry.method(declared.method).uses_public else None]
    loaded = {key for column in table.columns for key in table.entries[row, column].cell.weights}
    if not table.is_pretrained and any(table.entries[row, column].cell.is_pretrained for column in table.columns):
        marks.append("pretrained")
    marks += ["saved encoder"] * ("encoder" in loaded)
    marks += dict.fromkeys(
        f"from {at.row}" for column in table.columns if (at := table.entries[row, column].cell.start)
    )
    return f"{row} ({', '.join(filter(None, marks))})" if any(marks) else row


def lost_seeds(entry: Entry, whose: str = "") -> str:
    """A note on the seeds that diverged or failed, since a mean over the remaining seeds is likely too high."""
    lost = [f"{entry.count(status)} {status}" for status in ("diverged", "failed") if entry.count(status)]
    return f" ({whose}{', '.join(lost)})" if lost else ""


def spread(summary: Summary | None) -> str:
    if summary is None:
        return ""
    return f"{summary.mean:.2f}" + ("" if summary.deviation is None else f" ± {summary.deviation:.2f}")


def difference(summary: Summary | None) -> str:
    if summary is None:
        return ""
    interval = " [{:+.2f}, {:+.2f}]".format(*summary.interval) if summary.interval else ""
    return f"{summary.mean:+.2f}{interval} (n={len(summary.values)})"


def size(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count:.0f} B"


def assignments(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}={json.dumps(value)}" for key, value in values.items())
