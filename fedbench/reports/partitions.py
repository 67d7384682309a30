"""Shows where a scenario's images and labels lie, as tables and as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedbench.core.files import atomic
from fedbench.data.arrays import Indices
from fedbench.data.scenario import Scenario
from fedbench.reports.grid import Grid

MAX_CLASS_COLUMNS = 12


def class_counts(scenario: Scenario) -> Indices:
    """The number of images of each class on each client, as (clients, classes)."""
    return np.stack([shard.class_counts(scenario.classes) for shard in scenario.shards])


def label_counts(scenario: Scenario) -> Indices:
    """The number of given labels of each class on each client, or in one row for the server if it has them."""
    given = [scenario.server_labeled.labels] if scenario.server_labeled else [shard.given for shard in scenario.shards]
    return np.stack([np.bincount(labels, minlength=scenario.classes) for labels in given])


def grids(scenario: Scenario, names: Sequence[str], caption: str) -> list[Grid]:
    """The images of each class, and then the labels, unless every image has its own."""
    few_classes = scenario.classes <= MAX_CLASS_COLUMNS

    def line(totals: Sequence[object], counts: Indices) -> list[str]:
        largest = [f"{names[each]}: {counts[each]}" for each in np.argsort(-counts, kind="stable")[:5] if counts[each]]
        return [
            str(value)
            for value in (*totals, np.count_nonzero(counts), *(counts if few_classes else [", ".join(largest)]))
        ]

    classes = ["Classes", *(names if few_classes else ["Largest classes"])]
    images, labels = class_counts(scenario), label_counts(scenario)
    body = [line((client, len(shard), shard.labeled), images[client]) for client, shard in enumerate(scenario.shards)]
    total = f"There are {scenario.label_count:,} labels in all."
    found = [Grid("Partition", caption, ["Client", "Images", "Labeled", *classes], body, notes=(total,))]
    if not np.array_equal(images, labels):
        holders = ["Server"] if scenario.server_labeled else range(len(labels))
        body = [line((holder, own.sum()), own) for holder, own in zip(holders, labels, strict=True) if own.any()]
        found.append(
            Grid("Labels", "By their given class, on those who hold any.", ["Holder", "Labels", *classes], body)
        )
    return found


def draw(scenario: Scenario, title: str, path: Path) -> None:
    panels = {"Images": class_counts(scenario), "Labels": label_counts(scenario)}
    if np.array_equal(panels["Images"], panels["Labels"]):
        del panels["Labels"]
    figure = Figure(figsize=(4 + 4 * len(panels), 4.5), layout="constrained")
    for axes, (name, counts) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        _panel(axes, counts, name)
    if scenario.server_labeled:
        axes.set(ylabel="Server", yticks=[])
    if scenario.classes <= MAX_CLASS_COLUMNS:
        figure.legend(
            *axes.get_legend_handles_labels(), title="Class number", loc="outside right center", frameon=False
        )
    figure.suptitle(title, parse_math=False, fontsize="medium")
    with atomic(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)


def _panel(axes: Axes, counts: Indices, name: str) -> None:
    if (classes := counts.shape[1]) <= MAX_CLASS_COLUMNS:
        colours = colormaps["tab10" if classes <= 10 else "tab20"]
        for label, (own, before) in enumerate(zip(counts.T, (counts.cumsum(1) - counts).T, strict=True)):
            axes.barh(range(len(counts)), own, left=before, color=colours(label), label=str(label))
        axes.set(xlabel=name, ylim=(len(counts) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        axes.figure.colorbar(axes.imshow(counts, aspect="auto", cmap="Blues", interpolation="nearest"), label=name)
        axes.set_xlabel("Class")
    axes.set_ylabel("Client")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
