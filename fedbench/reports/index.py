"""The index page of the published leaderboards."""

from collections.abc import Mapping

from fedbench.reports.render import markdown_text
from fedbench.reports.table import Table

_MARK = "`fedbench leaderboard --published` writes every page here"
_INTRODUCTION = f"""\
# Leaderboards

{_MARK} from the files in `records/`. Each page names its scale, its
hardware and the command that measures it again. [Results](../docs/results.md) explains how to read one, and how to
[add your own records](../docs/publishing.md).

A `quick` table has a small model and a short run. It can neither confirm nor refute a paper's figure. Times are
wall-clock, on machines that had other work too: [Performance](../docs/performance.md) has the benchmark.

| Table | Scale | Rows | Columns | Seeds | Cells done |
| :-- | :-- | --: | --: | --: | --: |
"""


def is_index(page: bytes) -> bool:
    return _MARK.encode() in page


def markdown(pages: Mapping[str, Table]) -> str:
    """The index as Markdown. `pages` maps each page's relative path to its table."""
    return _INTRODUCTION + "".join(_line(path, table) for path, table in pages.items())


def _line(path: str, table: Table) -> str:
    plan, entries = table.plan, table.entries.values()
    seeds = len({slot.cell.seed for slot in plan.slots})
    texts = [
        f"[{markdown_text(plan.suite.title)}]({path})",
        plan.selection.scale
        + ", tuned" * bool(plan.selection.tuned)
        + ", partly older code" * any(each.is_outdated for each in entries),
        f"{len(table.rows)} of {len(plan.suite.rows)}",
        f"{len(table.columns)} of {len(plan.suite.columns)}",
        f"{seeds} of {len(plan.suite.seeds_at(plan.selection.scale))}",
        f"{sum(len(entry.done) for entry in entries)} of {len(plan.slots)}",
    ]
    return f"| {' | '.join(texts)} |\n"
