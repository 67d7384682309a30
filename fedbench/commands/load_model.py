"""Rebuilds a finished cell's model from its folder, without its data."""

import warnings
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from fedbench.commands.pipeline import Pipeline
from fedbench.core.errors import InputError
from fedbench.core.files import DEFAULT_OUT, expand_home
from fedbench.core.seeding import seeded_globals
from fedbench.core.settings import Settings
from fedbench.data.arrays import Rows, Split
from fedbench.data.scenario import Scenario, Shard
from fedbench.data.source import Description
from fedbench.evaluation.classifiers import weights_hash
from fedbench.method.probe import PIXELS, UNTRAINED, FrozenEncoder, Probe
from fedbench.method.state import MethodState
from fedbench.models import pretrained, saved
from fedbench.plugins import loader, registry, versions
from fedbench.reports.older import migrated
from fedbench.store import CellFolder, Store
from fedbench.training.federation import Federation
from fedbench.training.runtime import Runtime


def load_model(
    cell: str | Path, client: int = 0, *, out: str | Path = DEFAULT_OUT, code: str | Path | None = None
) -> Pipeline:
    """The model that was evaluated for `client`, with its resizing, encoder and class names, in eval mode on the CPU.

    It gives class scores, or features if a probe scored the cell. `cell` is an id within `out`, or a cell's folder.
    A method or model in a file of your own is imported from the folder `code`, or else from where it was run.
    """
    folder = CellFolder(expand_home(cell)) if expand_home(cell).is_dir() else Store(expand_home(out)).folder(str(cell))
    record = folder.record()
    if record is None or record.status != "done":
        raise InputError(f"{folder.path} holds no finished cell with weights")
    if not folder.weights.exists():
        raise InputError(f"{folder.path} has no weights, as in a published record. Delete it, and run its cell again.")
    stored = saved.load(folder.weights)
    if not isinstance(stored, dict) or not {"models", "model_of_client"} <= stored.keys():
        raise InputError(f"{folder.weights} does not hold a cell's weights")
    owners = stored["model_of_client"]
    if not 0 <= client < len(owners):
        raise InputError(f"the cell has clients 0 to {len(owners) - 1}, and no client {client}")

    loader.forget()
    inputs = migrated(record.cell["inputs"])
    with seeded_globals(0):
        if own := [kind for kind in ("method", "model") if loader.split(inputs.get(kind, ""))]:
            inputs |= {kind: _own_code(kind, inputs[kind], folder, code) for kind in own}
            _warn_if_changed(inputs, record.cell["code"])
        data = _description(record.cell)
        settings, model = _untrained_predictor(inputs, data, client)
        encoder = _encoder(settings, data, record.result)
    try:
        model.load_state_dict(stored["models"][owners[client]])
    except RuntimeError as error:
        raise InputError(f"{folder.weights} does not fit the model that today's code builds: {error}") from error
    method = registry.method(inputs["method"])
    classifies = method.uses_labels and not issubclass(method, Probe)
    return Pipeline(data.image_shape or data.shape, encoder, model, data.names, classifies).eval()


def _encoder(settings: Settings, data: Description, result: dict[str, Any]) -> nn.Module | None:
    if not settings.features:
        return None
    encoder = pretrained.encoder(pretrained.resolve(settings.features))(
        data.shape, settings.features_size, download=True
    )
    if weights_hash([encoder]) != result["features_fingerprint"]:
        warnings.warn(f"The weights of {settings.features} differ from those that this cell ran with.", stacklevel=3)
    return encoder.requires_grad_(False)


def _own_code(kind: str, name: str, folder: CellFolder, code: str | Path | None) -> str:
    """Resolves the user's method or model file.

    A record may come from anyone, so it never chooses the folder from which a file is imported.
    """
    name = loader.public_name(name)
    if code is not None:
        given = expand_home(code)
        return registry.resolve(kind, name, given.parent if given.is_file() else given)
    if (noted := folder.noted_code().get(kind)) is None:
        remedy = "If you trust that file, name the folder that holds it with `code=`."
        raise InputError(f"this cell needs {name}, and its output folder has no note of having run it. {remedy}")
    return registry.resolve(kind, noted, Path())


def _warn_if_changed(inputs: dict[str, Any], code: str) -> None:
    probe = [inputs["probe"]] if inputs.get("probe") in registry.probes() else []
    methods, model = (inputs["method"], *probe), inputs.get("model", Settings.model)
    if not code.startswith(tuple(versions.code(methods, model, are_whole) for are_whole in (True, False))):
        warnings.warn("The code's version has changed since this cell ran, so the model may differ.", stacklevel=3)


def _description(cell: dict[str, Any]) -> Description:
    source = registry.named_sources().get(cell["names"]["dataset"])
    if data := cell.get("data"):
        names = tuple(data["class_names"] or (source.description.class_names if source else ()))
        image_shape = tuple(data["image_shape"]) if "image_shape" in data else None
        return Description("", 0, 0, data["classes"], tuple(data["shape"]), False, names, image_shape=image_shape)
    if source:
        return source.description
    raise InputError("this record does not state its images' shape. Its weights.pt holds plain state dicts.")


def _untrained_predictor(inputs: dict[str, Any], data: Description, client: int) -> tuple[Settings, nn.Module]:
    def own(declared: Any) -> dict[str, Any]:
        values = {each.name: inputs[each.name] for each in fields(declared) if each.name in inputs}
        return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}

    method = registry.method(inputs["method"])
    options = own(method.Options)
    settings = replace(
        Settings(**{key: value for key, value in own(Settings).items() if key not in options}), init=None
    )
    if issubclass(method, Probe):
        method, options = FrozenEncoder, {"encoder": PIXELS if options["encoder"] == PIXELS else UNTRAINED}
    blank = Split(np.zeros((2, *data.shape), np.float32 if data.has_vectors else np.uint8), np.arange(2))
    shard = Shard(Rows(blank.images, np.arange(2)), blank.labels, labeled=1)
    scenario = Scenario(data.classes, [shard] * settings.clients, blank, blank.images, blank)
    built = MethodState(
        method, Federation(settings, 0, scenario, data, registry.model(settings.model), Runtime()), options
    ).method
    return settings, built.predictor(built.clients[client])
