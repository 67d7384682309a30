"""Finds the records that older code stored for a cell, and translates their inputs to the current option names."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from fedbench.cell import Cell
from fedbench.store import FINISHED, Record, Store


def migrated(inputs: dict[str, Any]) -> dict[str, Any]:
    """A record's inputs under the current names. An option added since gets the value that gives the old behaviour.

    An option needs a line here only if its default differs from the old behaviour.
    """
    inputs = dict(inputs)
    if {"share_weights", "reconstruction_weight"} <= inputs.keys():  # Pure-FSSL, or a method derived from it
        inputs.setdefault("cross_entropy", "masked")
        if "unit_latents" in inputs:
            inputs["distance"] = "unit" if inputs.pop("unit_latents") else "raw"
    return inputs


class OlderRecords:
    """Finds the records of older code.

    They are matched by their inputs, because a key leaves out the defaults, and defaults can change.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._ids: dict[tuple[str, str | None], dict[str, list[str]]] = {}  # by method and probe, then by key

    def of(self, cell: Cell) -> list[Record]:
        """The finished records of this experiment, from every version of the code."""
        return [record for record, differences in self._candidates(cell) if not differences]

    def old_defaults(self, cell: Cell) -> dict[str, Any]:
        """The options whose defaults have changed since older code ran this entry, with their old values."""
        return next((differences for _, differences in self._candidates(cell) if differences), {})

    def _candidates(self, cell: Cell) -> Iterator[tuple[Record, dict[str, Any]]]:
        for cell_id in self._by_key(cell).get(cell.key, ()):
            if (record := self._store.folder(cell_id).record()) and record.status in FINISHED:
                inputs = migrated(record.cell["inputs"])
                yield record, {name: value for name, value in inputs.items() if cell.inputs.get(name, value) != value}

    def _by_key(self, cell: Cell) -> dict[str, list[str]]:
        group = cell.method, cell.probe
        if group not in self._ids:
            self._ids[group] = defaultdict(list)
            for cell_id, inputs in self._inputs.items():
                if inputs["method"] == cell.inputs["method"]:
                    # The stored key still serves where an option has since been removed.
                    for key in {cell.key_of(migrated(inputs)), cell_id.partition("-")[0]}:
                        self._ids[group][key].append(cell_id)
        return self._ids[group]

    @cached_property
    def _inputs(self) -> dict[str, dict[str, Any]]:
        return self._store.inputs()
