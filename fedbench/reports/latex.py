"""Renders a leaderboard's tables as floats for a two-column article that loads booktabs.

A table that is too wide for a column spans both. If that is not enough, its columns are set in blocks, one below the
other, and the blocks that do not fit on a page continue in another float.
"""

import math
import re
from dataclasses import dataclass

from fedbench.config.suite import PAPER
from fedbench.reports import latex_text
from fedbench.reports.grid import Grid
from fedbench.reports.latex_text import escape, width
from fedbench.reports.page import Page
from fedbench.reports.render import one_line
from fedbench.reports.table import Table

# Widths are in ems of \footnotesize, which is 8 points in the standard article.
_COLUMN, _PAGE, _GAP = 28.5, 58.5, 1.0
_WRAPPED_ENTRY, _WRAPPED_NAME = 15.0, 20.0  # Text is wrapped at these widths, if its table has no room to spare.
_PAGE_LINES = 50
_RULE_LINES = 2  # the height of a block's rules
_MAX_WAITING_FLOATS = 40  # LaTeX fails beyond 52.

_OPENING = [
    r"% Needs \usepackage{booktabs}. With \usepackage{graphicx} too, a table shrinks if the page is too narrow for it.",
    r"\providecommand{\resizebox}[3]{#3}",
]
_SHRUNK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


@dataclass(frozen=True)
class _Box:
    """An entry or a heading, as lines of plain text."""

    lines: list[str]
    is_bold: bool = False

    @classmethod
    def wrapped(cls, text: str, limit: float, is_bold: bool = False) -> "_Box":
        lines: list[str] = []
        for word in one_line(text).split():
            if lines and width(f"{lines[-1]} {word}") <= limit:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return cls(lines or [""], is_bold)

    @property
    def width(self) -> float:
        return max(map(width, self.lines)) * (1.15 if self.is_bold else 1)

    def latex(self, side: str, anchor: str) -> str:
        lines = [rf"\textbf{{{escape(line)}}}" if self.is_bold else escape(line) for line in self.lines]
        stacked = r" \\ ".join(lines)
        return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}" if lines[1:] else stacked


_Column = list[_Box]  # its heading, then its entries
_Block = list[_Column]  # the names of the rows, then some of the other columns


def latex(page: Page, table: Table) -> str:
    selection = table.plan.selection
    prefix = _slug(f"{table.plan.suite.name} {selection.scale}{' tuned' * bool(selection.tuned)}")
    scale = f" {selection.scale.capitalize()} scale." * (selection.scale != PAPER)
    floats = []
    for grid in page.grids:
        is_first, body = grid is page.grids[0], _body(grid, table.seeds)
        caption = f"{page.title.rstrip('.')}. " * is_first + grid.short_caption
        if grid.is_measured:
            exceptions = " unless marked" * any("(n=" in text for line in body for text in line[1:])
            caption += f" {f'{table.seeds} seeds' if table.seeds > 1 else 'One seed'}{exceptions}.{scale}"
        notes = [*grid.notes, *[page.scale] * is_first]
        floats += _floats(grid, body, caption, f"tab:{prefix}-{_slug(grid.title)}", notes)
    for position in reversed(range(_MAX_WAITING_FLOATS, len(floats), _MAX_WAITING_FLOATS)):
        floats.insert(position, r"\clearpage")
    opening = _OPENING + [latex_text.DEFINITION] * any(latex_text.FALLBACK in each for each in floats)
    return "\n\n".join(["\n".join(opening), *floats]) + "\n"


def _slug(text: str) -> str:
    """A name for a label, in which a letter beyond ASCII becomes its code point."""
    words = re.findall(r"\w+", text.lower())
    return "".join(each if each.isascii() else f"u{ord(each):04x}" for each in "-".join(words))


