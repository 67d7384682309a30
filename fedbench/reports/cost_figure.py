"""Draws a panel of scores against the bytes that were sent for them."""

import math
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from fedbench.reports import plotting
from fedbench.reports.entry import Summary
from fedbench.reports.grid import size

_MARGIN = 3  # the factor by which the axis of bytes extends beyond the points
_MARKER_WIDTH, _MARKER_HEIGHT = 0.05, 0.06  # as shares of the smallest panel
_MAX_NAME, _MAX_NAME_ON_PAPER = 48, 32  # letters
_BESIDE: dict[str, Any] = {"xytext": (1.5, 0), "textcoords": "offset fontsize"}  # clear of the last tick's label


@dataclass(frozen=True)
class Point:
    name: str
    number: int  # of its series
    score: Summary
    sent: float  # bytes, up and down


def is_crowded(points: list[Point]) -> bool:
    """Whether one point would touch another in a scatter plot, or they are too many to look up in a legend."""
    if len(points) < 2 or len(points) > plotting.COLOURS:
        return len(points) > 1
    reached = [point.score.mean + sign * (point.score.deviation or 0) for point in points for sign in (-1, 1)]
    low, high = _limits(points)

    def touch(one: Point, other: Point) -> bool:
        if abs(one.score.mean - other.score.mean) > _MARKER_HEIGHT * (max(reached) - min(reached)):
            return False
        if not (one.sent and other.sent):
            return one.sent == other.sent
        return abs(math.log(one.sent / other.sent)) <= _MARKER_WIDTH * math.log(high / low)

    return any(touch(*pair) for pair in combinations(points, 2))


def scatter(panel: Axes, points: list[Point], score_label: str) -> None:
    """A point that sends nothing cannot go on a log axis, so it is a dashed line."""
    for point in points:
        style, label = plotting.series(point.number), plotting.label(point.name)
        if point.sent:
            panel.errorbar(point.sent, point.score.mean, point.score.deviation, linestyle="", label=label, **style)
        else:
            panel.axhline(point.score.mean, linestyle="--", label=f"{label} sends nothing", **style)
    panel.set(xlabel="Bytes sent, up and down", ylabel=score_label, xscale="log", xlim=_limits(points))
    low, high = panel.get_xlim()
    ticks = LogLocator(subs=(1, 3) if high < 50 * low else (1,), numticks=4)
    panel.xaxis.set(major_locator=ticks, major_formatter=EngFormatter("B"))
    panel.xaxis.set_minor_formatter(NullFormatter())


def listing(panel: Axes, points: list[Point], score_label: str, is_for_paper: bool = False) -> None:
    """Gives each point a named line of its own, in bands of equal traffic from the least to the most."""
    by_traffic = sorted(points, key=lambda point: point.sent)
    ordered: list[Point] = []
    for band, (sent, alike) in enumerate(groupby(by_traffic, lambda point: size(point.sent))):
        first = len(ordered)
        ordered += sorted(alike, key=lambda point: -point.score.mean)
        if band % 2:
            panel.axhspan(first - 0.5, len(ordered) - 0.5, color="0.92", linewidth=0, zorder=0)
        middle = (first + len(ordered) - 1) / 2
        panel.annotate(sent, (1, middle), xycoords=panel.get_yaxis_transform(), va="center", **_BESIDE)
    for line, point in enumerate(ordered):
        panel.errorbar(point.score.mean, line, xerr=point.score.deviation, fmt="C0o")
    panel.annotate("Bytes\nsent", (1, -0.01), xycoords=panel.transAxes, va="top", style="italic", **_BESIDE)
    room = _MAX_NAME_ON_PAPER if is_for_paper else _MAX_NAME
    panel.set_yticks(range(len(ordered)), [_shortened(point.name, room) for point in ordered], parse_math=False)
    panel.set(xlabel=score_label, ylim=(len(ordered) - 0.5, -0.5))
    panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _shortened(name: str, room: int) -> str:
    """Keeps both ends, since rows often differ only in their last words."""
    return name if len(name) <= room else f"{name[: room // 2 - 1]}…{name[-room // 2 :]}"


def _limits(points: list[Point]) -> tuple[float, float]:
    sizes = [point.sent for point in points if point.sent] or [1]
    return min(sizes) / _MARGIN, max(sizes) * _MARGIN
