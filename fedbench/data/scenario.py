"""Assigns images to the clients and the server. This depends on the seed and the data settings, never on the method."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fedbench.core.errors import Impossible
from fedbench.core.seeding import stream
from fedbench.core.settings import Settings
from fedbench.data import partition
from fedbench.data.arrays import NO_CLIENT, UNLABELED, Dataset, Indices, Rows, Split
from fedbench.data.dealing import deal, natural_clients
from fedbench.data.labeling import Labeling
from fedbench.data.own_partition import Partition
from fedbench.data.sizes import sizes_of


@dataclass(frozen=True)
class Shard:
    images: Rows  # shuffled
    labels: Indices  # UNLABELED where nobody has labeled the image
    labeled: int  # Methods see the labels of the first `labeled` images, so smaller shares nest in larger ones.
    noisy: Indices | None = None  # those labels as they were given, where that may differ from the truth

    @classmethod
    def of(cls, split: Split, labeled: int) -> "Shard":
        return cls(Rows(split.images, np.arange(len(split))), split.labels, labeled)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def given(self) -> Indices:
        """The labels that methods and probes see."""
        return (self.labels if self.noisy is None else self.noisy)[: self.labeled]

    @property
    def data(self) -> Split:
        return Split(self.images.gather(), self.labels)

    def class_counts(self, classes: int) -> Indices:
        """The number of images in each class, counting both visible and hidden labels."""
        return np.bincount(self.labels[self.labels != UNLABELED], minlength=classes)


@dataclass(frozen=True)
class Scenario:
    classes: int
    shards: list[Shard]
    scored: Split  # the validation images if there are any, else the test images
    public: NDArray[np.uint8] | None
    server_labeled: Split | None = None
    scored_owners: Indices | None = None  # each scored image's client, or NO_CLIENT, if clients have their own

    @property
    def label_count(self) -> int:
        return sum(shard.labeled for shard in self.shards) + len(self.server_labeled or ())

    def without_labels(self) -> "Scenario":
        return replace(self, shards=[replace(shard, labeled=0) for shard in self.shards])


def build(
    settings: Settings,
    seed: int,
    dataset: Dataset,
    public_dataset: Dataset | None = None,
    own: type[Partition] | None = None,
) -> Scenario:
    """Raises Impossible if the dataset cannot satisfy a setting. `own` is a user's partition, if the suite has one."""
    labels = dataset.train.labels
    available = _of_chosen_clients(settings, seed, dataset)
    known, unknown = available[labels[available] != UNLABELED], available[labels[available] == UNLABELED]
    size = sizes_of(settings, len(available), len(unknown), dataset.classes)
    if size.train > len(available):
        cause = f"train_size is {size.train:,}, but the {settings.clients:,} clients have {len(available):,} images"
        raise Impossible("train_size", cause)

    if settings.validation and not size.validation:
        raise Impossible("validation", f"the validation share is empty on the clients that seed {seed} draws")

    def take(pool: Indices, count: int, purpose: str) -> tuple[Indices, Indices]:
        chosen, rest = partition.stratified_split(labels[pool], count, stream(seed, purpose))
        return pool[chosen], pool[rest]

    pool, _ = take(known, size.train - size.unlabeled, "train subset")
    validation, pool = take(pool, size.validation, "validation")
    unknown = stream(seed, "unlabeled subset").permutation(unknown)[: size.unlabeled]
    held_out, pool = take(pool, max(0, size.held_out - size.unlabeled), "held out")
    held_out, unknown = np.append(held_out, unknown[: size.held_out]), unknown[size.held_out :]
    if settings.imbalance > 1:
        # Shuffled again, since the rare classes' images are all among the first.
        pool = stream(seed, "long tail").permutation(pool[partition.long_tail(labels[pool], settings.imbalance)])

    labeling, at_server = Labeling(settings, seed, dataset), pool[:0]
    if settings.labels_at == "server":
        if settings.labels_per_class:
            at_server = labeling.by_class(pool)
            pool = pool[~np.isin(pool, at_server)]
        else:
            at_server, pool = take(pool, labeling.budget(len(pool)), "server's labels")
    holdings = deal(labeling, pool, unknown, own)

    given = labeling.given(np.concatenate([at_server, *(labeled for labeled, _ in holdings)]))
    shards = []
    for labeled, rest in holdings:
        held = np.append(labeled, rest)
        shards.append(Shard(Rows(dataset.train.images, held), labels[held], len(labeled), given[labeled]))
    server_labeled = Split(dataset.train.images[at_server], given[at_server]) if len(at_server) else None
    scored = dataset.train[validation] if size.validation else fixed_subset(dataset.test, settings.test_size)
    scored_owners = None if size.validation else _test_owners(settings, seed, dataset)
    public = None
    if public_dataset or size.held_out:
        images = public_dataset.train.images if public_dataset else dataset.train.images[held_out]
        public = images[stream(seed, "public").permutation(len(images))[: settings.public_size]]
    return Scenario(dataset.classes, shards, scored, public, server_labeled, scored_owners)


def _of_chosen_clients(settings: Settings, seed: int, dataset: Dataset) -> Indices:
    """The training images in use: all, unless the suite takes only some of the data's own clients."""
    if settings.partition != "natural":
        return np.arange(len(dataset.train))
    assert dataset.owners is not None
    return np.flatnonzero(np.isin(dataset.owners, natural_clients(settings, seed, dataset.owners)))


def _test_owners(settings: Settings, seed: int, dataset: Dataset) -> Indices | None:
    """The client of each test image in use, numbered as the shards are. None unless the clients are the data's own."""
    if settings.partition != "natural" or dataset.test_owners is None:
        return None
    assert dataset.owners is not None
    owners = dataset.test_owners[_fixed_positions(dataset.test, settings.test_size)]
    taken = natural_clients(settings, seed, dataset.owners)
    return np.where(np.isin(owners, taken), np.searchsorted(taken, owners), NO_CLIENT)


def partition_inputs(settings: Settings) -> dict[str, object]:
    """The settings that, together with the seed, decide which client holds which image."""
    keys = ["dataset", "train_size", "validation", "imbalance", "clients", "partition", "alpha", "min_client_size"]
    keys += ["classes_per_client", "label_alpha"]
    budget = (settings.labels_per_class or settings.labeled, settings.labeled_clients)
    return {key: getattr(settings, key) for key in keys} | {
        "public": settings.public if isinstance(settings.public, float) else None,
        "the server's share": budget if settings.labels_at == "server" else None,
        "the labels that label_alpha deals": budget if settings.label_alpha else None,
    }


def participants(settings: Settings, seed: int, round_number: int) -> list[int]:
    """The clients of one round, drawn uniformly without replacement."""
    order = stream(seed, "schedule", round_number=round_number).permutation(settings.clients)
    return sorted(order[: participant_count(settings)].tolist())


def participant_count(settings: Settings) -> int:
    return max(1, round(settings.participation * settings.clients))


def fixed_subset(split: Split, size: int | None) -> Split:
    """A stratified subset that is the same for every seed."""
    positions = _fixed_positions(split, size)
    return split if len(positions) == len(split) else split[positions]


def _fixed_positions(split: Split, size: int | None) -> Indices:
    if size is None or size >= len(split):
        return np.arange(len(split))
    return partition.stratified_split(split.labels, size, stream(0, "fixed subset"))[0]
