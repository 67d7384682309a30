"""A dataset in memory, in canonical order."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Shape = tuple[int, ...]  # an image's channels, height and width, or a vector's length

MAX_DATASET_BYTES = 16 * 2**30  # the largest dataset that is read
UNLABELED = -1  # the label of an image that has none
NO_CLIENT = -1  # the owner of a test image that is no client's own


@dataclass(frozen=True)
class Split:
    """Images with their labels."""

    images: NDArray[Any]  # bytes (N, channels, height, width), or float32 vectors (N, D)
    labels: Indices  # (N,), from 0 to classes - 1, or UNLABELED

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, indices: Indices | slice) -> "Split":
        return Split(self.images[indices], self.labels[indices])

    def canonical(self) -> "Split":
        """The same split, sorted by label and then by image, so that no result depends on where a copy came from."""
        return self.in_order(self.canonical_order())

    def canonical_order(self, ties: Indices | None = None) -> Indices:
        """The positions in the order of `canonical`. Equal images of one class are sorted by `ties`."""
        rows = np.ascontiguousarray(self.images).reshape(len(self), -1)
        keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
        if ties is None:
            by_image = np.argsort(keys, kind="stable")
        else:
            by_tie = np.argsort(ties, kind="stable")
            by_image = by_tie[np.argsort(keys[by_tie], kind="stable")]
        return by_image[np.argsort(self.labels[by_image], kind="stable")]

    def in_order(self, order: Indices) -> "Split":
        return Split(np.ascontiguousarray(self.images.take(order, axis=0)), self.labels[order].astype(np.int64))


@dataclass(frozen=True)
class Rows:
    """A subset of a dataset's images, held as indices until `gather` copies them."""

    source: NDArray[Any]
    positions: Indices

    def gather(self, part: Indices | slice = slice(None)) -> NDArray[Any]:
        return np.asarray(self.source).take(self.positions[part], axis=0)


@dataclass(frozen=True)
class Dataset:
    """A training and a test split, as a data source returns them."""

    train: Split
    test: Split
    owners: Indices | None = None  # each training image's client, numbered from 0, if the data has natural ones
    class_names: tuple[str, ...] = ()
    client_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # sentences on how its files were read, and on what was left out
    test_owners: Indices | None = None  # each test image's client, or -1, if clients have test images of their own

    def canonical(self) -> "Dataset":
        order = self.train.canonical_order()
        owners = None if self.owners is None else self.owners[order].astype(np.int64)
        test_order = self.test.canonical_order(self.test_owners)
        test_owners = None if self.test_owners is None else self.test_owners[test_order].astype(np.int64)
        train, test = self.train.in_order(order), self.test.in_order(test_order)
        return replace(self, train=train, test=test, owners=owners, test_owners=test_owners)

    @property
    def classes(self) -> int:
        """The number of classes."""
        return int(self.train.labels.max()) + 1

    @property
    def shape(self) -> Shape:
        """The channels, height and width of an image, or the length of a vector."""
        return tuple(self.train.images.shape[1:])

    def repeated_test_images(self) -> int:
        """The number of test images that are also training images."""
        tested = Counter(image.tobytes() for image in self.test.images)
        return sum(tested.pop(image.tobytes(), 0) for image in self.train.images)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for split in (self.train, self.test):
            digest.update(repr(split.images.shape).encode())
            digest.update(np.ascontiguousarray(split.images).data)
            digest.update(split.labels.astype("<i8").data)
        for owners in (self.owners, self.test_owners):
            if owners is not None:
                digest.update(owners.astype("<i8").data)
        return digest.hexdigest()[:16]


def is_unlabeled(name: str) -> bool:
    """Whether a class name, such as "unlabeled", marks images that have no label."""
    return name.strip().casefold() in ("unlabeled", "unlabelled", "-1", "")


def check_class_names(names: Iterable[str]) -> None:
    """Raises ValueError for two names that are one class spelled in two ways."""
    first: dict[str, str] = {}
    for name in sorted(names):
        twin = first.setdefault(unicodedata.normalize("NFC", name).strip().casefold(), name)
        if twin != name:
            raise ValueError(f"the classes {twin!r} and {name!r} differ only in case or spacing. Merge or rename them")
