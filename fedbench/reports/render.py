"""Renders a leaderboard. In every format, a user's text is escaped so that it is never read as markup."""

import io
import re
from collections.abc import Callable, Mapping
from csv import DictWriter
from typing import Any, Literal
from urllib.parse import quote

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from fedbench.reports.page import Grid, Page

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "α": r"$\alpha$",
    "τ": r"$\tau$",
}


def one_line(text: str) -> str:
    """Without line breaks or control characters."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def _lines(grid: Grid, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    return [
        [bold.format(escape(text)) if (row, column) in grid.bold else escape(text) for column, text in enumerate(line)]
        for row, line in enumerate(grid.body)
    ]


def markdown_text(text: str) -> str:
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*|#$~]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def markdown_table(grid: Grid) -> str:
    header = [[markdown_text(text) for text in grid.header], [":--"] + ["--:"] * (len(grid.header) - 1)]
    return "\n".join(f"| {' | '.join(line)} |" for line in header + _lines(grid, markdown_text, "**{}**"))


def markdown(page: Page, figures: Mapping[str, str]) -> str:
    """The page as Markdown. `figures` maps each figure's title to a file beside the page."""
    blocks = [f"# {markdown_text(page.title)}", markdown_text(page.scale)]
    for grid in page.grids:
        blocks += [
            f"## {grid.title}",
            markdown_text(grid.caption),
            markdown_table(grid),
            *map(markdown_text, grid.notes),
        ]
    for title, file in figures.items():
        blocks += [f"## {markdown_text(title)}", f"![]({quote(file)})"]
    blocks += ["## Notes", *(markdown_text(remark) for remark in page.remarks)]
    return "\n\n".join([*blocks, "To run it:", f"    {one_line(page.command)}"]) + "\n"


def latex(page: Page) -> str:
    """The accuracy table, for a document that loads booktabs."""

    def escape(text: str) -> str:
        return one_line(text).translate(str.maketrans(_LATEX))

    grid = page.grids[0]
    body = [" & ".join(line) + r" \\" for line in _lines(grid, escape, r"\textbf{{{}}}")]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape(' '.join([f'{page.title}.', grid.caption, *grid.notes, page.scale]))}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(grid.header) - 1)}}}",
        r"\toprule",
        " & ".join(escape(text) for text in grid.header) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def csv(lines: list[dict[str, Any]]) -> str:
    def as_text(value: Any) -> Any:
        """A leading apostrophe keeps a spreadsheet from running text as a formula."""
        if not isinstance(value, str):
            return value
        return "'" * value.lstrip().startswith(tuple("=+-@")) + re.sub(r"[\x00-\x1f]", " ", value)

    text = io.StringIO()
    writer = DictWriter(text, list(lines[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: as_text(value) for name, value in line.items()} for line in lines)
    return text.getvalue()


def say(text: str, console: Console) -> None:
    console.print(one_line(text), soft_wrap=True)


def show(grid: Grid, console: Console, justify: Literal["left", "right"] = "right") -> None:
    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, text in enumerate(grid.header):
        table.add_column(Text(one_line(text)), justify=justify if position else "left", overflow="fold")
    for row, line in enumerate(grid.body):
        styles = ["bold" if (row, column) in grid.bold else "" for column in range(len(line))]
        table.add_row(*(Text(one_line(text), style) for text, style in zip(line, styles, strict=True)))
    console.print(Text.assemble("\n", (one_line(grid.title), "bold"), f". {one_line(grid.caption)}"), soft_wrap=True)
    if grid.body:
        console.print(table)
    for note in grid.notes:
        say(note, console)
