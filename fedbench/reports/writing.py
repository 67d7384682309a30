"""Writes the reports of a table: its pages, its figures and its CSV files."""

import json
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from zlib import crc32

from fedbench.core.digests import digest
from fedbench.core.files import write_text
from fedbench.reports import exports, render
from fedbench.reports.latex import latex
from fedbench.reports.page import compose
from fedbench.reports.render import Picture
from fedbench.reports.table import Table

COMPACT_FILES = ("leaderboard.md", "leaderboard.tex", "results.csv", "figure-*.png", ".figures.json")
_DRAWING_CODE = ("figures.py", "cost_figure.py", "plotting.py", "entry.py")


def write(table: Table, folder: Path, study_plots: dict[str, str] | None = None, *, compact: bool = False) -> Path:
    """Writes the leaderboard as Markdown and LaTeX, its figures, and the CSV files. Returns the Markdown's path.

    `study_plots` maps titles to pictures in `folder`. `compact` leaves out curves.csv and the figures' PDFs.
    """
    page, lines = compose(table), table.lines()
    write_text(folder / "results.csv", render.csv(list(lines[0]), lines))
    if compact:
        (folder / "curves.csv").unlink(missing_ok=True)
    else:
        write_text(folder / "curves.csv", render.csv(*exports.curves(table)))
    write_text(folder / "leaderboard.tex", latex(page, table))
    plots = [Picture(title, file) for title, file in (study_plots or {}).items()]
    write_text(folder / "leaderboard.md", render.markdown(page, _draw_figures(table, folder, compact), plots))
    return folder / "leaderboard.md"


def _draw_figures(table: Table, folder: Path, compact: bool) -> list[Picture]:
    """Drawing takes seconds, so figures are reused if they, the records and the plotting code are unchanged."""
    suite, index = table.plan.suite, folder / ".figures.json"
    shown = [
        [*place, *((seed, each.cell["id"], each.result) for seed, each in entry.records.items())]
        for place, entry in table.entries.items()
    ]
    drawing = [Path(__file__).with_name(name).read_text(encoding="utf-8") for name in _DRAWING_CODE]
    columns = {name: {key: given.text for key, given in layer.items()} for name, layer in suite.columns.items()}
    labels = [slot.label for slot in table.plan.slots]
    source = digest([repr(suite.figures), columns, labels, shown, drawing, compact], 16)
    with suppress(OSError, ValueError, KeyError, TypeError):
        return [Picture(*each) for each in json.loads(index.read_bytes())[_index_key(source, folder)]]

    index.unlink(missing_ok=True)
    for stale in _figure_files(folder):
        stale.unlink(missing_ok=True)
    if not suite.figures:
        return []
    from fedbench.reports import figures  # matplotlib is slow to import.

    drawn = []
    for number, spec in enumerate(suite.figures, 1):
        png, pdf = f"figure-{number}.png", "" if compact else f"figure-{number}.pdf"
        if all(figures.draw(spec, table, folder / file) for file in (png, pdf) if file):
            drawn.append(Picture(spec.title, png, " ".join(figures.caption(spec, table)), pdf))
    write_text(index, json.dumps({_index_key(source, folder): [astuple(each) for each in drawn]}))
    return drawn


def _figure_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("figure-*.png"), *folder.glob("figure-*.pdf")])


def _index_key(source: str, folder: Path) -> str:
    """It covers the files' contents, since git can replace a published figure and leave the index as it was."""
    return digest([source, [(path.name, crc32(path.read_bytes())) for path in _figure_files(folder)]], 16)
