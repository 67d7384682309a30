"""Resolves, downloads, verifies and imports datasets. A reference is a dataset's name or an absolute path."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from http.client import HTTPException
from importlib import import_module
from pathlib import Path

from filelock import FileLock

from fedbench.core.errors import InputError, located, unknown
from fedbench.core.files import expand_home
from fedbench.core.seeding import seeded_globals
from fedbench.data.arrays import UNLABELED, Dataset
from fedbench.data.npz import from_arrays, read_npz, write_npz
from fedbench.data.source import DataSource, Description, FileSource, NamedSource
from fedbench.plugins import dataset_cache, loader, registry

DOWNLOAD_TIMEOUT_SECONDS = 10


def is_dataset(text: str) -> bool:
    """Whether this names a dataset, or a file of a format that holds one."""
    is_file = loader.split(text) or any(each.accepts(Path(text)) for each in registry.file_sources())
    return text.lower() in registry.named_sources() or bool(is_file)


def resolve(text: str, folder: Path) -> str:
    """The reference for a name, or for a path relative to `folder`."""
    if text.lower() in registry.named_sources():
        return text.lower()
    if loader.split(text):
        return registry.resolve("dataset", text, folder)
    path = (folder / expand_home(text)).absolute()
    if not is_dataset(str(path)):
        if path.exists():
            raise InputError(f"{path} is no dataset. Give {'; or '.join(s.form for s in registry.file_sources())}.")
        raise InputError(f"{unknown('dataset', text, registry.named_sources())} There is no {path} either.")
    if not path.exists():
        raise InputError(f"the dataset {path} does not exist")
    return str(path)


@cache
def describe(reference: str, image_size: int | None = None) -> Description:
    """The description of a dataset. For a named dataset, no file is read."""
    if reference in registry.named_sources():
        if image_size:
            raise InputError(f"`image_size` is for a folder of images, and {reference} keeps its own size")
        return registry.named_sources()[reference].description
    dataset = _load_file(Path(reference), image_size)
    clients = None if dataset.owners is None else int(dataset.owners.max()) + 1
    names = dataset.class_names or [str(label) for label in range(dataset.classes)]
    # A flip may change the class of a user's images, as with text or X-rays, so `mirror` is off unless they say so.
    return Description(
        dataset.fingerprint,
        len(dataset.train),
        len(dataset.test),
        dataset.classes,
        dataset.shape,
        mirror=bool(loader.split(reference) and registry.data_source(reference).mirror),
        class_names=dataset.class_names,
        clients=clients,
        client_names=dataset.client_names,
        unlabeled=int((dataset.train.labels == UNLABELED).sum()),
        repeated=dataset.repeated_test_images(),
        untested=tuple(
            names[label] for label in sorted(set(range(dataset.classes)) - set(dataset.test.labels.tolist()))
        ),
        notes=dataset.notes,
    )


def needs_download(reference: str, root: Path) -> bool:
    source = registry.named_sources().get(reference)
    return source is not None and not _imported(reference, root).exists() and not source.is_present(root)


def load(reference: str, root: Path, image_size: int | None = None) -> Dataset:
    """The dataset in canonical order. A named one is downloaded if `root` lacks it, and is always verified."""
    if reference in registry.named_sources():
        return _load_named(reference, root)
    return _load_file(Path(reference), image_size)


def forget() -> None:
    """Frees the datasets that were loaded, and reads a user's files anew from here on."""
    for cached in (describe, _load_file, _load_named):
        cached.cache_clear()


def import_npz(name: str, file: Path, root: Path) -> Path:
    """Stores a verified copy of a named dataset from an .npz file, and returns where."""
    source = registry.named_sources().get(name.lower())
    if source is None:
        problem = unknown("dataset", name, registry.named_sources())
        raise InputError(f"{problem} Data of your own needs no import: give its path as `dataset`.")
    dataset = read_npz(file).canonical()
    _verify(dataset, source, str(file), "Data of your own needs no import: give its path as `dataset`.")
    write_npz(dataset, _imported(source.name, root))
    return _imported(source.name, root)


