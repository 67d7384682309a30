"""Classes in a user's own files, and the source that a plug-in's results depend on."""

import ast
import hashlib
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Callable, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import ParamSpec, TypeVar, cast

from fedbench.core import digests
from fedbench.core.errors import InputError, located, unknown

P = ParamSpec("P")
T = TypeVar("T")

_METHODS = "fedbench.methods"
_PREFIX = "_fedbench_plugin_"
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")

_neighbour_names: set[str] = set()
_added_to_path: list[str] = []
_caches: list[Callable[[], None]] = []


def cached_until_unload(function: Callable[P, T]) -> Callable[P, T]:
    cached = cache(function)
    _caches.append(cached.cache_clear)
    return cast(Callable[P, T], cached)


def split(reference: str) -> tuple[Path, str] | None:
    """The file of `FILE.py` or `FILE.py:Class`, and the class's name, which may be empty. None for anything else."""
    file, _, name = reference.rpartition(":")
    if reference.lower().endswith(".py"):
        return Path(reference), ""
    return (Path(file), name) if file.lower().endswith(".py") else None


def public_name(reference: str) -> str:
    """The reference without its folders, because records get published."""
    parts = split(reference)
    return f"{parts[0].name}:{parts[1]}" if parts else reference


def defined_in(module: ModuleType, base: type[T]) -> list[type[T]]:
    classes = dict.fromkeys(member for member in vars(module).values() if inspect.isclass(member))
    return [member for member in classes if issubclass(member, base) and member.__module__ == module.__name__]


def candidates(path: Path, base: type[T]) -> list[type[T]]:
    found = [member for member in defined_in(_load(path), base) if not inspect.isabstract(member)]
    if not found:
        unfinished = [
            f"{member.__name__} lacks {', '.join(sorted(getattr(member, '__abstractmethods__', ())))}"
            for member in defined_in(_load(path), base)
        ]
        raise InputError(f"{path}: {'; '.join(unfinished) or f'it defines no subclass of fedbench.{base.__name__}'}")
    return found


def find(path: Path, name: str, base: type[T]) -> type[T]:
    found = {member.__name__: member for member in candidates(path, base)}
    if not name and len(found) > 1:
        choices = " or ".join(f"{path.name}:{each}" for each in found)
        raise InputError(f"{path} defines several classes, so name one: {choices}")
    if name and name not in found:
        raise InputError(f"{path}: {unknown('class', name, found)}")
    return found[name or next(iter(found))]


def forget() -> None:
    """Clears the cached source of the user's files, which may be edited while a notebook keeps running."""
    unload()
    _read.cache_clear()
    neighbours.cache_clear()


def unload() -> None:
    """Unloads the user's modules, so that a cell inherits neither the globals nor the imports of another."""
    for clear in _caches:
        clear()
    sys.path[:] = [folder for folder in sys.path if folder not in _added_to_path]
    _added_to_path.clear()
    while _neighbour_names:
        sys.modules.pop(_neighbour_names.pop(), None)


def running() -> str | None:
    """The user's file whose top-level code is on the call stack, if any."""
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "<module>")
    return next((each.f_code.co_filename for each in frames if _PREFIX in each.f_globals.get("__name__", "")), None)


