"""Draws a suite's figures: curves over the rounds, final figures against a swept key, or t-SNE maps."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fedbench.config.figures import ROUND, TSNE, FigureSpec
from fedbench.results import plotting
from fedbench.results.table import Entry, Summary, Table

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
_MARKERS = "osD^vPX"
_LOG_SPAN = 100  # A sweep over more than this factor gets a log axis.


@dataclass
class _Line:
    points: dict[float, list[float]] = field(default_factory=lambda: defaultdict(list))  # x -> a value for each seed
    is_flat: bool = False  # The row lacks the swept key, has its own value, or has no rounds.
    is_partial: bool = False


def draw(spec: FigureSpec, table: Table, path: Path) -> bool:
    """False if the table holds no finished cell of the figure."""
    entries = {
        (row, column): entry
        for (row, column), entry in table.entries.items()
        if row in spec.rows and column in spec.columns
    }
    if not any(entry.done for entry in entries.values()):
        return False
    if spec.kind == TSNE:
        return _draw_maps(spec, entries, table, path)

    panels: dict[tuple[str, str], dict[str, _Line]] = defaultdict(lambda: defaultdict(_Line))
    last_round = max(entry.cell.settings.rounds for entry in entries.values())
    for metric in spec.y:
        for (row, column), entry in entries.items():
            if spec.x == ROUND:
                title, name = (row, column) if spec.panels == "rows" else (column, row)
                line = panels[metric, title][name]
                _add_curve(line, entry, metric, last_round)
            else:
                layer = table.plan.suite.columns[column]
                others = ", ".join(
                    f"{key}={given.text or given.shown()}" for key, given in layer.items() if key != spec.x
                )
                line = panels[metric, others][row]
                x = layer[spec.x].value
                line.is_flat |= entry.cell.inputs.get(spec.x) != x
                line.points[x] = [value for value in entry.values(metric).values() if isinstance(value, int | float)]
            line.is_partial |= len(entry.done) < len(entry.cells)

    seeds = len(next(iter(entries.values())).cells)
    spread = f"mean ± sd of {seeds} seeds" if seeds > 1 else "one seed"
    names = list(dict.fromkeys(name for lines in panels.values() for name in lines))
    with plotting.panels(f"{spec.title}\n{table.plan.selection.scale} scale, {spread}", len(panels), path) as axes:
        first: dict[str, Axes] = {}
        for ((metric, title), lines), panel in zip(panels.items(), axes, strict=True):
            if first.setdefault(metric, panel) is not panel:
                panel.sharey(first[metric])
            panel.set(title=title, xlabel="Round" if spec.x == ROUND else spec.x, ylabel=_LABELS.get(metric, metric))
            _plot(panel, lines, names, spec.x == ROUND)
    return True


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
        # The leading space keeps matplotlib from hiding a name that starts with an underscore.
        label = f" {name}{' (seeds missing)' * line.is_partial}"
        axes.plot(
            x, means, f"C{number % 10}", linestyle="--" if line.is_flat else "-", marker=marker, ms=4, label=label
        )
        low, high = ([mean + sign * sd for mean, sd in zip(means, reach, strict=True)] for sign in (-1, 1))
        axes.fill_between(x, low, high, color=f"C{number % 10}", alpha=0.18, linewidth=0)
        everywhere += x
    if not everywhere:
        axes.text(0.5, 0.5, "No finished cell has this metric.", ha="center", transform=axes.transAxes)
    elif is_curve:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    elif 0 < _LOG_SPAN * min(everywhere) <= max(everywhere):
        axes.set_xscale("log")
