"""Renders a leaderboard's tables as floats for a two-column article that loads booktabs."""

import re
from dataclasses import replace
from statistics import multimode

from fedbench.config.suite import PAPER
from fedbench.reports import latex_layout
from fedbench.reports.grid import Grid
from fedbench.reports.latex_layout import Block, Box
from fedbench.reports.latex_text import escape
from fedbench.reports.page import Page
from fedbench.reports.render import one_line
from fedbench.reports.table import Table

_MAX_WAITING_FLOATS = 40  # LaTeX fails beyond 52.
_OPENING = r"""% Needs \usepackage{booktabs}. With graphicx too, a table shrinks if the page is too narrow for it.
\providecommand{\resizebox}[3]{#3}"""
_SHRUNK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def latex(page: Page, table: Table) -> str:
    selection = table.plan.selection
    prefix = _slug(f"{table.plan.suite.name} {selection.scale}{' tuned' * bool(selection.tuned)}")
    scale = f" {escape(selection.scale.capitalize())} scale." * (selection.scale != PAPER)
    counts = [len(entry.done) for entry in table.entries.values() if entry.done] or [table.seeds]
    usual = max(multimode(counts))
    floats: list[str] = []
    for grid in page.grids:
        caption = escape(grid.short_caption)
        if not floats:
            caption = f"{escape(page.title.rstrip('.'))}. {caption}"
            grid = replace(grid, notes=(*grid.notes, page.scale))
        if grid.is_measured:
            grid = _for_a_paper(grid, usual)
            caption += f" {_seeds(grid, usual, counts)}.{scale}"
        floats += _floats(grid, caption, f"tab:{prefix}-{_slug(grid.title)}")
    for position in reversed(range(_MAX_WAITING_FLOATS, len(floats), _MAX_WAITING_FLOATS)):
        floats.insert(position, r"\clearpage")
    return "\n\n".join([_OPENING, *floats]) + "\n"


def _slug(text: str) -> str:
    """A name for a label, in which a letter beyond ASCII becomes its code point."""
    words = re.findall(r"\w+", text.lower().replace("'", ""))
    return "".join(each if each.isascii() else f"u{ord(each):04x}" for each in "-".join(words))


def _for_a_paper(grid: Grid, seeds: int) -> Grid:
    """Gives the entries true minus signs, and drops the spaces around ± and the count that the caption gives."""

    def short(text: str) -> str:
        return text.replace(f" (n={seeds})", "").replace(f"(n={seeds}, ", "(").replace("-", "−").replace(" ± ", "±")

    return replace(grid, body=[[name, *map(short, texts)] for name, *texts in grid.body])


def _seeds(grid: Grid, usual: int, counts: list[int]) -> str:
    """The count of seeds. Not every grid marks the entries that have another, so some give the range."""
    words = f"{usual}~seeds" if usual > 1 else "One seed"
    if any("(n=" in text for line in grid.body for text in line[1:]):
        return f"{words} unless marked"
    return words if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}~seeds"


def _floats(grid: Grid, caption: str, label: str) -> list[str]:
    """A float for the grid, and more if it does not fit on a page. `caption` is LaTeX."""
    pages, floats = latex_layout.pages(grid), []
    is_narrow = all(map(latex_layout.fits_a_column, pages))
    kind = "table" if is_narrow else "table*"
    for number, blocks in enumerate(pages, 1):
        lines = [f"% {one_line(f'{grid.title}. {grid.caption}')}"] * (number == 1)
        lines += [rf"\begin{{{kind}}}[tp]", r"\centering"]
        if number == 1:
            lines += [rf"\caption{{{caption}}}", rf"\label{{{label}}}"]
        else:
            lines += [rf"\caption{{Table~\ref{{{label}}}, continued.}}", rf"\label{{{label}-part{number}}}"]
        lines += [rf"\smallskip\footnotesize\setlength{{\tabcolsep}}{{{latex_layout.padding(blocks, is_narrow)}pt}}"]
        lines += ["\n\\par\\medskip\n".join(_tabular(block, "r" if grid.is_measured else "l") for block in blocks)]
        if grid.notes and number == len(pages):
            lines += [rf"\par\smallskip\raggedright {_with_code(' '.join(grid.notes))}"]
        floats.append("\n".join([*lines, rf"\end{{{kind}}}"]))
    return floats


def _with_code(text: str) -> str:
    """Escapes the text, and sets what it has between backticks as code."""
    return re.sub(r"\{`\}(.+?)\{`\}", r"\\texttt{\1}", escape(text))


def _tabular(block: Block, side: str) -> str:
    sides = "l" + side * (len(block.rows[0]) - 1)
    heading, *rows = (
        " & ".join(_box(box, own, "t" if number else "b") for box, own in zip(row, sides, strict=True)) + r" \\"
        for number, row in enumerate(block.rows)
    )
    lines = [rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}", r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([_SHRUNK, *lines, r"\end{tabular}}"])


def _box(box: Box, side: str, anchor: str) -> str:
    stacked = r" \\ ".join(rf"\textbf{{{escape(line)}}}" if box.is_bold else escape(line) for line in box.lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}" if box.lines[1:] else stacked
