"""Finds the plug-ins: methods, data sources and suites."""

import ast
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from typing import TypeVar

from fedbench.data.source import FileSource, NamedSource
from fedbench.engine.method import Method
from fedbench.engine.probe import Probe

T = TypeVar("T")

_METHODS = "fedbench.methods"


def _subclasses(package: str, base: type[T]) -> list[type[T]]:
    found = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
    return [
        member
        for module in (import_module(info.name) for info in found)
        for member in vars(module).values()
        if inspect.isclass(member) and issubclass(member, base) and member.__module__ == module.__name__
    ]


@cache
def methods() -> dict[str, type[Method]]:
    """Every method by name. A class without a name of its own is only a base for others."""
    found: dict[str, type[Method]] = {}
    for member in _subclasses(_METHODS, Method):  # type: ignore[type-abstract]
        if "name" in vars(member) and found.setdefault(member.name, member) is not member:
            raise TypeError(f"{found[member.name]} and {member} are both named '{member.name}'")
        source(member)  # Read now, while the file is still the code that was imported.
    return dict(sorted(found.items()))


def method(name: str) -> type[Method]:
    return methods()[name]


def probes() -> dict[str, type[Probe]]:
    return {name: member for name, member in methods().items() if issubclass(member, Probe)}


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


@cache
def source(method_class: type[Method]) -> list[str]:
    """The code, without comments, of a method's file and of the method files that it imports from."""
    names, texts = [method_class.__module__], []
    for name in names:  # The list grows as imports are found.
        module = sys.modules[name]
        texts.append(without_comments(Path(inspect.getfile(module)).read_text(encoding="utf-8")))
        for imported in _imports(texts[-1], module.__package__):
            if imported.startswith(f"{_METHODS}.") and imported in sys.modules and imported not in names:
                names.append(imported)
    return texts


def _imports(code: str, package: str | None) -> Iterator[str]:
    """Every name that might be a module which the code imports."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))


def without_comments(code: str) -> str:
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(tree)
