"""Measures what each built-in part computes, in tiny runs. While these figures hold, a part keeps its version."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Literal, get_args, get_origin

import torch
from torch import Tensor, nn

import fedbench
from fedbench import Settings
from fedbench.commands.conformance import Subject
from fedbench.core.options import declarations
from fedbench.data import vectors
from fedbench.data.augment import AugmentRng
from fedbench.models import BACKBONES, FOR_VECTORS
from fedbench.plugins import registry
from fedbench.runner.run import CellRun

Pins = dict[str, Any]  # the defaults, and a dict of figures for each case

# These allow for another kind of CPU.
TOLERANCE = {"rel_tol": 2e-3, "abs_tol": 1e-3}
SKETCH_TOLERANCE = 2e-2
SHAPE = (3, 32, 32)

_RUN = {"rounds": 2, "eval_every": 1, "alpha": 0.5}
_SGD = {"optimizer": "sgd", "lr": 0.3}
_GENTLE = {"optimizer": "sgd", "lr": 0.05}
# Without these, the run with large steps is chaotic, or has an image on the boundary, and so depends on the processor.
_STEADYING: dict[str, dict[str, Any]] = {
    "fedmatch": {"classification_weight": 1},
    "linear_probe": {"encoder": "pixels"},
}
_TRAIN_WITHOUT_LABELS = ("fixmatch", "proxyfl", "semifed", "fedmatch", "feddb", "xclp")
_HARNESS_CASES: dict[str, dict[str, Any]] = {
    "scenario": _SGD | {"imbalance": 3, "label_alpha": 0.5, "label_noise": 0.2, "norm": "group"},
    "some clients": _SGD | {"labeled_clients": 2, "server_optimizer": "momentum"},
    "adamw": {"optimizer": "adamw", "weight_decay": 5, "lr": 0.01, "freeze": True},
    "adaptive server": _SGD | {"server_optimizer": "yogi"},
    "per_class": {"weight_decay": 0.1, "lr": 0.01, "participation": 0.4, "partition": "per_class", "labeled": 1},
    "momentum": {"optimizer": "sgd", "lr": 0.2, "momentum": 0.9, "weight_decay": 0.05, "validation": 0.1},
    "schedule": _SGD | {"momentum": 0.5, "nesterov": True, "schedule": "cosine", "clip_norm": 1},
    "uneven labels": _SGD | {"partition": "per_class", "labeled": 0.1},
    "by classes": _SGD
    | {"labeled": 1, "partition": "classes", "classes_per_client": 4, "local_epochs": 2, "augment": False},
}
_VIEW_CASES: dict[str, dict[str, dict[str, Any]]] = {
    "Contrastive": {"default": {}, "blurred": {"min_area": 0.5, "blur_chance": 0.5, "solarize_chance": 0.2}},
    "RandAugment": {
        "default": {},
        "random": {"magnitude": None, "chance": 0.5, "cutout": 0.5},
        "largest": {"magnitude": 30, "invert": True},
    },
}


def measure(part: str) -> Pins:
    if part in registry.methods():
        return _method(part)
    if part in BACKBONES:
        shape = (32,) if part in FOR_VECTORS else SHAPE
        build, images = partial(BACKBONES[part], shape), _uniform(8, *shape)
        return {"default": _network(build, images), "head": _network(lambda: fedbench.Classifier(build(), 10), images)}
    if part in _VIEW_CASES:
        views = {case: getattr(fedbench, part)(**values) for case, values in _VIEW_CASES[part].items()}
        pins = {case: {"images": _sketch(view(_uniform(256, 3, 16, 16), _rng()))} for case, view in views.items()}
        return pins | {"vectors": {"default": _sketch(views["default"](_uniform(64, 32), _rng()))}}
    if part == "Decoder":
        return {
            f"batch_norm={flag}{kind}": _network(partial(fedbench.Decoder, 16, shape, flag), _uniform(8, 16))
            for flag in (False, True)
            for kind, shape in (("", SHAPE), (", vectors", (32,)))
        }
    return _harness()


def changes(old: Pins, new: Pins) -> list[str]:
    """The figures and defaults that both have, and in which they differ."""
    return [
        f"{case}: {name} was {was}, and is {now}"
        for case in old.keys() & new.keys()
        for name, was in old[case].items()
        if (now := new[case].get(name, was)) != was and (case == "defaults" or not _is_close(was, now))
    ]


def _is_close(was: Any, now: Any) -> bool:
    if isinstance(was, list):
        return math.dist(was, now) <= SKETCH_TOLERANCE * math.hypot(*was)
    return math.isclose(was, now, **TOLERANCE)


def _harness() -> Pins:
    subject, pins = Subject("fedavg", "clients"), {"defaults": _as_stored(Settings())}
    for case, values in _HARNESS_CASES.items():
        cell = subject.cell(**_RUN | values)
        run = subject.train(replace(cell, data=replace(cell.data, mirror=True)))
        pins[case] = _figures(run) | _outputs(run) | _scores(run)
    pins["vectors"] = {"weak": _sketch(fedbench.weak(vectors.scaled(_uniform(64, 32)), _rng()))}
    return pins


def _method(name: str) -> Pins:
    """A run with its defaults, and one for each other place of the labels and each other value of a choice."""
    method = registry.method(name)
    options = declarations(method.Options)
    small = {"latent_size": 16} if "latent_size" in options else {}
    gentle = _GENTLE | ({"confidence": 0} if "confidence" in options else {})  # It never gets confident.

    def run(place: str, **values: Any) -> dict[str, Any]:
        subject = Subject(name, place)
        trained = subject.train(subject.cell(**_RUN | _SGD | small | _STEADYING.get(name, {}) | values))
        if issubclass(method, fedbench.Probe):
            return _scores(trained)
        # Large steps show most in the loss. But they magnify rounding, which the outputs would not survive.
        return _figures(trained) | _outputs(subject.train(subject.cell(**_RUN | gentle | small | values)))

    pins = {"defaults": _as_stored(method.Options())} | {place: run(place) for place in method.label_places}
    if name in _TRAIN_WITHOUT_LABELS:
        pins["one labeled client"] = run("clients", labeled_clients=1)
    if "probe_penalty" in options:
        pins["untrained"] = run("clients", encoder="untrained", probe_penalty=0.01)
    for key, each in options.items():
        choices = get_args(each.type) if get_origin(each.type) is Literal else (False, True) * (each.type is bool)
        for value in (value for value in choices if value != each.default):
            pins[f"{key}={value}"] = run(method.label_places[0], **{key: value})
    return pins


def _figures(run: CellRun) -> dict[str, Any]:
    metrics, names = run.history.rounds[-1], ("loss", "server_loss", "bytes_up", "bytes_down")
    return {name: _rounded(metrics[name]) for name in names if name in metrics}


def _outputs(run: CellRun) -> dict[str, Any]:
    return {"outputs": _sketch(fedbench.infer(run.predictors()[0], torch.from_numpy(run.evaluator.data.scored.images)))}


def _scores(run: CellRun) -> dict[str, float]:
    scores = run.evaluator.final(run.method)
    return {name: _rounded(scores[name]) for name in ("accuracy", "local_accuracy")}


def _network(build: Callable[[], nn.Module], inputs: Tensor) -> dict[str, list[float]]:
    torch.manual_seed(0)
    model = build()
    return {"training": _sketch(model(inputs)), "scoring": _sketch(model.eval()(inputs))}


def _sketch(values: Tensor) -> list[float]:
    """A few random projections of the deviations from the mean. They depend on each value and on its place."""
    directions = torch.randn(4, values.numel(), generator=torch.Generator().manual_seed(0))
    return [_rounded(each) for each in (directions @ (values - values.mean(0)).detach().flatten()).tolist()]


def _uniform(*shape: int) -> Tensor:
    return torch.rand(shape, generator=torch.Generator().manual_seed(1))


def _rng() -> AugmentRng:
    return AugmentRng(torch.Generator().manual_seed(0))


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")


def _as_stored(defaults: Any) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(json.dumps(asdict(defaults)))
    return stored
