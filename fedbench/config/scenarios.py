"""Builds scenarios before any training, so that a setting which the data cannot satisfy is refused at its line."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from fedbench.cell import Cell
from fedbench.core.errors import Impossible, InputError
from fedbench.data.arrays import Dataset
from fedbench.data.scenario import Scenario, partition_inputs
from fedbench.data.sizes import needs_the_data
from fedbench.plugins import registry
from fedbench.runner.run import load_scenario


def build(cell: Cell, dataset: Dataset) -> Scenario:
    """The cell's scenario, without any public dataset."""
    try:
        return load_scenario(replace(cell, public_data=None), lambda _: dataset)
    except Impossible as error:
        raise InputError(f"{cell.origins.get(error.key, cell.origins['method'])}: {error}") from error


def verify(cells: Iterable[Cell], load: Callable[[Cell], Dataset]) -> None:
    """Raises InputError for a scenario that is impossible, or in which its method cannot run."""
    counts: dict[object, list[int]] = {}  # of each client's labels, for each scenario
    for cell in cells:
        settings, method = cell.settings, registry.method(cell.method)
        may_lack_labels = method.needs_labels_on_every_client and cell.data.unlabeled
        if not (needs_the_data(settings, cell.data) or method.needs_unlabeled_clients or may_lack_labels):
            continue
        budget = (settings.labeled, settings.labels_per_class, settings.labeled_clients)
        key = (*partition_inputs(settings).values(), *budget, cell.seed, cell.data.fingerprint)
        if key not in counts:
            counts[key] = [shard.labeled for shard in build(cell, load(cell)).shards]
        cause, unlabeled = None, counts[key].count(0)
        if method.needs_unlabeled_clients and not unlabeled:
            cause = "it is for some labeled clients among unlabeled ones, and all have labels. Give `labeled_clients`"
        if method.needs_labels_on_every_client and unlabeled:
            cause = f"its clients train on labels alone, and {unlabeled:,} of {settings.clients:,} have none"
        if cause:
            raise InputError(f"{cell.origins['method']}: {cell.inputs['method']} cannot run: {cause}.")
