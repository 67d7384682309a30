"""Checks a cell's model and saved weights before anything is trained."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch

from fedbench import registry
from fedbench.cell import Cell
from fedbench.config.suite import Layer
from fedbench.data.arrays import Shape
from fedbench.engine.probe import PIXELS, UNTRAINED
from fedbench.errors import InputError
from fedbench.files import expand_home
from fedbench.models import BACKBONES, saved


def check_model(cell: Cell) -> None:
    if cell.settings.model not in BACKBONES:
        _try_model(cell.settings.model, cell.code, cell.data.shape)


@lru_cache
def _try_model(reference: str, code: str, shape: Shape) -> None:
    model = registry.model(reference)
    try:
        backbone = model(shape)
        found, expected = tuple(backbone(torch.zeros(2, *shape)).shape), (2, backbone.width)
    except Exception as error:
        raise InputError(f"{model.__name__}({shape}) fails on two images: {type(error).__name__}: {error}") from error
    if found != expected:
        raise InputError(f"{model.__name__} gives {found} for two images, but its `width` promises {expected}")


def with_saved_weights(cell: Cell, merged: Layer, folder: Path) -> Cell:
    """Resolves `encoder` and `init`."""
    if cell.is_probe_row:
        encoder = cell.options["encoder"]
        if encoder.lower() in (UNTRAINED, PIXELS):
            cell = cell.with_values({"encoder": encoder.lower()})
        else:
            cell = _with_file(cell, "encoder", merged, folder, f"{UNTRAINED}, {PIXELS}")
        if encoder.lower() != UNTRAINED:
            return cell.with_values({"init": None})
    name = cell.settings.init
    if name is None:
        return cell
    if saved.is_hub_name(name) and not (merged["init"].folder(folder) / name).exists():
        return replace(cell, weights={"init": name})
    return _with_file(cell, "init", merged, folder, "a name on Hugging Face")


def _with_file(cell: Cell, key: str, merged: Layer, folder: Path, alternatives: str) -> Cell:
    given = merged[key]
    path = (given.folder(folder) / expand_home(given.value)).absolute()
    with given.blamed():
        if not path.exists():
            raise InputError(f"{path} does not exist. Give {alternatives}, or a file of weights.")
        fingerprint = saved.fingerprint(path)
        clients = _clients_in(path, fingerprint, cell.settings.model, cell.code, cell.data.shape)
    if clients and (key == "init" or clients != cell.settings.clients):
        needed = "one model for all" if key == "init" else cell.settings.clients
        raise given.error(f"{path} has a model for each of {clients} clients, not {needed}")
    return replace(cell.with_values({key: str(path)}), weights={key: fingerprint})


@lru_cache
def _clients_in(path: Path, fingerprint: str, model: str, code: str, shape: Shape) -> int | None:
    """Checks that every model in the file fits. None if it has one for all."""
    weights, backbone = saved.read(path), registry.model(model)(shape)
    for index in range(len(weights.models)):
        weights.load_into(backbone, index)
    return len(weights.model_of_client) if weights.model_of_client else None
