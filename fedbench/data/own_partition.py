"""A user's own split of the images into clients and labels, and the checks on what it returns."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fedbench.core.errors import Impossible, located
from fedbench.core.seeding import seeded_globals, stream, torch_seed
from fedbench.data.arrays import UNLABELED, Indices, Split
from fedbench.data.labeling import Labeling


class Partition(ABC):
    """A way to split the pool of training images among the clients. Images are named by their position in `pool`."""

    @abstractmethod
    def split(self, pool: Split, clients: int, rng: np.random.Generator) -> Sequence[ArrayLike]:
        """The positions of each client's images. Every image must go to exactly one client."""

    def choose_labels(
        self, pool: Split, shards: list[Indices], count: int, rng: np.random.Generator
    ) -> ArrayLike | None:
        """The positions of the `count` images that keep their labels, or None to leave that to the suite's settings."""
        return None


def apply(kind: type[Partition], labeling: Labeling, images: Indices) -> tuple[list[Indices], Indices | None]:
    """Each client's shuffled images, and the labeled ones if the class chooses them, as positions in the dataset."""
    settings, seed = labeling.settings, labeling.seed
    try:
        with seeded_globals(torch_seed(seed, "own partition")):
            own = kind()
    except (Exception, SystemExit) as error:
        raise Impossible("partition", located(error, kind.split.__code__.co_filename)) from error

    def call(function: Callable[..., Any], check: Callable[[Any], Any], *arguments: object) -> Any:
        place = f"{inspect.getfile(function)}:{function.__code__.co_firstlineno}"
        try:
            with seeded_globals(torch_seed(seed, function.__name__)):
                result = function(labeling.dataset.train[images], *arguments, stream(seed, function.__name__))
        except (Exception, SystemExit) as error:
            raise Impossible("partition", located(error, inspect.getfile(function))) from error
        try:
            return check(result)
        except ValueError as error:
            raise Impossible("partition", f"{place}: `{function.__name__}` {error}") from None

    shards = call(own.split, lambda result: _as_shards(result, settings.clients, len(images)), settings.clients)
    labeled, has_label = None, labeling.dataset.train.labels[images] != UNLABELED
    if settings.labels_at == "clients" and type(own).choose_labels is not Partition.choose_labels:
        if key := next((key for key in ("labels_per_class", "labeled_clients") if getattr(settings, key)), None):
            raise Impossible(key, f"{type(own).__name__} chooses the labels itself, so give `labeled` and not {key}")
        if (count := labeling.budget(has_label.sum())) < has_label.sum():  # The ceiling has nothing to choose.
            copies = [shard.copy() for shard in shards]
            labeled = call(own.choose_labels, lambda result: _as_labeled(result, has_label, count), copies, count)
    # Shuffled, since a share of the labels is a shard's first images, and the user's order may follow the classes.
    shuffled = [stream(seed, "own shard", client).permutation(images[shard]) for client, shard in enumerate(shards)]
    return shuffled, None if labeled is None else images[labeled]


def _as_shards(result: Any, clients: int, images: int) -> list[Indices]:
    if not isinstance(result, Sequence | np.ndarray):
        raise ValueError(f"must return a list with an array for each client, not a {type(result).__name__}")
    if len(result) != clients:
        raise ValueError(f"returns {len(result):,} shards, but `clients` is {clients:,}")
    shards = [_as_positions(part, images) for part in result]
    uses = np.bincount(np.concatenate(shards), minlength=images)
    for verb, wrong in (("repeats", np.flatnonzero(uses > 1)), ("loses", np.flatnonzero(uses == 0))):
        if len(wrong):
            raise ValueError(f"{verb} {len(wrong):,} of the {images:,} images, such as that at position {wrong[0]}")
    return shards


def _as_labeled(result: Any, has_label: Any, count: int) -> Indices | None:
    if result is None:
        return None
    chosen = _as_positions(result, len(has_label))
    if not len(chosen) == len(np.unique(chosen)) == count:
        raise ValueError(
            f"must return {count:,} different images, and returns {len(np.unique(chosen)):,} in {len(chosen):,}"
        )
    if not has_label[chosen].all():
        raise ValueError("returns an image that has no label in the dataset")
    return chosen


def _as_positions(given: Any, images: int) -> Indices:
    positions = np.asarray(given)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise ValueError("must give images as a flat array of whole numbers; `np.flatnonzero` makes one from a mask")
    if positions.size and not 0 <= positions.min() <= positions.max() < images:
        raise ValueError(
            f"gives positions from {positions.min()} to {positions.max()}, but the pool has {images:,} images"
        )
    return positions.astype(np.int64)
