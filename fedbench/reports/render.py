"""Renders a leaderboard as Markdown, as CSV and for the terminal. A user's text is never read as markup."""

import io
import re
from collections.abc import Sequence
from csv import DictWriter
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from fedbench.reports.grid import Grid
from fedbench.reports.page import Page

_MAX_PLOTS_SHOWN = 4  # More plots of studies than this are linked.


def one_line(text: str) -> str:
    """Without line breaks or control characters."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def markdown_text(text: str) -> str:
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*|#$~]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def markdown_table(grid: Grid) -> str:
    header = [[markdown_text(text) for text in grid.header], [":--"] + ["--:"] * (len(grid.header) - 1)]
    body = [
        [f"**{text}**" if (row, at) in grid.bold else text for at, text in enumerate(map(markdown_text, line))]
        for row, line in enumerate(grid.body)
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in header + body)


@dataclass(frozen=True)
class Picture:
    title: str
    file: str  # beside the page
    caption: str = ""
    pdf: str = ""  # the same picture for a paper


def markdown(page: Page, figures: Sequence[Picture], study_plots: Sequence[Picture] = ()) -> str:
    blocks = [f"# {markdown_text(page.title)}", markdown_text(page.scale)]
    for grid in page.grids:
        blocks += [
            f"## {markdown_text(grid.title)}",
            markdown_text(grid.caption),
            markdown_table(grid),
            *map(markdown_text, grid.notes),
        ]
    are_linked = len(study_plots) > _MAX_PLOTS_SHOWN
    for picture in figures if are_linked else [*figures, *study_plots]:
        blocks += [f"## {markdown_text(picture.title)}", f"![]({quote(picture.file)})"]
        if picture.pdf:
            blocks.append(f"[PDF]({quote(picture.pdf)}), to be captioned: {markdown_text(picture.caption)}")
    if are_linked:
        links = (f"- {markdown_text(plot.title)} ([plot]({quote(plot.file)}))" for plot in study_plots)
        blocks += ["## Studies", "\n".join(links)]
    blocks += ["## Notes", *(markdown_text(remark) for remark in page.remarks)]
    return "\n\n".join([*blocks, "To run it:", f"    {one_line(page.command)}"]) + "\n"


def csv(names: Sequence[str], lines: list[dict[str, Any]]) -> str:
    def as_text(value: Any) -> Any:
        """A leading apostrophe keeps a spreadsheet from running text as a formula."""
        if not isinstance(value, str):
            return value
        return "'" * value.lstrip().startswith(tuple("=+-@")) + re.sub(r"[\x00-\x1f]", " ", value)

    text = io.StringIO()
    writer = DictWriter(text, names, lineterminator="\n")
    writer.writerow({name: as_text(name) for name in names})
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
