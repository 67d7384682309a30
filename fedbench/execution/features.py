"""Turns images into a frozen encoder's features, and keeps those in the data folder for every later command."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from rich.console import Console

from fedbench.cell import Cell
from fedbench.core.digests import digest
from fedbench.core.errors import InputError
from fedbench.core.files import UNREADABLE_ARCHIVE, atomic
from fedbench.core.torch_internals import cpu_has_bfloat16
from fedbench.data import scenario, vectors
from fedbench.data.arrays import Dataset, Indices, Split
from fedbench.evaluation.classifiers import weights_hash
from fedbench.execution import devices, gpus
from fedbench.execution.estimate import in_words
from fedbench.models import pretrained
from fedbench.training.batches import as_float

SECONDS_BETWEEN_SAVES = 15
_BATCH_PIXELS = 2**17  # for each core, after resizing. A larger batch leaves the processor's cache.
_GPU_BYTES = 2**27  # of the images that one process takes to the GPU
_FORMAT = 1  # Raise it when `Pretrained.forward` computes something else.


def reading(cell: Cell) -> tuple[object, ...]:
    """Cells that agree in this read the same images through the same encoder."""
    own = cell.settings
    sizes = (own.train_size, own.test_size, own.validation, own.public, own.public_size, own.imbalance)
    return own.features, own.features_size, cell.data, cell.public_data, cell.seed, own.partition, own.clients, *sizes


def used_images(cell: Cell, dataset: Dataset, public: Dataset | None) -> tuple[Indices, Indices]:
    """The images that the cell reads, of its own dataset and of its public one. Test images follow training images."""

    def numbered(data: Dataset) -> Dataset:
        numbers = np.arange(len(data.train) + len(data.test))
        train, test = np.split(numbers, [len(data.train)])
        return replace(data, train=Split(train, data.train.labels), test=Split(test, data.test.labels))

    # Who gets which image does not change which are used, and a user's own partition would look at the pixels.
    kind = "natural" if cell.settings.partition == "natural" else "balanced"
    settings = replace(cell.settings, partition=kind, labeled_clients=None, label_alpha=None, labels_per_class=None)
    settings = replace(settings, labeled=1, labels_at="clients")
    built = scenario.build(settings, cell.seed, numbered(dataset), public and numbered(public))
    own = [built.scored.images, *(shard.images.positions for shard in built.shards)]
    shared = np.empty(0, np.int64) if built.public is None else built.public.astype(np.int64)
    return (np.concatenate(own), shared) if public else (np.concatenate([*own, shared]), shared[:0])


class Extractor:
    """One encoder at one size. Its cache has a folder for each dataset, with a file for every few seconds of work."""

    def __init__(self, name: str, size: int | None, data_dir: Path, device: str, console: Console) -> None:
        self._encoder = pretrained.encoder(name)((3, 32, 32), size, download=True).eval()
        self._data_dir, self._device, self._console = data_dir, device, console
        self.fingerprint = weights_hash([self._encoder])

    def encode(self, dataset: Dataset, wanted: Indices, title: str) -> Dataset:
        """The dataset as scaled features. Those of the images that are not wanted are NaN."""
        key = digest(
            [_FORMAT, dataset.fingerprint, self._encoder.name, self.fingerprint, self._encoder.preprocessing], 16
        )
        folder, count = self._data_dir / "features" / key, len(dataset.train)
        features = np.full((count + len(dataset.test), self._encoder.width), np.nan, np.float32)

        def missing() -> Indices:
            _read(folder, features)
            return wanted.compress(np.isnan(features[wanted, 0]))

        def image(number: int) -> NDArray[np.uint8]:
            found: NDArray[np.uint8] = (
                dataset.train.images[number] if number < count else dataset.test.images[number - count]
            )
            return found

        if len(missing()):
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # Features reveal much of an image.
            lock = FileLock(folder.with_suffix(".lock"))
            try:
                lock.acquire(timeout=0)
            except Timeout:
                self._say(f"Waiting for another command, which is extracting the features of {title}.")
                lock.acquire()
            try:
                self._extract(missing(), image, features, folder, title)
            finally:
                lock.release()
        train, test = np.split(vectors.scaled(features), [count])
        return replace(dataset, train=Split(train, dataset.train.labels), test=Split(test, dataset.test.labels))

    def _extract(
        self,
        todo: Indices,
        image: Callable[[int], NDArray[np.uint8]],
        features: NDArray[np.float32],
        folder: Path,
        title: str,
    ) -> None:
        if not len(todo):
            return
        self._say(f"Extracting features of {len(todo):,} images of {title}, into {folder}. A stopped command resumes.")
        on_cpu, started, saved = self._device == "cpu", time.monotonic(), 0
        last_save = started
        size = max(1, _BATCH_PIXELS // self._encoder.size**2 if on_cpu else _GPU_BYTES // image(0).nbytes)
        starts = range(0, len(todo), size)

        def extracted(start: int) -> NDArray[np.float32]:
            work = (self._encoder, np.stack([image(each) for each in todo[start : start + size]]), self._device)
            return _features_of(*work) if on_cpu else gpus.apart(_features_of, *work)

        with _thread_for_each_core() if on_cpu else nullcontext() as pool:
            for start, found in zip(starts, (pool.map if pool else map)(extracted, starts), strict=True):
                if not np.isfinite(found).all():
                    raise InputError(f"{self._encoder.name} gives values that are not finite on {title}")
                done = start + len(found)
                features[todo[start:done]] = found
                if done == len(todo) or time.monotonic() - last_save > SECONDS_BETWEEN_SAVES:
                    _write(folder, todo[saved:done], features)
                    saved, last_save = done, time.monotonic()
                    left = in_words((last_save - started) * (len(todo) / done - 1))
                    self._say(f"Features: {done:,} of {len(todo):,}" + f", about {left} left" * (done < len(todo)))

    def _say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)


@contextmanager
def _thread_for_each_core() -> Iterator[ThreadPoolExecutor]:
    """Each takes batches of its own. Threads that share a batch wait for each other whenever a core has other work."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(devices.cores(), initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _features_of(encoder: pretrained.Pretrained, images: NDArray[np.uint8], device: str) -> NDArray[np.float32]:
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=device == "cpu" and cpu_has_bfloat16()):
        features: NDArray[np.float32] = (
            encoder.to(device)(as_float(torch.from_numpy(images).to(device))).float().cpu().numpy()
        )
    return features


def coverage(parts: Iterable[Indices]) -> tuple[Indices, str]:
    """All these images, and a name for that set."""
    numbers = np.unique(np.concatenate(list(parts)))
    return numbers, hashlib.sha256(numbers.tobytes()).hexdigest()[:8]


def _write(folder: Path, numbers: Indices, features: NDArray[np.float32]) -> None:
    with atomic(folder / f"{coverage([numbers])[1]}.npz", durable=False) as file:
        np.savez(file, numbers=numbers, features=features[numbers])


def _read(folder: Path, features: NDArray[np.float32]) -> None:
    """Fills in what the folder holds. A damaged file fails its checksum, and its images are extracted again."""
    for path in sorted(folder.glob("[!.]*.npz")):
        try:
            with np.load(path) as stored:
                features[stored["numbers"]] = stored["features"]
        except UNREADABLE_ARCHIVE:
            path.unlink(missing_ok=True)
