"""Deals the pool's images to the clients, and says which of each client's have labels."""

import numpy as np

from fedbench.core.errors import Impossible
from fedbench.core.seeding import stream
from fedbench.core.settings import Settings
from fedbench.data import own_partition, partition
from fedbench.data.arrays import UNLABELED, Indices
from fedbench.data.labeling import Labeling
from fedbench.data.own_partition import Partition

Holding = tuple[Indices, Indices]  # a client's labeled images and its others, as positions in the dataset


def deal(labeling: Labeling, known: Indices, unknown: Indices, own: type[Partition] | None) -> list[Holding]:
    """Each client's images. `known` are the pool's images that have a label in the dataset, and `unknown` the rest."""
    settings, seed, dataset = labeling.settings, labeling.seed, labeling.dataset
    labels, labeled = dataset.train.labels, None
    if own:
        shards, labeled = own_partition.apply(
            own, labeling, stream(seed, "pool").permutation(np.append(known, unknown))
        )
    else:
        if settings.label_alpha:
            labeled = labeling.by_class(known)
            known = known[~np.isin(known, labeled)]
        first = _split(labeling, known)
        if labeled is not None:
            first = list(map(np.append, _split_labels(labeling, labeled), first))
        # Images without a label have no class to skew by, so they are spread evenly.
        evenly = [unknown[part] for part in partition.spread_evenly(len(unknown), [len(each) for each in first])]
        shards = list(map(np.append, first, _split(labeling, unknown) if settings.partition == "natural" else evenly))

    is_labeled = np.zeros(len(labels), bool)
    if settings.labels_at == "clients":
        is_labeled[
            labeling.within([each[labels[each] != UNLABELED] for each in shards]) if labeled is None else labeled
        ] = True
    holdings = []
    for client, shard in enumerate(shards):
        rest = shard[~is_labeled[shard]]
        if (labels[rest] == UNLABELED).any():  # The order must not reveal which images have a hidden label.
            rest = stream(seed, "shard", client).permutation(rest)
        holdings.append((shard[is_labeled[shard]], rest))
    return holdings


def natural_clients(settings: Settings, seed: int, owners: Indices) -> Indices:
    """The data's own clients that the suite takes, in their order. Fewer clients lie within more."""
    return np.sort(stream(seed, "natural clients").permutation(owners.max() + 1)[: settings.clients])


def _split(labeling: Labeling, images: Indices) -> list[Indices]:
    settings, dataset = labeling.settings, labeling.dataset
    labels, clients, rng = dataset.train.labels[images], settings.clients, stream(labeling.seed, "partition")
    if settings.partition == "natural":
        assert dataset.owners is not None
        taken = natural_clients(settings, labeling.seed, dataset.owners)
        parts = partition.natural(np.searchsorted(taken, dataset.owners[images]), clients)
    elif not len(images):
        parts = [images] * clients
    elif settings.imbalance > 1 and len(images) < clients:
        raise Impossible("imbalance", f"this imbalance leaves {len(images):,} images for {clients:,} clients")
    elif settings.partition == "classes":
        parts = partition.by_classes(labels, clients, settings.classes_per_client, rng)
    elif settings.partition == "balanced":
        parts = partition.balanced(labels, clients, settings.alpha, rng)
    else:
        parts = partition.per_class(labels, clients, settings.alpha, settings.min_client_size, rng)
    return [images[part] for part in parts]


def _split_labels(labeling: Labeling, labeled: Indices) -> list[Indices]:
    """A Dirichlet partition of the labeled images alone, among the clients that have labels."""
    settings, labels = labeling.settings, labeling.dataset.train.labels[labeled]
    assert settings.label_alpha
    holders, rng = labeling.clients(range(settings.clients)), stream(labeling.seed, "partition of the labels")
    if settings.partition == "per_class":
        parts = partition.per_class(labels, len(holders), settings.label_alpha, 0, rng)
    else:
        parts = partition.balanced(labels, len(holders), settings.label_alpha, rng)
    of_client = dict(zip(holders, parts, strict=True))
    return [labeled[of_client.get(client, slice(0))] for client in range(settings.clients)]
