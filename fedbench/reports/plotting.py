"""The frame that all of FedBench's line and scatter plots share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from fedbench.core.digests import digest
from fedbench.core.files import atomic

MAX_PANELS_ACROSS = 3
_KEY_INCHES, _LETTER_INCHES = 0.7, 0.075  # the width of a legend's entry


@contextmanager
def panels(title: str, count: int, path: Path) -> Iterator[list[Axes]]:
    """Yields `count` panels, then saves them as a PNG under one title and above one legend."""
    across = 2 if count == 4 else min(count, MAX_PANELS_ACROSS)
    down = math.ceil(count / across)
    figure = Figure(figsize=(max(7, 4 * across), 3.2 * down + 1), layout="constrained")
    with matplotlib.rc_context(
        {"axes.grid": True, "grid.alpha": 0.3, "axes.spines.top": False, "axes.spines.right": False}
    ):
        axes = [figure.add_subplot(down, across, number + 1) for number in range(count)]
    yield axes

    handles: dict[str, Artist] = {}
    for panel in axes:
        handles |= {label: handle for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)}
        for text in (panel.title, panel.xaxis.label, panel.yaxis.label):
            text.set_parse_math(False)  # A dollar sign in a user's name is not a formula.
    if handles:
        fitting = int(figure.get_figwidth() / (_KEY_INCHES + _LETTER_INCHES * max(map(len, handles))))
        columns = max(1, min(across + 1, fitting))
        legend = figure.legend(
            list(handles.values()), list(handles), loc="outside lower center", ncols=columns, frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    figure.suptitle(title, parse_math=False, wrap=True)
    with atomic(path) as file:
        figure.savefig(file, format="png", dpi=120, metadata={"Software": None, "Comment": _content(title, axes)})


def _content(title: str, axes: list[Axes]) -> str:
    """A digest of what is shown. Unlike the pixels, it does not vary with matplotlib's version or the fonts."""
    shown: list[object] = [title]
    for panel in axes:
        points = [line.get_xydata() for line in panel.lines]
        points += [each.get_offsets() for each in panel.collections if isinstance(each, PathCollection)]
        shown += [panel.get_title(), panel.get_legend_handles_labels()[1]]
        shown += [f"{value:.6g}" for each in points for value in np.asarray(each, float).flat]
    return digest(shown, 16)
