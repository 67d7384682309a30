"""The files that a command's workers read: each dataset, loaded and verified once, and any pretrained weights."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

from filelock import FileLock, Timeout
from rich.console import Console

from fedbench.cell import Cell
from fedbench.config import scenarios
from fedbench.core.errors import InputError
from fedbench.data import shared
from fedbench.models import saved
from fedbench.plugins import catalog, registry
from fedbench.store import Store

_PREFIX = ".shared-"


class Staging:
    """A temporary folder of the files that workers read.

    It is inside the output folder, and lasts as long as the command.
    """

    def __init__(self, out: Path, data_dir: Path, console: Console) -> None:
        self._out, self._data_dir, self._console = out.absolute(), data_dir, console
        self._downloads: dict[tuple[object, ...], Path] = {}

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

    def prepare_all(self, cells: Collection[Cell]) -> None:
        """Fetches what all the cells need, so that a missing dataset stops the command before any training."""
        for cell in cells:
            self.prepare(cell)
        scenarios.verify(
            cells, lambda cell: catalog.load(cell.settings.dataset, self._data_dir, cell.settings.image_size)
        )
        catalog.forget()

    def prepare(self, cell: Cell) -> Cell:
        """Fetches what the cell needs, and returns the cell with a local file for the weights that it starts from."""
        for reference, data in cell.datasets.items():
            if not shared.file_of(data, self.folder).exists():
                if catalog.needs_download(reference, self._data_dir):
                    self._console.print(f"Downloading {reference} to {self._data_dir}.", soft_wrap=True)
                dataset = catalog.load(
                    reference, self._data_dir, cell.settings.image_size if data is cell.data else None
                )
                if dataset.fingerprint != data.fingerprint:
                    raise InputError(f"{reference} has changed since this command started")
                shared.write(dataset, shared.file_of(data, self.folder))
        if cell.source:
            return cell.starting_from(Store(self._out).folder(cell.source.id).weights)
        name = cell.settings.init
        if name is None or not saved.is_hub_name(name):
            return cell
        use = (name, cell.settings.model, cell.data.shape, cell.settings.norm)
        if use not in self._downloads:
            self._downloads[use] = saved.download(name)
            saved.read(self._downloads[use], name).load_into(registry.backbone(*use[1:]))
        return cell.with_values({"init": str(self._downloads[use])})
