"""The frame that all of FedBench's line and scatter plots share."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from fedbench.core.digests import digest
from fedbench.core.files import atomic

MAX_PANELS_ACROSS = 3
COLOURS = 10
MARKERS = "os^DvPX<>p*hd"  # Shapes tell series apart in grey.

_COLUMN_INCHES, _PAGE_INCHES = 3.15, 6.45  # the widths of a two-column article
_MAX_PANELS_IN_A_COLUMN = 8  # More would leave no room on the page for a long legend and a caption.
_KEY_EMS, _LETTER_EMS = 3.3, 0.56  # the width of a legend's key, and of a letter

_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "grid.alpha": 0.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.markersize": 6,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.3,
}
_PAPER_STYLE: dict[Any, Any] = _STYLE | {
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.titlepad": 3,
    "axes.linewidth": 0.6,
    "grid.linewidth": 0.5,
    "lines.linewidth": 0.9,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.7,
    "legend.labelspacing": 0.3,
    "pdf.fonttype": 42,  # TrueType, because publishers refuse the default, Type 3.
}


def series(number: int) -> dict[str, Any]:
    """The colour and marker of a series. The marker is hollow, so that it hides no other."""
    return {"color": f"C{number % COLOURS}", "marker": MARKERS[number % len(MARKERS)], "markerfacecolor": "none"}


def label(name: str) -> str:
    """The leading space keeps matplotlib from hiding a name that starts with an underscore."""
    return f" {name}"


def is_for_paper(path: Path) -> bool:
    return path.suffix == ".pdf"


@contextmanager
def panels(title: str, count: int, path: Path, listed: int = 0) -> Iterator[list[Axes]]:
    """Yields `count` panels, then saves them above one legend. Each panel has room to list `listed` names.

    A PNG has the title on top. A PDF is for a paper: it has no title, and the width of a column.
    """
    with matplotlib.rc_context(_PAPER_STYLE if is_for_paper(path) else _STYLE):
        em = matplotlib.rcParams["font.size"] / 72
        across, width, height = (_on_paper if is_for_paper(path) else _on_screen)(count, listed > 0)
        height = (1.35 * listed + 6) * em if listed else height
        down = math.ceil(count / across)
        figure = Figure(figsize=(width, height * down + (0 if is_for_paper(path) else 0.8)), layout="constrained")
        axes = [figure.add_subplot(down, across, number + 1) for number in range(count)]
        yield axes

        letters_across, letters_up = (int(inches / em / _LETTER_EMS) for inches in (width / across, height))
        for panel in axes:
            for text, room in (
                (panel.title, letters_across - (26 if listed else 10 if is_for_paper(path) else 6)),
                (panel.xaxis.label, letters_across - 6),
                (panel.yaxis.label, letters_up - 6),
            ):
                lines = (textwrap.fill(line, room) for line in text.get_text().splitlines())
                text.set(text="\n".join(lines), parse_math=False)  # A dollar sign in a user's name is not a formula.
        _add_legend(figure, axes, em)
        with atomic(path) as file:
            if is_for_paper(path):
                figure.savefig(file, format="pdf", metadata=dict.fromkeys(("CreationDate", "Creator", "Producer")))
            else:
                figure.suptitle(title, parse_math=False, wrap=True)
                metadata = {"Software": None, "Comment": _content(title, axes)}
                figure.savefig(file, format="png", dpi=120, metadata=metadata)


def _on_screen(count: int, has_lists: bool) -> tuple[int, float, float]:
    """The number of panels across, the figure's width, and a panel's height."""
    across = min(count, 2 if count == 4 or has_lists else MAX_PANELS_ACROSS)
    return across, max(7, (6 if has_lists else 4) * across), 3.2


def _on_paper(count: int, has_lists: bool) -> tuple[int, float, float]:
    """The same for a column of an article. Only more panels than a column can hold take the width of the page."""
    if has_lists:
        return (1, _COLUMN_INCHES, 0) if count <= 2 else (2, _PAGE_INCHES, 0)
    if count > _MAX_PANELS_IN_A_COLUMN:
        return 4, _PAGE_INCHES, 1.3
    return (1, _COLUMN_INCHES, 2.1 if count == 1 else 1.6) if count <= 3 else (2, _COLUMN_INCHES, 1.3)


def _add_legend(figure: Figure, axes: list[Axes], em: float) -> None:
    """Adds one legend below the panels, and makes the figure taller by its height."""
    handles: dict[str, Artist] = {}
    for panel in axes:
        handles |= {name: handle for handle, name in zip(*panel.get_legend_handles_labels(), strict=True)}
    if not handles:
        return
    room = figure.get_figwidth() / em
    names = [textwrap.fill(name, int((room - _KEY_EMS) / _LETTER_EMS), subsequent_indent=" ") for name in handles]
    widths = np.array([_KEY_EMS + _LETTER_EMS * max(map(len, name.splitlines())) for name in names])
    counts = range(1, min(len(names), int(room / _KEY_EMS)) + 1)
    columns = max((count for count in counts if sum(map(max, np.array_split(widths, count))) <= room), default=1)
    legend = figure.legend(list(handles.values()), names, loc="outside lower center", ncols=columns, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    lines = math.ceil(sum(name.count("\n") + 1 for name in names) / columns)
    figure.set_figheight(figure.get_figheight() + (1.4 * lines + 1) * em)


def _content(title: str, axes: list[Axes]) -> str:
    """A digest of what is shown. Unlike the pixels, it does not vary with matplotlib's version or the fonts."""
    shown: list[object] = [title]
    for panel in axes:
        points = [line.get_xydata() for line in panel.lines]
        points += [each.get_offsets() for each in panel.collections if isinstance(each, PathCollection)]
        shown += [panel.get_title(), panel.get_legend_handles_labels()[1]]
        shown += [text.get_text() for text in panel.texts]
        shown += [f"{value:.6g}" for each in points for value in np.asarray(each, float).flat]
    return digest(shown, 16)
