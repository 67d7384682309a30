"""A dataset in memory, in canonical order, and the .npz format."""

import hashlib
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedbench.errors import InputError
from fedbench.files import atomic

Indices = NDArray[np.int64]
Shape = tuple[int, int, int]  # channels, height, width

MAX_DATASET_BYTES = 16 * 2**30
_NPZ_KEYS = ("x_train", "y_train", "x_test", "y_test")


@dataclass(frozen=True)
class Split:
    images: NDArray[np.uint8]  # (N, channels, height, width)
    labels: Indices  # (N,), from 0 to classes - 1

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, indices: Indices | slice) -> "Split":
        return Split(self.images[indices], self.labels[indices])

    def canonical(self) -> "Split":
        """Sorted by label, then by image bytes, so that no result depends on where a copy came from."""
        return self.in_order(self.canonical_order())

    def canonical_order(self) -> Indices:
        rows = np.ascontiguousarray(self.images).reshape(len(self), -1)
        by_image = np.argsort(rows.view(f"V{rows.shape[1]}").ravel(), kind="stable")
        return by_image[np.argsort(self.labels[by_image], kind="stable")]

    def in_order(self, order: Indices) -> "Split":
        return Split(np.ascontiguousarray(self.images.take(order, axis=0)), self.labels[order].astype(np.int64))


@dataclass(frozen=True)
class Rows:
    """Some images of a dataset, not yet copied out of it."""

    source: NDArray[np.uint8]
    positions: Indices

    def gather(self, part: Indices | slice = slice(None)) -> NDArray[np.uint8]:
        return np.asarray(self.source).take(self.positions[part], axis=0)


@dataclass(frozen=True)
class Dataset:
    train: Split
    test: Split
    owners: Indices | None = None  # each training image's client, numbered from 0, if the data has natural ones
    class_names: tuple[str, ...] = ()

    def canonical(self) -> "Dataset":
        order = self.train.canonical_order()
        owners = None if self.owners is None else self.owners[order].astype(np.int64)
        return Dataset(self.train.in_order(order), self.test.canonical(), owners, self.class_names)

    @property
    def classes(self) -> int:
        return int(self.train.labels.max()) + 1

    @property
    def shape(self) -> Shape:
        _, channels, height, width = self.train.images.shape
        return channels, height, width

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for split in (self.train, self.test):
            digest.update(repr(split.images.shape).encode())
            digest.update(np.ascontiguousarray(split.images).data)
            digest.update(split.labels.astype("<i8").data)
        if self.owners is not None:
            digest.update(self.owners.astype("<i8").data)
        return digest.hexdigest()[:16]


def read_npz(path: Path) -> Dataset:
    """Reads `x_train`, `y_train`, `x_test` and `y_test`. Labels are renumbered from 0, in sorted order."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_DATASET_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_DATASET_BYTES // 2**30} GiB")
        with np.load(path) as arrays:
            if missing := [key for key in _NPZ_KEYS if key not in arrays]:
                raise ValueError(f"it lacks {', '.join(missing)}; it holds {', '.join(arrays) or 'nothing'}")
            return _as_dataset({key: np.asarray(arrays[key]) for key in _NPZ_KEYS})
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read as an .npz dataset: {error}") from error


def write_npz(dataset: Dataset, path: Path) -> None:
    train, test = dataset.train, dataset.test
    with atomic(path) as file:
        np.savez(file, x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels)


def _as_dataset(arrays: dict[str, NDArray[Any]]) -> Dataset:
    x_train, x_test = _as_images(arrays["x_train"], arrays["x_test"])
    y_train = _as_labels("y_train", arrays["y_train"], len(x_train))
    y_test = _as_labels("y_test", arrays["y_test"], len(x_test))
    classes = np.unique(y_train)
    if len(classes) < 2:
        raise ValueError("y_train has only one class")
    if unseen := set(y_test.tolist()) - set(classes.tolist()):
        raise ValueError(f"y_test has the label {min(unseen)!r}, which y_train lacks")
    train, test = Split(x_train, np.searchsorted(classes, y_train)), Split(x_test, np.searchsorted(classes, y_test))
    return Dataset(train, test, class_names=tuple(classes.astype(str).tolist()))


def _as_images(train: NDArray[Any], test: NDArray[Any]) -> list[NDArray[np.uint8]]:
    """Both splits as (N, channels, height, width) bytes, under one reading of their layout and range."""
    if train.shape[1:] != test.shape[1:]:
        raise ValueError(f"x_train has shape {train.shape} but x_test has shape {test.shape}")
    if not train.size or not test.size:
        raise ValueError("x_train or x_test is empty")
    if train.ndim == 3:
        splits = [train[:, None], test[:, None]]
    elif train.ndim == 4 and train.shape[3] in (1, 3):
        splits = [train.transpose(0, 3, 1, 2), test.transpose(0, 3, 1, 2)]
    elif train.ndim == 4 and train.shape[1] in (1, 3):
        splits = [train, test]
    else:
        raise ValueError(
            f"x_train has shape {train.shape}; images are (N, H, W), (N, H, W, C) or (N, C, H, W), with C 1 or 3"
        )
    if any(split.dtype.kind not in "buif" for split in splits):
        raise ValueError("x_train and x_test must hold numbers")
    low, high = np.min([train.min(), test.min()]), np.max([train.max(), test.max()])
    if (train.max() <= 1) != (test.max() <= 1):
        raise ValueError(f"x_train goes up to {train.max()} but x_test to {test.max()}; scale both alike")
    if low >= 0 and high <= 1:
        return [np.rint(split * np.float32(255)).astype(np.uint8) for split in splits]
    if low >= 0 and high <= 255:
        return [(np.rint(split) if split.dtype.kind == "f" else split).astype(np.uint8) for split in splits]
    raise ValueError(f"pixels run from {low} to {high}; save them unnormalized, from 0 to 255 or from 0 to 1")


def _as_labels(name: str, labels: NDArray[Any], count: int) -> NDArray[Any]:
    if labels.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} has shape {labels.shape}; it needs one label for each of {count} images")
    if labels.dtype.kind in "if" and not np.all((labels >= 0) & (labels == np.rint(labels))):
        raise ValueError(f"{name} must hold class names or whole numbers from 0; the key `labeled` hides labels")
    return labels.ravel()
