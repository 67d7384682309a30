"""Splits labels over clients with Dirichlet class skew, and takes stratified subsets."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fedbench.data.arrays import Indices

Floats = NDArray[np.float64]

# Below this range the draw is already one-hot, and above it uniform. Going further only exhausts float64's precision.
_ALPHA_RANGE = (1e-6, 1e12)
_SCALING_STEPS = 100


def balanced(labels: Indices, clients: int, alpha: float, rng: np.random.Generator) -> list[Indices]:
    """A Dirichlet partition whose client sizes differ by at most one."""
    class_sizes = np.unique(labels, return_counts=True)[1]
    log_shares = _log_dirichlet(alpha, clients, len(class_sizes), rng)
    for _ in range(_SCALING_STEPS):  # Sinkhorn scaling: equalizes client sizes and keeps each class's total.
        log_shares = _normalize(_normalize(log_shares + np.log(class_sizes), axis=1), axis=0)
    counts = _round_columns(np.exp(log_shares), class_sizes)
    # Scaling alone fails at a small alpha, where a class sits on a single client.
    _level(counts, -(-len(labels) // clients))
    _level(counts, len(labels) // clients)
    return _deal(labels, counts, rng)


def per_class(labels: Indices, clients: int, alpha: float, min_size: int, rng: np.random.Generator) -> list[Indices]:
    """A Dirichlet partition that splits each class independently, so client sizes vary.

    The largest clients give images to those below `min_size`.
    """
    class_sizes = np.unique(labels, return_counts=True)[1]
    counts = _round_columns(np.exp(_log_dirichlet(alpha, clients, len(class_sizes), rng)), class_sizes)
    _level(counts, min_size)
    return _deal(labels, counts, rng)


def by_classes(labels: Indices, clients: int, classes_each: int, rng: np.random.Generator) -> list[Indices]:
    """A partition with `classes_each` classes per client.

    Each client takes the classes that the fewest clients hold so far, and each class is split evenly among its holders.
    """
    class_sizes = np.unique(labels, return_counts=True)[1]
    holds = np.zeros((clients, len(class_sizes)))
    holders = np.zeros(len(class_sizes))
    for own in holds:
        own[np.argsort(holders + rng.random(len(holders)))[:classes_each]] = 1
        holders += own
    return _deal(labels, _round_columns(holds, class_sizes), rng)


def natural(owners: Indices, clients: int) -> list[Indices]:
    """The indices of each client's own images, in their original order."""
    return np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners, minlength=clients))[:-1])


def stratified_split(labels: Indices, size: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """`size` indices that keep the class proportions of `labels`, and the remaining indices, both shuffled."""
    class_sizes = np.unique(labels, return_counts=True)[1]
    taken = largest_remainder(class_sizes / len(labels), size)
    chosen, rest = _deal(labels, np.stack([taken, class_sizes - taken]), rng)
    return chosen, rest


def long_tail(labels: Indices, ratio: float) -> Indices:
    """The indices that remain if the class sizes fall exponentially, from the largest class to 1 / `ratio` of it.

    Classes of one size fall in the order of their numbers. A class keeps its first images, and at least one.
    """
    classes, class_sizes = np.unique(labels, return_counts=True)
    ranks = np.argsort(np.argsort(-class_sizes, kind="stable"))
    limits = np.maximum(1, np.rint(class_sizes.max() * ratio ** (-ranks / max(1, len(classes) - 1))))
    return np.flatnonzero(rank_in_class(labels) < limits[np.searchsorted(classes, labels)])


def rank_in_class(labels: Indices) -> Indices:
    """For each entry, the number of earlier ones with its label."""
    order, ranks = np.argsort(labels, kind="stable"), np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def spread_evenly(count: int, sizes: Sequence[int]) -> list[Indices]:
    """Assigns the indices below `count` to the clients round-robin, starting with the smallest client."""
    turns = np.argsort(np.argsort(sizes, kind="stable"))
    return [np.arange(turn, count, len(sizes)) for turn in turns]


def sainte_lague(sizes: Sequence[int], total: int) -> Indices:
    """Whole numbers in proportion to `sizes` that sum to `total`. None decreases when `total` increases."""
    turns = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.bincount(owners[np.argsort(turns, kind="stable")[:total]], minlength=len(sizes))


def largest_remainder(shares: Floats, total: int) -> Indices:
    """Whole numbers in proportion to `shares` that sum to `total`."""
    exact = shares / shares.sum() * total
    counts: Indices = np.floor(exact).astype(np.int64)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return counts


def _log_dirichlet(alpha: float, clients: int, classes: int, rng: np.random.Generator) -> Floats:
    """Log Dirichlet samples (clients, classes), one per column.

    It uses Gamma(a) = Gamma(a + 1) * U^(1/a), which never underflows in log space.
    """
    alpha = float(np.clip(alpha, *_ALPHA_RANGE))
    shape = (clients, classes)
    return _normalize(np.log(rng.gamma(alpha + 1, size=shape)) - rng.exponential(size=shape) / alpha, axis=0)


def _normalize(log_values: Floats, axis: int) -> Floats:
    normalized: Floats = log_values - np.logaddexp.reduce(log_values, axis=axis, keepdims=True)
    return normalized


def _round_columns(shares: Floats, class_sizes: Indices) -> Indices:
    return np.stack([largest_remainder(column, size) for column, size in zip(shares.T, class_sizes, strict=True)], 1)


def _level(counts: Indices, size: int) -> None:
    """Moves images from the largest client to the smallest, until no client is above `size` or none is below it."""
    sizes = counts.sum(axis=1)
    while sizes.min() < size < sizes.max():
        giver, taker = sizes.argmax(), sizes.argmin()
        # Among the giver's classes, the one that the taker holds most of, so that the move adds little variety.
        label = np.lexsort((counts[giver], counts[taker], counts[giver] > 0))[-1]
        moved = min(counts[giver, label], sizes[giver] - size, size - sizes[taker])
        counts[[giver, taker], label] += [-moved, moved]
        sizes[[giver, taker]] += [-moved, moved]


def _deal(labels: Indices, counts: Indices, rng: np.random.Generator) -> list[Indices]:
    """Image indices for each row of `counts`. They are shuffled, since canonical order would reveal the labels."""
    order = rng.permutation(len(labels))
    owner = np.empty(len(labels), np.int64)
    owner[np.argsort(labels[order], kind="stable")] = np.repeat(
        np.tile(np.arange(len(counts)), counts.shape[1]), counts.T.ravel()
    )
    shards = np.split(order[np.argsort(owner, kind="stable")], np.cumsum(counts.sum(axis=1))[:-1])
    return [rng.permutation(shard) for shard in shards]