class _AsRead(SourceFileLoader):
    """Loads the cached source from which the cell's id was computed, even if the file has changed since."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(_read(Path(self.path)), self.path, "exec", dont_inherit=True)


class _NeighbourFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _neighbour_names else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _AsRead(name, spec.loader.path)
        return spec


@cached_until_unload
def _load(path: Path) -> ModuleType:
    module = ModuleType(f"{_PREFIX}{hashlib.sha256(bytes(path)).hexdigest()[:8]}")
    module.__file__, folder, writes_no_bytecode = str(path), str(path.parent), sys.dont_write_bytecode
    beside = set(neighbours(path))
    for name, loaded in list(sys.modules.items()):  # An older version, or another folder's file of the same name.
        file = vars(loaded).get("__file__") if isinstance(loaded, ModuleType) else None
        if file and name != "__main__" and (Path(file) in beside or name in _neighbour_names):
            del sys.modules[name]
    _neighbour_names.update(_module_names(path))
    sys.modules[module.__name__] = module  # Dataclasses look it up.
    if _NeighbourFinder not in sys.meta_path:
        sys.meta_path.insert(0, _NeighbourFinder)
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True  # Cached bytecode can miss an edit within one second.
    try:
        exec(compile(_read(path), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(located(error, path)) from error
    finally:
        sys.dont_write_bytecode = writes_no_bytecode
        sys.path.remove(folder)
    if beside and folder not in sys.path:
        sys.path.append(folder)  # for imports within functions
        _added_to_path.append(folder)
    return module


@cache
def _read(path: Path) -> str:
    try:
        code = decode_source(path.read_bytes())
        digests.of_source(code)  # It parses each text once, however often the file is read.
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path}:{getattr(error, 'lineno', None) or 1}: {getattr(error, 'msg', error)}") from error
    return code


@cache
def neighbours(path: Path) -> list[Path]:
    """The files in its folder, or below, that a user's file imports, directly or through each other."""
    files = [path]
    for file in files:  # The list grows as imports are found.
        for name in _imports(_read(file), ".".join(file.parent.relative_to(path.parent).parts)):
            parts = name.split(".")
            options = [path.parent.joinpath(*parts[:end], "__init__.py") for end in range(1, len(parts) + 1)]
            options.append(path.parent.joinpath(*parts).with_suffix(".py"))
            files += [each for each in options if parts[0] != "fedbench" and each.is_file() and each not in files]
    return files[1:]


def _module_names(path: Path) -> set[str]:
    """The module names of the local files that `path` imports, and of the packages that hold them."""
    files = [each.relative_to(path.parent).with_suffix("").parts for each in neighbours(path)]
    return {".".join(parts[:end]) for parts in files for end in range(1, len(parts) + 1)}


def source_digest(file: Path) -> str:
    return digests.of_source(_read(file))


def identifiers(file: Path) -> frozenset[str]:
    """Every name that a file's code mentions."""
    return _identifiers(_read(file))


@cache
def _identifiers(code: str) -> frozenset[str]:
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.alias: "name"}
    return frozenset(getattr(node, fields[type(node)]) for node in ast.walk(ast.parse(code)) if type(node) in fields)


def files(plug_in: type) -> list[Path]:
    """A class's own file, and those of the methods and the user's files that it imports from."""
    return _files(sys.modules[plug_in.__module__])


@cached_until_unload
def _files(root: ModuleType) -> list[Path]:
    path, family = Path(inspect.getfile(root)), root.__name__.partition(".")[0]
    related = (f"{_METHODS}.", *[f"{family}."] * (family != "fedbench"))
    own = neighbours(path) if family.startswith(_PREFIX) else []
    known = [(path, root.__package__), *((each, None) for each in own)]
    for file, package in known:  # The list grows as imports are found.
        # Only imports at the top level are sure to be loaded in every process.
        elsewhere = set(_imports(_read(file), package, anywhere=False)) - (_module_names(path) if own else set())
        for name in _imports(_read(file), package):
            found = getattr(sys.modules.get(name), "__file__", None) or ""
            is_users = family != "fedbench" and name in elsewhere and not _is_library(name, Path(found))
            if found.endswith(".py") and (name.startswith(related) or is_users) and Path(found) not in dict(known):
                known.append((Path(found), sys.modules[name].__package__))
    return [file for file, _ in known]


def _is_library(name: str, file: Path) -> bool:
    is_installed = {"site-packages", "dist-packages"} & set(file.parts)
    return name.partition(".")[0] == "fedbench" or bool(is_installed) or file.is_relative_to(_STANDARD_LIBRARY)


@cache
def _imports(code: str, package: str | None, anywhere: bool = True) -> list[str]:
    """Every name that might be a module which the code imports."""
    tree, names = ast.parse(code), list[str]()
    for node in ast.walk(tree) if anywhere else tree.body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".") if package else ()):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            names += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    return names
