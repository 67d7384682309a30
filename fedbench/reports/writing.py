"""Writes the reports of a table: its pages, its figures and its CSV."""

import json
from contextlib import suppress
from pathlib import Path

from fedbench.core.digests import digest
from fedbench.core.files import write_text
from fedbench.reports import render
from fedbench.reports.page import compose
from fedbench.reports.table import Table


def write(table: Table, folder: Path, more_figures: dict[str, str] | None = None) -> Path:
    """Writes the leaderboard as Markdown and LaTeX, its figures, and a CSV. Returns the Markdown's path."""
    page = compose(table)
    write_text(folder / "results.csv", render.csv(table.lines()))
    write_text(folder / "leaderboard.tex", render.latex(page))
    write_text(folder / "leaderboard.md", render.markdown(page, _draw_figures(table, folder) | (more_figures or {})))
    return folder / "leaderboard.md"


def _draw_figures(table: Table, folder: Path) -> dict[str, str]:
    """Draws the figures, and maps each title to its file name.

    Drawing takes seconds, so figures are reused if the records and the plotting code are unchanged.
    """
    suite, index = table.plan.suite, folder / ".figures.json"
    shown = [
        [*place, *((seed, each.cell["id"], each.result) for seed, each in entry.records.items())]
        for place, entry in table.entries.items()
    ]
    drawing = [Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("figures.py", "plotting.py")]
    columns = {name: {key: given.text for key, given in layer.items()} for name, layer in suite.columns.items()}
    source = digest([repr(suite.figures), columns, [slot.label for slot in table.plan.slots], shown, drawing], 16)
    with suppress(OSError, ValueError, KeyError):
        drawn: dict[str, str] = json.loads(index.read_bytes())[source]
        if all((folder / file).exists() for file in drawn.values()):
            return drawn

    index.unlink(missing_ok=True)
    for stale in folder.glob("figure-*.png"):
        stale.unlink(missing_ok=True)
    if not suite.figures:
        return {}
    from fedbench.reports import figures  # matplotlib is slow to import.

    files = {f"figure-{number}.png": spec for number, spec in enumerate(suite.figures, 1)}
    drawn = {spec.title: file for file, spec in files.items() if figures.draw(spec, table, folder / file)}
    write_text(index, json.dumps({source: drawn}))
    return drawn
