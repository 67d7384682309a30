"""Checks layers of settings, and merges them into a cell."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

from fedbench import registry
from fedbench.cell import Cell
from fedbench.config.document import Given
from fedbench.config.suite import Layer, Row
from fedbench.config.values import checked, keys_of, probe_keys
from fedbench.data import catalog, scenario
from fedbench.data.arrays import Shape
from fedbench.data.source import Description
from fedbench.engine.probe import PIXELS, UNTRAINED
from fedbench.errors import InputError, unknown
from fedbench.files import expand_home
from fedbench.models import BACKBONES, saved
from fedbench.options import Declaration, declarations
from fedbench.settings import TRAINING_KEYS, Settings

_MISPLACED = {
    "method": "`method` belongs in a row of the file",
    "role": "`role` belongs in a row of the file",
    "seeds": "`seeds` belongs at the top of the file or in a scale",
    "seed": "give `seeds: [0, 1]` at the top of the file or in a scale",
}


def check(layer: Layer, methods: Iterable[str]) -> None:
    """Refuses a key that none of the methods has, and a value that one of them does not accept."""
    tables = {method: keys_of(method) for method in methods}
    for key, given in layer.items():
        declared = [table[key] for table in tables.values() if key in table]
        if not declared:
            raise given.error(_why_unknown(key, tables))
        for declaration in declared:
            checked(key, given, declaration)
        if key == "model" and given.value.lower() not in BACKBONES:
            raise given.error(unknown("model", given.value, BACKBONES))
        if key == "probe" and given.value.lower() not in registry.probes():
            raise given.error(unknown("probe", given.value, registry.probes()))


def _why_unknown(key: str, tables: dict[str, dict[str, Declaration]]) -> str:
    if key in _MISPLACED:
        return _MISPLACED[key]
    if owners := [method for method in registry.methods() if key in keys_of(method)]:
        return f"'{key}' is an option of {', '.join(owners)}, not of {', '.join(tables)}"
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
        raise row.given.error(f"{row.method} needs `public`: a dataset, or in `base` a share such as 0.2 to hold out")

    values["model"] = values.get("model", Settings.model).lower()
    values["probe"] = values.get("probe", Settings.probe).lower()
    if row.method in registry.probes():
        values = {key: value for key, value in values.items() if key not in TRAINING_KEYS} | {"rounds": 1}
    values["dataset"], data = _dataset(merged["dataset"], folder)
    public = None
    if isinstance(values.get("public"), str):
        values["public"], public = _dataset(merged["public"], folder)

    settings = Settings(**{key: value for key, value in values.items() if key in declarations(Settings)})
    options = method.Options(**{key: value for key, value in values.items() if key in declarations(method.Options)})
    public = public if method.uses_public else None
    if problem := scenario.impossibility(settings, data, public):
        key, cause = problem
        raise merged.get(key, merged["dataset"]).error(cause)
    cell = Cell(row.method, settings, asdict(options), seed, data, public)
    if cell.is_probe_row:
        return _with_encoder(cell, merged["encoder"], folder) if "encoder" in merged else cell
    if cell.probe:
        own = {key: values.get(key, each.default) for key, each in probe_keys(cell.probe).items()}
        return replace(cell, probe_options=own)
    return cell


def _with_encoder(cell: Cell, given: Given, folder: Path) -> Cell:
    if given.value.lower() in (UNTRAINED, PIXELS):
        return cell.with_values({"encoder": given.value.lower()})
    path = (_folder_of(given, folder) / expand_home(given.value)).absolute()
    if not path.exists():
        raise given.error(f"the encoder {path} does not exist. Give {UNTRAINED}, {PIXELS}, or a file of weights.")
    try:
        fingerprint = saved.fingerprint(path)
        owners = _checked_weights(path, fingerprint, cell.settings.model, cell.data.shape)
    except InputError as error:
        raise given.error(f"the encoder {error}") from error
    if owners not in (None, cell.settings.clients):
        raise given.error(f"{path} has an encoder for each of {owners} clients, not {cell.settings.clients}")
    return replace(cell.with_values({"encoder": str(path)}), encoder_file=fingerprint)


@lru_cache
def _checked_weights(path: Path, fingerprint: str, model: str, shape: Shape) -> int | None:
    """The number of clients in the file, unless it has one model for all."""
    weights, backbone = saved.read(path), BACKBONES[model](shape)
    for index in range(len(weights.models)):
        weights.load_into(backbone, index)
    return len(weights.model_of_client) if weights.model_of_client else None


def _folder_of(given: Given, folder: Path) -> Path:
    """A path on the command line is relative to the working folder."""
    return Path() if given.origin.startswith("--") else folder


def _dataset(given: Given, folder: Path) -> tuple[str, Description]:
    try:
        reference = catalog.resolve(given.value, _folder_of(given, folder))
        return reference, catalog.describe(reference)
    except InputError as error:
        raise given.error(str(error)) from error
