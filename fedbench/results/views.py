"""Writes the files that show a table."""

from pathlib import Path

from fedbench.files import write_text
from fedbench.results import render
from fedbench.results.page import compose
from fedbench.results.table import Table


def write(table: Table, folder: Path) -> Path:
    """Writes the leaderboard as Markdown and LaTeX, and a CSV line for each cell. Returns the Markdown's path."""
    page = compose(table)
    write_text(folder / "results.csv", render.csv(table.lines()))
    write_text(folder / "leaderboard.tex", render.latex(page))
    write_text(folder / "leaderboard.md", render.markdown(page, {}))
    return folder / "leaderboard.md"
