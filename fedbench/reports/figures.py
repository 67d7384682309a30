"""Draws a suite's figures: learning curves, final metrics against a swept key or the traffic, and t-SNE maps."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fedbench.config.figures import COST, ROUND, TSNE, FigureSpec
from fedbench.config.scores import SCORES
from fedbench.config.suite import UNNAMED_COLUMN
from fedbench.reports import cost_figure, plotting
from fedbench.reports.entry import Entry, Summary, curve
from fedbench.reports.grid import row_name
from fedbench.reports.table import Table

_PERCENTAGES = {name: score.title for name, score in SCORES.items()} | {
    "pseudo_labeled": "Pseudo-labeled",
    "pseudo_label_precision": "Precision of pseudo-labels",
    "knn_accuracy": "kNN accuracy",
}
_LABELS = {name: f"{title} (%)" for name, title in _PERCENTAGES.items()} | {
    "embedding_spread": "Spread of the embeddings",
    "reconstruction_error": "Reconstruction error (MSE)",
    "effective_sample_size": "Effective samples in a batch",
}
_SAMPLED_SCORE = "The last point is the table's figure. Earlier ones may be scored on a sample."
_SAMPLED_PROBE = "The last point is the table's figure. Before the dotted step, a probe may be fitted on a sample."
_MARKS_ON_A_CURVE = 6
_LOG_SPAN = 100  # A sweep over more than this factor gets a log axis.


@dataclass
class _Line:
    points: dict[float, list[float]] = field(default_factory=lambda: defaultdict(list))  # x -> a value for each seed
    is_flat: bool = False  # The row lacks the swept key, has its own value, or has no rounds.
    ends_apart: bool = False  # Its last point comes from a probe with more labels, so the last rise is not learning.


def draw(spec: FigureSpec, table: Table, path: Path) -> bool:
    """Draws a figure to `path`, a PNG or a PDF. Returns False if none of its cells has finished."""
    entries = _entries(spec, table)
    if not any(entry.done for entry in entries.values()):
        return False
    if spec.kind == TSNE:
        return _draw_maps(spec, entries, table, path)
    if spec.kind == COST:
        return _draw_costs(spec, entries, table, path)

    panels: dict[tuple[str, str], dict[str, _Line]] = defaultdict(lambda: defaultdict(_Line))
    shown: dict[str, list[Entry]] = defaultdict(list)  # by a panel's title
    last_round = max(entry.cell.settings.rounds for entry in entries.values())
    for metric in spec.y:
        for (row, column), entry in entries.items():
            marked = row_name(table, row)
            if spec.x == ROUND:
                title, name = (marked, column) if spec.panels == "rows" else (column, marked)
                line = panels[metric, title][name]
                _add_curve(line, entry, metric, last_round)
            else:
                layer = table.plan.suite.columns[column]
                title = ", ".join(
                    f"{key}={given.text or given.shown()}" for key, given in layer.items() if key != spec.x
                )
                line = panels[metric, title][marked]
                x = layer[spec.x].value
                line.is_flat |= entry.cell.inputs.get(spec.x) != x
                line.points[x] = [value for value in entry.values(metric).values() if isinstance(value, int | float)]
            shown[title].append(entry)

    names = _in_colour_order(list(dict.fromkeys(name for lines in panels.values() for name in lines)), table)
    with plotting.panels(_heading(spec, table), len(panels), path) as axes:
        first: dict[tuple[str, ...], Axes] = {}
        for ((metric, title), lines), panel in zip(panels.items(), axes, strict=True):
            datasets = sorted({entry.cell.data.fingerprint for entry in shown[title]})
            if (alike := first.setdefault((metric, *datasets), panel)) is not panel:
                panel.sharey(alike)  # Panels of the same data share a scale.
            panel.set_title(_title(title, shown[title]))
            panel.set(xlabel="Round" if spec.x == ROUND else spec.x, ylabel=_LABELS.get(metric, metric))
            _plot(panel, lines, names, spec.x == ROUND, metric in _PERCENTAGES)
    return True


def caption(spec: FigureSpec, table: Table) -> list[str]:
    """The sentences that a reader of the figure needs beside its title."""
    scale = f"{table.plan.selection.scale.capitalize()} scale"
    if spec.kind == TSNE:
        return [f"{scale}, t-SNE of unseen images, marked by class."]
    sentences = [f"{scale}, {f'mean ± sd of {table.seeds} seeds' if table.seeds > 1 else 'one seed'}."]
    if spec.kind != COST and spec.x == ROUND and SCORES.keys() & spec.y:
        is_probed = any(entry.cell.probe for entry in _entries(spec, table).values())
        sentences.append(_SAMPLED_PROBE if is_probed else _SAMPLED_SCORE)
    return sentences


def _heading(spec: FigureSpec, table: Table) -> str:
    return "\n".join([spec.title, *caption(spec, table)])


def _entries(spec: FigureSpec, table: Table) -> dict[tuple[str, str], Entry]:
    return {at: entry for at, entry in table.entries.items() if at[0] in spec.rows and at[1] in spec.columns}


def _in_colour_order(names: list[str], table: Table) -> list[str]:
    """The names in the order that assigns colours.

    A row keeps its colour in every figure of a page, if there are enough colours.
    """
    rows = [row_name(table, row) for row in table.rows]
    return rows if len(rows) <= plotting.COLOURS and set(names) <= set(rows) else names


def _draw_costs(spec: FigureSpec, entries: dict[tuple[str, str], Entry], table: Table, path: Path) -> bool:
    """Plots each entry's score against its traffic: as a scatter plot, or as a list if its points would touch."""
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*entries, strict=True))
    names = {row: row_name(table, row) for row in rows}
    order = _in_colour_order(list(names.values()), table)
    points: dict[tuple[str, str], list[cost_figure.Point]] = {place: [] for place in product(spec.y, columns)}
    for metric, column, row in product(spec.y, columns, rows):
        score, up, down = (entries[row, column].summary(name) for name in (metric, "bytes_up", "bytes_down"))
        if score and up and down:
            point = cost_figure.Point(names[row], order.index(names[row]), score, up.mean + down.mean)
            points[metric, column].append(point)
    listed = max(map(len, points.values())) if any(map(cost_figure.is_crowded, points.values())) else 0
    with plotting.panels(_heading(spec, table), len(points), path, listed) as axes:
        for ((metric, column), own), panel in zip(points.items(), axes, strict=True):
            panel.set_title(_title(column, [entries[row, column] for row in rows]))
            if listed and own:
                cost_figure.listing(panel, own, _LABELS.get(metric, metric), plotting.is_for_paper(path))
            else:
                cost_figure.scatter(panel, own, _LABELS.get(metric, metric))
    return True