def _body(grid: Grid, seeds: int) -> list[list[str]]:
    """The entries with true minus signs, and without the count of seeds that the caption gives."""

    def short(text: str) -> str:
        return text.replace(f" (n={seeds})", "").replace(f"(n={seeds}, ", "(").replace("-", "−")

    return [[name, *map(short, texts)] for name, *texts in grid.body] if grid.is_measured else grid.body


def _floats(grid: Grid, body: list[list[str]], caption: str, label: str, notes: list[str]) -> list[str]:
    blocks = [part for block in _blocks(grid, body) for part in _cut_to_pages(block)]
    kind = "table" if len(blocks) == 1 and _width(blocks[0]) <= _COLUMN else "table*"
    pages: list[list[_Block]] = []
    for block in blocks:
        if pages and sum(map(_height, [*pages[-1], block])) <= _PAGE_LINES:
            pages[-1].append(block)
        else:
            pages.append([block])

    floats = []
    for number, own in enumerate(pages, 1):
        lines = [f"% {one_line(f'{grid.title}. {grid.caption}')}"] * (number == 1)
        lines += [rf"\begin{{{kind}}}[tp]", r"\centering"]
        if number == 1:
            lines += [rf"\caption{{{escape(caption)}}}", rf"\label{{{label}}}"]
        else:
            lines += [rf"\caption{{Table~\ref{{{label}}}, continued.}}", rf"\label{{{label}-part{number}}}"]
        lines += [r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}"]
        lines += ["\n\\par\\medskip\n".join(_tabular(block, "r" if grid.is_measured else "l") for block in own)]
        if notes and number == len(pages):
            lines += [rf"\par\smallskip\raggedright {escape(' '.join(notes))}"]
        floats.append("\n".join([*lines, rf"\end{{{kind}}}"]))
    return floats


def _blocks(grid: Grid, body: list[list[str]]) -> list[_Block]:
    """The fewest blocks that fit across the page, with their columns shared out evenly."""
    names = _column(grid, body, 0, _WRAPPED_NAME)
    count = len(grid.header) - 1
    limit = max(_WRAPPED_ENTRY, (_PAGE - _width([names])) / count - _GAP)
    columns = [_column(grid, body, position, limit) for position in range(1, count + 1)]
    for across in range(count, 0, -1):
        even = math.ceil(count / math.ceil(count / across))
        blocks = [[names, *columns[start : start + even]] for start in range(0, count, even)]
        if max(map(_width, blocks)) <= _PAGE:
            break
    return blocks


def _column(grid: Grid, body: list[list[str]], position: int, limit: float) -> _Column:
    entries = [_Box.wrapped(line[position], limit, (row, position) in grid.bold) for row, line in enumerate(body)]
    heading = grid.header[position]
    # A heading is wrapped to the width of its entries, but not into many more lines than two.
    room = max(*(each.width for each in entries), min(limit, 0.6 * width(heading)))
    return [_Box.wrapped(heading, room), *entries]


def _cut_to_pages(block: _Block) -> list[_Block]:
    heading, *rows = zip(*block, strict=True)
    parts = [[heading]]
    for row in rows:
        if parts[-1][1:] and _RULE_LINES + sum(map(_lines, [*parts[-1], row])) > _PAGE_LINES:
            parts.append([heading])
        parts[-1].append(row)
    return [[list(column) for column in zip(*part, strict=True)] for part in parts]


def _lines(row: tuple[_Box, ...]) -> int:
    return max(len(box.lines) for box in row)


def _height(block: _Block) -> int:
    return _RULE_LINES + sum(map(_lines, zip(*block, strict=True)))


def _width(block: _Block) -> float:
    return sum(max(box.width for box in column) + _GAP for column in block) - _GAP


def _tabular(block: _Block, side: str) -> str:
    sides = "l" + side * (len(block) - 1)
    heading, *rows = (
        " & ".join(box.latex(own, "t" if number else "b") for box, own in zip(row, sides, strict=True)) + r" \\"
        for number, row in enumerate(zip(*block, strict=True))
    )
    lines = [rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}", r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([_SHRUNK, *lines, r"\end{tabular}}"])
