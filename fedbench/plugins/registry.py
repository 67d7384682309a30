"""Finds the plug-ins: methods, models, data sources and suites. A reference is a name, or `/path/FILE.py:Class`."""

import inspect
import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar

from fedbench.core.errors import InputError, unknown
from fedbench.core.files import expand_home
from fedbench.data.arrays import Shape
from fedbench.data.own_partition import Partition
from fedbench.data.source import DataSource, FileSource, NamedSource
from fedbench.method.base import Method
from fedbench.method.probe import Probe
from fedbench.models import BACKBONES, Backbone, pretrained
from fedbench.models.base import Variant, build_backbone
from fedbench.plugins import loader

T = TypeVar("T")

_BASES: dict[str, Any] = {"method": Method, "model": Backbone, "partition": Partition, "dataset": DataSource}


def _subclasses(package: str, base: type[T]) -> list[type[T]]:
    found = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
    return [member for info in found for member in loader.defined_in(import_module(info.name), base)]


@cache
def methods() -> dict[str, type[Method]]:
    """Every built-in method by name. A class without a name of its own is only a base for others."""
    found: dict[str, type[Method]] = {}
    for member in _subclasses("fedbench.methods", Method):  # type: ignore[type-abstract]
        if "name" in vars(member) and found.setdefault(member.name, member) is not member:
            raise TypeError(f"{found[member.name]} and {member} are both named '{member.name}'")
    return dict(sorted(found.items()))


@cache
def installed(kind: str) -> dict[str, EntryPoint]:
    """The methods or models that other packages register.

    Each is imported only when it is used, so a broken one does not affect the others.
    """
    found = entry_points(group=f"fedbench.{kind}s")
    return {point.name.lower(): point for point in found if point.name.lower() not in _built_in(kind)}


def names(kind: str) -> list[str]:
    return [*_built_in(kind), *installed(kind)]


def resolve(kind: str, text: str, folder: Path) -> str:
    """The reference for a method's or a model's name, or for a user's file relative to `folder`."""
    if parts := loader.split(text):
        path = (folder / expand_home(parts[0])).resolve()
        reference = f"{path}:{loader.find(path, parts[1], _BASES[kind]).__name__}"
    elif kind == "model" and pretrained.is_timm(text):
        reference = pretrained.resolve(text)
    elif (reference := text.lower()) not in names(kind):
        raise InputError(unknown(kind, text, names(kind)))
    loader.files(_load(kind, reference))  # Read now, while the file is still the code that was imported.
    return reference


def methods_in(text: str) -> list[str]:
    """Like `resolve`, but a file that is named without a class stands for all its methods."""
    path, name = loader.split(text) or (None, "")
    if path is None or name:
        return [resolve("method", text, Path())]
    path = expand_home(path).resolve()
    own = [name for name, member in methods().items() if Path(inspect.getfile(member)).resolve() == path]
    return own or [f"{path}:{member.__name__}" for member in loader.candidates(path, _BASES["method"])]


def method(reference: str) -> type[Method]:
    return _load("method", reference)  # type: ignore[no-any-return]


def model(reference: str) -> type[Backbone]:
    return _load("model", reference)  # type: ignore[no-any-return]


def backbone(reference: str, shape: Shape, variant: Variant = Variant()) -> Backbone:
    return build_backbone(model(reference), shape, variant)


def partition(reference: str) -> type[Partition] | None:
    """A user's own partition, or None for a built-in one."""
    return _load("partition", reference) if loader.split(reference) else None


def data_source(reference: str) -> type[DataSource]:
    return _load("dataset", reference)  # type: ignore[no-any-return]


def probes() -> dict[str, type[Probe]]:
    return {name: member for name, member in methods().items() if issubclass(member, Probe)}


def _built_in(kind: str) -> Mapping[str, Any]:
    return methods() if kind == "method" else BACKBONES if kind == "model" else {}


def _load(kind: str, reference: str) -> Any:
    if reference in _built_in(kind):
        return _built_in(kind)[reference]
    if parts := loader.split(reference):
        return loader.find(*parts, _BASES[kind])
    if kind == "model" and pretrained.is_timm(reference):
        return pretrained.encoder(reference)
    if reference not in installed(kind):
        raise InputError(f"the {kind} '{reference}' is not installed")
    point = installed(kind)[reference]
    try:
        loaded = point.load()
    except Exception as error:
        raise InputError(f"the {kind} '{reference}' ({point.value}) cannot be imported: {error!r}") from error
    if not (inspect.isclass(loaded) and issubclass(loaded, _BASES[kind])):
        raise InputError(f"the {kind} '{reference}' ({point.value}) is no subclass of {_BASES[kind].__name__}")
    return loaded


@cache
def named_sources() -> dict[str, NamedSource]:
    found = _subclasses("fedbench.datasets", NamedSource)  # type: ignore[type-abstract]
    return {member.name: member() for member in found if "name" in vars(member)}


@cache
def file_sources() -> list[FileSource]:
    return [member() for member in _subclasses("fedbench.datasets", FileSource)]  # type: ignore[type-abstract]


def suites() -> dict[str, Path]:
    folder = Path(import_module("fedbench.suites").__path__[0])
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}
