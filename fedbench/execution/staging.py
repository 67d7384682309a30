"""The files that a command's workers read: each dataset or its features, and any pretrained weights."""

import shutil
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

from filelock import FileLock, Timeout
from rich.console import Console

from fedbench.cell import Cell
from fedbench.config import scenarios
from fedbench.core.errors import InputError
from fedbench.core.files import atomic
from fedbench.core.tensor_files import write_tensors
from fedbench.data import shared
from fedbench.data.arrays import Dataset, Indices, Shape
from fedbench.data.source import Description
from fedbench.execution import features
from fedbench.models import pretrained, saved
from fedbench.models.base import Variant
from fedbench.plugins import catalog, registry
from fedbench.store import Store

_PREFIX = ".shared-"

Use = tuple[str, int | None, Description]  # an encoder, its size, and a dataset


class Staging:
    """A temporary folder of the files that workers read.

    It is inside the output folder, and lasts as long as the command.
    """

    def __init__(self, out: Path, data_dir: Path, console: Console) -> None:
        self._out, self._data_dir, self._console = out.absolute(), data_dir, console
        self._weights: dict[tuple[object, ...], Path] = {}
        self._encoded: dict[Use, Description] = {}

    def __enter__(self) -> Self:
        with FileLock(self._out / ".shared.lock"):
            for left in self._out.glob(f"{_PREFIX}*"):  # left behind by commands that were killed
                with suppress(Timeout, OSError), FileLock(left / ".lock", timeout=0):
                    shutil.rmtree(left)
            self.folder = Path(mkdtemp(prefix=_PREFIX, dir=self._out))
            self._lock = FileLock(self.folder / ".lock")
            self._lock.acquire()
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare_all(self, cells: Collection[Cell], device: str) -> None:
        """Fetches what all the cells need, so that a missing dataset stops the command before any training."""
        # Labels are checked first, since features take long. Only a user's own partition needs to see those.
        later = [cell for cell in cells if cell.splits_features]
        scenarios.verify((cell for cell in cells if not cell.splits_features), self._load)
        self._extract([cell for cell in cells if cell.settings.features], device)
        scenarios.verify(later, lambda cell: shared.loader(self.folder)(self.prepare(cell).data))
        for cell in cells:
            self.prepare(cell)
        catalog.forget()

    def prepare(self, cell: Cell) -> Cell:
        """Fetches what the cell needs, and returns the cell with local files for its features and its first weights."""
        return self._with_files(cell).known_as(cell)

    def _with_files(self, cell: Cell) -> Cell:
        if cell.settings.features:
            data, public = (each and self._encoded[_use(cell, each)] for each in (cell.data, cell.public_data))
            cell = replace(cell, data=data or cell.data, public_data=public)
        for data in cell.datasets.values():
            if not shared.file_of(data, self.folder).exists():
                shared.write(self._load(cell, data), shared.file_of(data, self.folder))
        if cell.source:
            return cell.starting_from(Store(self._out).folder(cell.source.id).weights)
        name, network = cell.settings.init, (cell.settings.model, cell.data.shape, Variant.of(cell.settings))
        if not (saved.is_hub_name(name) if name else pretrained.is_timm(cell.settings.model)):
            return cell
        if (name, network) not in self._weights:
            self._weights[name, network] = self._fetch_weights(name, *network)
        return cell.with_values({"init": str(self._weights[name, network])})

    def _fetch_weights(self, name: str | None, model: str, shape: Shape, variant: Variant) -> Path:
        if name:
            saved.read(path := saved.download(name), name).load_into(registry.backbone(model, shape, variant))
            return path
        with atomic(path := self.folder / f"weights-{len(self._weights)}.pt", durable=False) as file:
            write_tensors(pretrained.encoder(model)(shape, variant.size, download=True).state_dict(), file)
        return path

    def _load(self, cell: Cell, data: Description | None = None) -> Dataset:
        data = data or cell.data
        reference = cell.settings.dataset if data is cell.data else str(cell.settings.public)
        if catalog.needs_download(reference, self._data_dir):
            self._console.print(f"Downloading {reference} to {self._data_dir}.", soft_wrap=True)
        dataset = catalog.load(reference, self._data_dir, cell.settings.image_size if data is cell.data else None)
        if dataset.fingerprint != data.fingerprint:
            raise InputError(f"{reference} has changed since this command started")
        return dataset

    def _extract(self, cells: list[Cell], device: str) -> None:
        """Writes each dataset's features, for the images that any of these cells reads."""
        readers: dict[Use, list[tuple[Cell, Description, Indices]]] = defaultdict(list)
        for cell in {features.reading(cell): cell for cell in cells}.values():
            used = features.used_images(
                cell, self._load(cell), self._load(cell, cell.public_data) if cell.public_data else None
            )
            for data, images in zip(cell.datasets.values(), used, strict=False):
                readers[_use(cell, data)].append((cell, data, images))
        extractor = cache(lambda name, size: features.Extractor(name, size, self._data_dir, device, self._console))
        for use, found in readers.items():
            (cell, data, _), own = found[0], extractor(*use[:2])
            wanted, coverage = features.coverage(images for *_, images in found)
            title = next(Path(name).name for name, each in cell.datasets.items() if each is data)
            self._encoded[use] = replace(data, encoded=f"-{own.fingerprint}-{use[1]}-{coverage}")
            shared.write(
                own.encode(self._load(cell, data), wanted, title), shared.file_of(self._encoded[use], self.folder)
            )


def _use(cell: Cell, data: Description) -> Use:
    return str(cell.settings.features), cell.settings.features_size, data
