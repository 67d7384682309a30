"""Writes the files that show a table."""

from pathlib import Path

from fedbench.files import write_text
from fedbench.results import render
from fedbench.results.page import compose
from fedbench.results.table import Table


def write(table: Table, folder: Path) -> Path:
    """Writes the leaderboard as Markdown and LaTeX, its figures, and a CSV. Returns the Markdown's path."""
    page = compose(table)
    write_text(folder / "results.csv", render.csv(table.lines()))
    write_text(folder / "leaderboard.tex", render.latex(page))
    write_text(folder / "leaderboard.md", render.markdown(page, _draw_figures(table, folder)))
    return folder / "leaderboard.md"


def _draw_figures(table: Table, folder: Path) -> dict[str, str]:
    """Title -> file name."""
    for stale in folder.glob("figure-*.png"):
        stale.unlink(missing_ok=True)
    if not table.plan.suite.figures:
        return {}
    from fedbench.results import figures  # matplotlib is slow to import.

    files = {f"figure-{number}.png": spec for number, spec in enumerate(table.plan.suite.figures, 1)}
    return {spec.title: file for file, spec in files.items() if figures.draw(spec, table, folder / file)}
