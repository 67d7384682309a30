"""Draws a suite's figures: learning curves, final metrics against a swept key or the traffic, and t-SNE maps."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from fedbench.config.figures import COST, ROUND, TSNE, FigureSpec
from fedbench.reports import plotting
from fedbench.reports.table import Entry, Summary, Table

_LABELS = {
    "accuracy": "Accuracy (%)",
    "local_accuracy": "Local accuracy (%)",
    "pseudo_labeled": "Pseudo-labeled (%)",
    "pseudo_label_precision": "Precision of pseudo-labels (%)",
    "knn_accuracy": "kNN accuracy (%)",
    "embedding_spread": "Spread of the embeddings",
    "reconstruction_error": "Reconstruction error (MSE)",
    "effective_sample_size": "Effective samples in a batch",
}
_SAMPLED_SCORE = "Curves may be scored on a sample, so their last points can differ from the table."
_SAMPLED_PROBE = "A curve's probe may be fitted on a sample, and score less than the table's."
_MARKERS, _COLOURS = "osD^vPX", 10
_LOG_SPAN = 100  # A sweep over more than this factor gets a log axis.


@dataclass
class _Line:
    points: dict[float, list[float]] = field(default_factory=lambda: defaultdict(list))  # x -> a value for each seed
    is_flat: bool = False  # The row lacks the swept key, has its own value, or has no rounds.


def draw(spec: FigureSpec, table: Table, path: Path) -> bool:
    """Draws a figure to `path`. Returns False if none of its cells has finished."""
    entries = {
        (row, column): entry
        for (row, column), entry in table.entries.items()
        if row in spec.rows and column in spec.columns
    }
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
            if spec.x == ROUND:
                title, name = (row, column) if spec.panels == "rows" else (column, row)
                line = panels[metric, title][name]
                _add_curve(line, entry, metric, last_round)
            else:
                layer = table.plan.suite.columns[column]
                title = ", ".join(
                    f"{key}={given.text or given.shown()}" for key, given in layer.items() if key != spec.x
                )
                line = panels[metric, title][row]
                x = layer[spec.x].value
                line.is_flat |= entry.cell.inputs.get(spec.x) != x
                line.points[x] = [value for value in entry.values(metric).values() if isinstance(value, int | float)]
            shown[title].append(entry)

    names = _in_colour_order(list(dict.fromkeys(name for lines in panels.values() for name in lines)), table)
    heading = _heading(spec, table)
    if spec.x == ROUND and {"accuracy", "local_accuracy"} & set(spec.y):
        is_probed = any(entry.cell.probe for entry in entries.values())
        heading += f"\n{_SAMPLED_PROBE if is_probed else _SAMPLED_SCORE}"
    with plotting.panels(heading, len(panels), path) as axes:
        first: dict[tuple[str, ...], Axes] = {}
        for ((metric, title), lines), panel in zip(panels.items(), axes, strict=True):
            datasets = sorted({entry.cell.data.fingerprint for entry in shown[title]})
            if (alike := first.setdefault((metric, *datasets), panel)) is not panel:
                panel.sharey(alike)  # Panels of the same data share a scale.
            panel.set_title(_title(title, shown[title]))
            panel.set(xlabel="Round" if spec.x == ROUND else spec.x, ylabel=_LABELS.get(metric, metric))
            _plot(panel, lines, names, spec.x == ROUND)
    return True


def _heading(spec: FigureSpec, table: Table) -> str:
    seeds = len(next(iter(table.entries.values())).cells)
    spread = f"mean ± sd of {seeds} seeds" if seeds > 1 else "one seed"
    return f"{spec.title}\n{table.plan.selection.scale} scale, {spread}"


def _in_colour_order(names: list[str], table: Table) -> list[str]:
    """The names in the order that assigns colours.

    A row keeps its colour in every figure of a page, if there are enough colours.
    """
    return table.rows if len(table.rows) <= _COLOURS and set(names) <= set(table.rows) else names


def _draw_costs(spec: FigureSpec, entries: dict[tuple[str, str], Entry], table: Table, path: Path) -> bool:
    """Plots each entry's score against its traffic.

    An entry that sends nothing cannot go on a log axis, so it is a dashed line.
    """
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*entries, strict=True))
    order = _in_colour_order(rows, table)
    with plotting.panels(_heading(spec, table), len(spec.y) * len(columns), path) as axes:
        for (metric, column), panel in zip(product(spec.y, columns), axes, strict=True):
            panel.set_title(_title(column, [entries[row, column] for row in rows]))
            panel.set(xlabel="Bytes sent, up and down", ylabel=_LABELS.get(metric, metric))
            sizes = []
            for row in rows:
                number = order.index(row)
                entry, colour = entries[row, column], f"C{number % _COLOURS}"
                score, up, down = (entry.summary(name) for name in (metric, "bytes_up", "bytes_down"))
                if not (score and up and down):
                    continue
                label = _label(row)
                if sent := up.mean + down.mean:
                    marker = _MARKERS[number % len(_MARKERS)]
                    panel.errorbar(sent, score.mean, score.deviation, fmt=colour + marker, alpha=0.8, label=label)
                    sizes.append(sent)
                else:
                    panel.axhline(score.mean, color=colour, linestyle="--", label=f"{label} (sends nothing)")
            panel.set(xscale="log", xlim=(min(sizes, default=1) / 3, max(sizes, default=1) * 3))
            panel.xaxis.set(major_locator=LogLocator(subs=(1, 3), numticks=6), major_formatter=EngFormatter("B"))
            panel.xaxis.set_minor_formatter(NullFormatter())
    return True


def _title(name: str, entries: list[Entry]) -> str:
    if any(entry.count("diverged") for entry in entries):
        return f"{name} (without diverged seeds)"
    return f"{name} (seeds missing)" if any(len(entry.done) < len(entry.cells) for entry in entries) else name


def _label(name: str) -> str:
    """The leading space keeps matplotlib from hiding a name that starts with an underscore."""
    return f" {name}"


def _draw_maps(spec: FigureSpec, entries: dict[tuple[str, str], Entry], table: Table, path: Path) -> bool:
    """A panel for each entry that has an embedding, from its first finished seed."""
    maps = {}
    for (row, column), entry in entries.items():
        for seed, record in list(entry.done.items())[:1]:
            if embedding := table.store.folder(record.cell["id"]).embedding():
                maps[f"{row}, {column}\n{embedding['of']}, seed {seed}"] = embedding
    if not maps:
        return False
    heading = f"{spec.title}\n{table.plan.selection.scale} scale, t-SNE of unseen images, coloured by class"
    with plotting.panels(heading, len(maps), path) as axes:
        for (title, embedding), panel in zip(maps.items(), axes, strict=True):
            colours = "tab10" if max(embedding["labels"]) < 10 else "turbo"
            limits = (-0.5, max(9, *embedding["labels"]) + 0.5)
            x, y = zip(*embedding["points"], strict=True)
            panel.scatter(x, y, s=6, c=embedding["labels"], cmap=colours, clim=limits, linewidths=0)
            panel.set_title(title)
            panel.set_axis_off()
    return True


def _add_curve(line: _Line, entry: Entry, metric: str, last_round: int) -> None:
    line.is_flat = entry.cell.is_probe_row
    for record in entry.done.values():
        # A training metric of the same name must not fill the rounds between evaluations.
        name = f"curve_{metric}" if any(f"curve_{metric}" in metrics for metrics in record.rounds) else metric
        for metrics in record.rounds:
            if (value := metrics.get(name)) is not None:
                for x in {1, last_round} if line.is_flat else {metrics["round"]}:
                    line.points[x].append(value)


def _plot(axes: Axes, lines: dict[str, _Line], names: list[str], is_curve: bool) -> None:
    everywhere = []
    for name, line in lines.items():
        summaries = {x: Summary(values) for x, values in sorted(line.points.items()) if values}
        if not summaries:
            continue
        x, number = list(summaries), names.index(name)
        means, reach = [each.mean for each in summaries.values()], [each.deviation or 0 for each in summaries.values()]
        marker = "" if line.is_flat or len(x) > 20 else _MARKERS[number % len(_MARKERS)]
        colour, style = f"C{number % _COLOURS}", "--" if line.is_flat else "-"
        axes.plot(x, means, colour, linestyle=style, marker=marker, ms=4, label=_label(name))
        low, high = ([mean + sign * sd for mean, sd in zip(means, reach, strict=True)] for sign in (-1, 1))
        axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
        everywhere += x
    if not everywhere:
        axes.text(0.5, 0.5, "No finished cell has this metric.", ha="center", transform=axes.transAxes)
    elif is_curve:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    elif 0 < _LOG_SPAN * min(everywhere) <= max(everywhere):
        axes.set_xscale("log")
