"""Shows a partition as a table and as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedbench.core.files import atomic
from fedbench.data.arrays import Indices
from fedbench.data.scenario import Scenario
from fedbench.reports.page import Grid

MAX_CLASS_COLUMNS = 12


def class_counts(scenario: Scenario) -> Indices:
    """The number of images of each class on each client, as (clients, classes)."""
    return np.stack([shard.class_counts(scenario.classes) for shard in scenario.shards])


def grid(scenario: Scenario, names: Sequence[str], caption: str) -> Grid:
    few_classes = scenario.classes <= MAX_CLASS_COLUMNS
    body = []
    for client, (shard, counts) in enumerate(zip(scenario.shards, class_counts(scenario), strict=True)):
        largest = [
            f"{names[label]}: {counts[label]}" for label in np.argsort(-counts, kind="stable")[:5] if counts[label]
        ]
        totals = [client, len(shard), shard.labeled, np.count_nonzero(counts)]
        body.append([str(value) for value in (*totals, *(counts if few_classes else [", ".join(largest)]))])
    classes = names if few_classes else ["Largest classes"]
    total = f"There are {scenario.label_count:,} labels in all."
    return Grid("Partition", caption, ["Client", "Images", "Labeled", "Classes", *classes], body, notes=(total,))


def draw(scenario: Scenario, title: str, path: Path) -> None:
    counts = class_counts(scenario)
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    if scenario.classes <= MAX_CLASS_COLUMNS:
        colours = colormaps["tab10" if scenario.classes <= 10 else "tab20"]
        for label, (own, before) in enumerate(zip(counts.T, (counts.cumsum(1) - counts).T, strict=True)):
            axes.barh(range(len(counts)), own, left=before, color=colours(label), label=str(label))
        axes.set(xlabel="Images", ylim=(len(counts) - 0.5, -0.5))
        figure.legend(title="Class number", loc="outside right center", frameon=False)
    else:
        figure.colorbar(axes.imshow(counts, aspect="auto", cmap="Blues", interpolation="nearest"), label="Images")
        axes.set_xlabel("Class")
    axes.set_ylabel("Client")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title(title, parse_math=False, fontsize="medium")
    with atomic(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)