def _imported(name: str, root: Path) -> Path:
    return root / "imported" / f"{name}.npz"


@lru_cache(maxsize=2)
def _load_file(path: Path, image_size: int | None) -> Dataset:
    if parts := loader.split(str(path)):
        if image_size:
            raise InputError(f"`image_size` is for a folder of images, so resize them in {parts[0].name}")
        return _run_source(registry.data_source(str(path)), parts[0]).canonical()
    for source in registry.file_sources():
        if source.accepts(path):
            return dataset_cache.cached(path, image_size, _readers(), partial(_read_file, source, path, image_size))
    raise InputError(f"the dataset {path} does not exist")


def _run_source(source: type[DataSource], file: Path) -> Dataset:
    try:
        with seeded_globals(0):  # Random draws must give the same dataset in every command.
            arrays = source().read()
    except (Exception, SystemExit) as error:
        raise InputError(located(error, file)) from error
    try:
        if not isinstance(arrays, Mapping):
            raise ValueError(f"it is a {type(arrays).__name__}, not a dict of x_train, y_train, x_test and y_test")
        return from_arrays(arrays)
    except ValueError as error:
        place = f"{file}:{source.read.__code__.co_firstlineno}"
        raise InputError(f"{place}: what `read` returns is no dataset: {error}") from error


def _read_file(source: FileSource, path: Path, image_size: int | None) -> Dataset:
    return source.read(path, image_size).canonical()


def _readers() -> list[Path]:
    """The code that turns files into a dataset."""
    folders = [Path(import_module(f"fedbench.{name}").__path__[0]) for name in ("data", "datasets")]
    return sorted(file for folder in folders for file in folder.glob("*.py"))


@lru_cache(maxsize=2)  # A cell needs its dataset and perhaps a public one.
def _load_named(name: str, root: Path) -> Dataset:
    source = registry.named_sources()[name]
    remedy = f"Delete it to download {name} again, or run `fedbench data import {name} FILE.npz`."
    if _lock(name, root).exists():
        with suppress(OSError), FileLock(_lock(name, root)):  # The folder may be read-only.
            pass  # Another command may still be unpacking its download.
    location = _imported(name, root) if _imported(name, root).exists() else root / source.folder
    if location == _imported(name, root):
        dataset = read_npz(location).canonical()
    elif source.is_present(root):
        try:
            read = partial(_read_named, source, root)
            dataset = dataset_cache.cached(location, name, _readers(), read) if source.folder else read()
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"{location} is damaged or incomplete. {remedy}") from error
    else:
        dataset = _download(source, root).canonical()
    _verify(dataset, source, str(location), remedy if location != root else "The library that ships it has changed it.")
    return dataset


def _read_named(source: NamedSource, root: Path) -> Dataset:
    return source.read(root, download=False).canonical()


def _lock(name: str, root: Path) -> Path:
    return root / f".{name}.lock"


def _download(source: NamedSource, root: Path) -> Dataset:
    # torchvision's downloads have neither a timeout nor a lock.
    previous_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(DOWNLOAD_TIMEOUT_SECONDS)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(_lock(source.name, root)):
            return source.read(root, download=True)
    except (OSError, RuntimeError, HTTPException) as error:
        raise InputError(
            f"{source.name} is not in {root}, and its download failed ({' '.join(str(error).split())}). "
            f"Without a network, run `fedbench data import {source.name} FILE.npz`, "
            "or point --data-dir at a folder in torchvision's layout."
        ) from error
    finally:
        socket.setdefaulttimeout(previous_timeout)


def _verify(dataset: Dataset, source: NamedSource, subject: str, remedy: str) -> None:
    expected = source.description
    if dataset.fingerprint != expected.fingerprint:
        raise InputError(
            f"{subject} is not {source.name}: it has {len(dataset.train):,} + {len(dataset.test):,} images with "
            f"fingerprint {dataset.fingerprint}, not {expected.train_size:,} + {expected.test_size:,} with "
            f"{expected.fingerprint}. {remedy}"
        )