def _title(name: str, entries: list[Entry]) -> str:
    name = "" if name == UNNAMED_COLUMN else name
    if any(entry.count("diverged") for entry in entries):
        return f"{name} (without diverged seeds)".lstrip()
    is_partial = any(len(entry.done) < len(entry.cells) for entry in entries)
    return f"{name} (seeds missing)".lstrip() if is_partial else name


def _draw_maps(spec: FigureSpec, entries: dict[tuple[str, str], Entry], table: Table, path: Path) -> bool:
    """A panel for each entry that has an embedding, from its first finished seed."""
    maps = {}
    for (row, column), entry in entries.items():
        for seed, record in list(entry.done.items())[:1]:
            if embedding := table.store.folder(record.cell["id"]).embedding():
                place = row if column == UNNAMED_COLUMN else f"{row}, {column}"
                maps[f"{place}\n{embedding['of']}, seed {seed}"] = embedding, entry.cell.data.names
    if not maps:
        return False
    with plotting.panels(_heading(spec, table), len(maps), path) as axes:
        for (title, (embedding, names)), panel in zip(maps.items(), axes, strict=True):
            points, labels = np.array(embedding["points"]), np.array(embedding["labels"])
            classes = labels.max() + 1
            are_few = classes <= plotting.COLOURS
            for label in np.unique(labels):
                panel.scatter(
                    points[labels == label, 0],
                    points[labels == label, 1],
                    s=rcParams["lines.markersize"] ** 2 / 3,
                    color=f"C{label}" if are_few else colormaps["turbo"](label / classes),
                    marker=plotting.series(label)["marker"],
                    linewidths=0,
                    label=plotting.label(names[label]) if are_few else None,
                )
            panel.set_title(title)
            panel.set_axis_off()
    return True


def _add_curve(line: _Line, entry: Entry, metric: str, last_round: int) -> None:
    line.is_flat = entry.cell.is_probe_row
    line.ends_apart = entry.cell.probe is not None and metric in SCORES
    for record in entry.done.values():
        # A training metric of the same name must not fill the rounds between evaluations.
        name = f"curve_{metric}" if any(f"curve_{metric}" in metrics for metrics in record.rounds) else metric
        points = {metrics["round"]: metrics[name] for metrics in curve(record) if metrics.get(name) is not None}
        if line.is_flat and points:
            # Until the last step it is scored as the other rows' curves are, or they would seem to lie below it.
            every = entry.cell.settings.eval_every
            before_last = max(1, (last_round - 1) // every * every) if line.ends_apart else 1
            sampled, final = (rounds[-1].get(name) for rounds in (record.rounds, curve(record)))
            points = {x: y for x, y in ((1, sampled), (before_last, sampled), (last_round, final)) if y is not None}
        for x, value in points.items():
            line.points[x].append(value)


def _plot(axes: Axes, lines: dict[str, _Line], names: list[str], is_curve: bool, is_percentage: bool) -> None:
    limits = (0, 100) if is_percentage else (-math.inf, math.inf)
    everywhere = []
    for name, line in lines.items():
        summaries = {x: Summary(values) for x, values in sorted(line.points.items()) if values}
        if not summaries:
            continue
        x, number = list(summaries), names.index(name)
        means, reach = [each.mean for each in summaries.values()], [each.deviation or 0 for each in summaries.values()]
        style = plotting.series(number)
        style["linestyle"] = "--" if line.is_flat else "-" if number < len(plotting.MARKERS) else "-."
        if is_curve and (step := math.ceil(len(x) / _MARKS_ON_A_CURVE)) > 1:
            style["markevery"] = (number % step, step)  # Staggered, so that curves that coincide keep their markers.
        solid = slice(-1 if line.ends_apart and len(x) > 1 else None)
        axes.plot(x[solid], means[solid], label=plotting.label(name), **style)
        if solid.stop:
            axes.plot(x[-2:], means[-2:], linestyle=":", markevery=[1], **plotting.series(number))
        low, high = np.clip([np.subtract(means, reach), np.add(means, reach)], *limits)
        axes.fill_between(x, low, high, color=style["color"], alpha=0.12, linewidth=0)
        everywhere += x
    if not everywhere:
        axes.text(0.5, 0.5, "No finished cell\nhas this metric.", ha="center", transform=axes.transAxes)
    elif not is_curve and 0 < _LOG_SPAN * min(everywhere) <= max(everywhere):
        axes.set_xscale("log")
    elif all(isinstance(x, int) for x in everywhere):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
