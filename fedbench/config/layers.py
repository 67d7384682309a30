"""Checks layers of settings, and merges them into a cell."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from fedbench.cell import Cell
from fedbench.config.document import Given
from fedbench.config.encoders import with_encoder
from fedbench.config.networks import check_model, with_saved_weights
from fedbench.config.suite import Layer, Row
from fedbench.config.values import checked, keys_of, probe_keys
from fedbench.core.errors import unknown
from fedbench.core.options import Declaration, declarations
from fedbench.core.settings import PARTITIONS, TRAINING_KEYS, Settings
from fedbench.data.sizes import impossibility
from fedbench.data.source import Description
from fedbench.method.base import Method
from fedbench.method.probe import Probe
from fedbench.models import BACKBONES
from fedbench.plugins import catalog, loader, registry

_MISPLACED = {
    "method": "`method` belongs in a row of the file",
    "role": "`role` belongs in a row of the file",
    "seeds": "`seeds` belongs at the top of the file or in a scale",
    "seed": "give `seeds: [0, 1]` at the top of the file or in a scale",
}


def check(layer: Layer, methods: Iterable[str], folder: Path) -> None:
    """Raises InputError for a key that none of the methods has, or a value that one of them does not accept."""
    tables = {method: keys_of(method) for method in methods}
    for key, given in layer.items():
        declared = [table[key] for table in tables.values() if key in table]
        if not declared:
            raise given.error(_why_unknown(key, tables))
        if key == "init" and row_named(given) is not None:
            continue
        # An option takes precedence over a later setting of its name.
        for declaration in [each for each in declared if each is not declarations(Settings).get(key)] or declared:
            checked(key, given, declaration)
        if key == "partition":
            _partition(given, folder)
        if key == "model":
            _model(given, folder)
        if key == "probe" and given.value.lower() not in registry.probes():
            raise given.error(unknown("probe", given.value, registry.probes()))


def row_named(init: Given) -> str | None:
    """The NAME of `init: {row: NAME}`."""
    if not isinstance(init.value, dict):
        return None
    if "row" not in (entries := init.mapping("init", ("row",))):
        raise init.error("to start from another row, write `init: {row: NAME}`")
    return entries["row"].string("a row's name")


def merge(stack: Iterable[Layer], method: str) -> Layer:
    """Later layers override earlier ones. `labeled` and `labels_per_class` both give the budget, so they compete."""
    result: Layer = {}
    for layer in stack:
        if "labeled" in layer and keys_of(method)["labels_per_class"] is declarations(Settings)["labels_per_class"]:
            if (both := layer.get("labels_per_class")) and both.value is not None:
                raise both.error("`labeled` and `labels_per_class` both set the number of labels, so give only one")
            result.pop("labels_per_class", None)
        result |= layer
    return result


def _why_unknown(key: str, tables: dict[str, dict[str, Declaration]]) -> str:
    if key in _MISPLACED:
        return _MISPLACED[key]
    if owners := [method for method in registry.methods() if key in keys_of(method)]:
        return f"'{key}' is an option of {', '.join(owners)}, not of {', '.join(map(loader.public_name, tables))}"
    if key.isdigit():
        return f"'{key}' is not a key. If it is part of a number, write a decimal point and no commas."
    return unknown("key", key, [*(name for table in tables.values() for name in table), "role", "seeds"])


def to_cell(name: str, row: Row, merged: Layer, folder: Path, seed: int) -> Cell:
    """The cell that a row's merged layers describe. Paths in the suite are relative to `folder`."""
    method = registry.method(row.method)
    declared = keys_of(row.method)
    values = {key: checked(key, given, declared[key]) for key, given in merged.items() if key in declared}
    if "dataset" not in values:
        raise row.given.error(f"the row '{name}' has no `dataset`; give one in `base`")
    if method.uses_public and values.get("public") is None:
        raise row.given.error(
            f"{loader.public_name(row.method)} needs `public`: a dataset, or in `base` a share such as 0.2 to hold out"
        )
    if (place := values.get("labels_at", Settings.labels_at)) not in method.label_places:
        others = [name for name, other in registry.methods().items() if place in other.label_places]
        cause = f"it needs labels at the {method.label_places[0]}, and `labels_at` is {place}"
        raise row.given.error(f"the row '{name}' cannot run: {cause}. These can: {', '.join(others)}.")
    if issubclass(method, Probe):
        values = {key: value for key, value in values.items() if key not in TRAINING_KEYS} | {"rounds": 1}

    values["probe"] = values.get("probe", Settings.probe).lower()
    if "partition" in values:
        values["partition"] = _partition(merged["partition"], folder)
    if "model" in values:
        values["model"] = _model(merged["model"], folder)
    values["dataset"], data = _dataset(merged["dataset"], folder, values.get("image_size"))
    public = None
    if isinstance(values.get("public"), str):
        values["public"], public = _dataset(merged["public"], folder, None)
    if data.clients and values.setdefault("partition", "natural") == "natural":
        values.setdefault("clients", data.clients)
        if "alpha" in values:
            raise merged["alpha"].error(
                "the dataset has natural clients; to partition it anew, give `partition: balanced`"
            )

    options = method.Options(**{key: values.pop(key) for key in declarations(method.Options) if key in values})
    settings = Settings(**{key: value for key, value in values.items() if key in declarations(Settings)})
    if settings.labels_per_class:
        settings = replace(settings, labeled=Settings.labeled)
    if settings.server_optimizer != "average" and method.aggregate is not Method.aggregate:
        cause = f"{loader.public_name(row.method)} has a server rule of its own"
        raise merged["server_optimizer"].error(f"the row '{name}' cannot run: {cause}. Give it `average`.")
    settings, data, public = with_encoder(name, settings, data, public if method.uses_public else None, merged)
    if method.needs_pixels and data.has_vectors:
        raise row.given.error(
            f"the row '{name}' cannot run: {loader.public_name(row.method)} needs pixels, not vectors"
        )
    if settings.norm != Settings.norm and settings.model not in BACKBONES:
        raise merged["norm"].error("`norm` is for the built-in models. Give your own model the layers that it needs.")
    if problem := impossibility(settings, data, public):
        key, cause = problem
        raise merged.get(key, merged["dataset"]).error(cause)
    origins = {key: given.origin for key, given in merged.items()} | {"method": row.given.origin}
    cell = Cell(row.method, settings, asdict(options), seed, data, public, origins=origins)
    if cell.probe and not cell.is_probe_row:
        own = {key: values.get(key, each.default) for key, each in probe_keys(cell.probe).items()}
        cell = replace(cell, probe_options=own)
    if "model" in values:
        with merged["model"].blamed():
            check_model(cell)
    if not method.uses_labels and (settings.model == "linear" or settings.freeze):
        cause = "it learns a backbone, so it needs one with weights, and no `freeze`. For vectors, give `model: mlp`"
        raise row.given.error(f"the row '{name}' cannot run: {cause}.")
    return with_saved_weights(cell, merged, folder)


def _partition(given: Given, folder: Path) -> str:
    if loader.split(given.value):
        with given.blamed():
            return registry.resolve("partition", given.value, given.folder(folder))
    if given.value.lower() not in PARTITIONS:
        raise given.error(f"partition must be {' or '.join(PARTITIONS)}, or a Python file, not {given.shown()}")
    return str(given.value.lower())


def _model(given: Given, folder: Path) -> str:
    with given.blamed():
        return registry.resolve("model", given.value, given.folder(folder))


def _dataset(given: Given, folder: Path, image_size: int | None) -> tuple[str, Description]:
    with given.blamed():
        reference = catalog.resolve(given.value, given.folder(folder))
        return reference, catalog.describe(reference, image_size)
