"""Fits a grid into a two-column article, by wrapping its text and by setting its columns in blocks."""

import re
from dataclasses import dataclass
from itertools import product

from fedbench.reports.grid import Grid
from fedbench.reports.latex_text import width
from fedbench.reports.render import one_line

# Widths are in ems of \footnotesize, which is 8 points in the standard article. Heights are in its lines.
_COLUMN, _PAGE, _GAP = 28.5, 58.5, 0.75
_EM_POINTS, _USUAL_PADDING = 8, 6
_NAME_LIMITS, _ENTRY_LIMITS = (30, 20, 14, 11), (45, 30, 21, 15, 12.5, 10, 7.5, 5)
_PAGE_LINES, _RULE_LINES = 50, 2
_FIRST_BREAK = re.compile(r" (?=\()|(?<=[a-z] /) ")
# A line may break at a space, but not within "[+1, +2]" or "3 MB", and not before a slash.
_BREAK = re.compile(r" (?!/|[kMGT]?B\b|s\b|[+−][\d.]+\])")


@dataclass(frozen=True)
class Box:
    """An entry or a heading, as lines of plain text."""

    lines: list[str]
    is_bold: bool
    width: float


Row = tuple[Box, ...]


@dataclass(frozen=True)
class Block:
    """The names of the rows, and some of the other columns. Its first row holds the headings."""

    rows: list[Row]

    @property
    def width(self) -> float:
        return _width([max(box.width for box in column) for column in zip(*self.rows, strict=True)])

    @property
    def height(self) -> int:
        return _RULE_LINES + sum(max(len(box.lines) for box in row) for row in self.rows)


def pages(grid: Grid) -> list[list[Block]]:
    """The blocks of each float, in the layout that takes the least room."""
    names = [_column(grid, 0, limit) for limit in _NAME_LIMITS]
    others = [[_column(grid, at, limit) for at in range(1, len(grid.header))] for limit in _ENTRY_LIMITS]
    found: list[list[Block]] = []
    for whole in min((_blocks(*choice) for choice in product(names, others)), key=_cost):
        for block in _cut_to_pages(whole):
            if found and sum(each.height for each in [*found[-1], block]) <= _PAGE_LINES:
                found[-1].append(block)
            else:
                found.append([block])
    return found


def fits_a_column(blocks: list[Block]) -> bool:
    return all(block.width <= _COLUMN for block in blocks)


def padding(blocks: list[Block], is_narrow: bool) -> int:
    """The points on each side of a column: LaTeX's usual six, or as few as the layout assumed if room is short."""
    spare = min(((_COLUMN if is_narrow else _PAGE) - block.width) / (len(block.rows[0]) - 1) for block in blocks)
    return min(int((_GAP + max(spare, 0)) * _EM_POINTS / 2), _USUAL_PADDING)


def _cost(blocks: list[Block]) -> tuple[bool, float]:
    """Whether they are too wide, and the room that they take. Wrapped text is harder to read, so it counts more."""
    lines = sum(1.5 * block.height - 0.5 * len(block.rows) for block in blocks)
    is_narrow = len(blocks) == 1 and fits_a_column(blocks)
    return any(block.width > _PAGE for block in blocks), lines * (0.6 if is_narrow else 1)


def _column(grid: Grid, position: int, limit: float) -> list[Box]:
    entries = [_wrapped(line[position], limit, (row, position) in grid.bold) for row, line in enumerate(grid.body)]
    heading = grid.header[position]
    # A heading is wrapped to the width of its entries, but not into many more lines than two.
    room = max(*(each.width for each in entries), min(limit, 0.6 * width(heading)))
    return [_wrapped(heading, room), *entries]


def _wrapped(text: str, limit: float, is_bold: bool = False) -> Box:
    """Breaks the text only if it must, and then first between its two halves or before a remark."""
    text = one_line(text)
    lines = [text] if width(text) <= limit else []
    for part in () if lines else _FIRST_BREAK.split(text, maxsplit=1):
        first, *words = _BREAK.split(part)
        lines.append(first)
        for word in words:
            lines[-1:] = [joined] if width(joined := f"{lines[-1]} {word}") <= limit else [lines[-1], word]
    return Box(lines, is_bold, max(map(width, lines)) * (1.1 if is_bold else 1))


def _blocks(names: list[Box], columns: list[list[Box]]) -> list[Block]:
    """The fewest blocks that fit across the page, made as equal in width as they can be."""
    first, *widths = (max(box.width for box in column) for column in (names, *columns))

    def filled(room: float) -> list[list[int]]:
        groups = [[0]]
        for position in range(1, len(columns)):
            if _width([first, *(widths[at] for at in [*groups[-1], position])]) > room:
                groups.append([])
            groups[-1].append(position)
        return groups

    room, count = _PAGE, len(filled(_PAGE))
    while 1 < count < len(columns) and len(filled(room - 1)) == count:
        room -= 1
    return [Block(list(zip(names, *(columns[at] for at in group), strict=True))) for group in filled(room)]


def _cut_to_pages(block: Block) -> list[Block]:
    heading, *rows = block.rows
    parts = [[heading]]
    for row in rows:
        if parts[-1][1:] and Block([*parts[-1], row]).height > _PAGE_LINES:
            parts.append([heading])
        parts[-1].append(row)
    return [Block(part) for part in parts]


def _width(columns: list[float]) -> float:
    return sum(columns) + _GAP * (len(columns) - 1)
