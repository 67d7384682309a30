"""Assigns images to the clients and the server. This depends on the seed and the data settings, never on the method."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fedbench.core.seeding import stream
from fedbench.core.settings import Settings
from fedbench.data import partition
from fedbench.data.arrays import UNLABELED, Dataset, Indices, Rows, Split
from fedbench.data.source import Description


@dataclass(frozen=True)
class Shard:
    images: Rows  # shuffled
    labels: Indices  # UNLABELED where nobody has labeled the image
    labeled: int  # Methods see the labels of the first `labeled` images, so smaller shares nest in larger ones.

    @classmethod
    def of(cls, split: Split, labeled: int) -> "Shard":
        return cls(Rows(split.images, np.arange(len(split))), split.labels, labeled)

    def __len__(self) -> int:
        return len(self.labels)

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

    @property
    def label_count(self) -> int:
        return sum(shard.labeled for shard in self.shards) + len(self.server_labeled or ())

    def without_labels(self) -> "Scenario":
        return replace(self, shards=[replace(shard, labeled=0) for shard in self.shards])


@dataclass(frozen=True)
class Sizes:
    train: int
    unlabeled: int  # training images that have no label in the dataset
    validation: int
    held_out: int  # images held out as public data, taken from the unlabeled ones first
    labels: int  # labels that methods can see
    at_server: int  # labeled images at the server

    @property
    def pool(self) -> int:
        return self.train - self.validation - self.held_out - self.at_server


def sizes(settings: Settings, data: Description) -> Sizes:
    return _sizes(settings, data.train_size, data.unlabeled)


def _sizes(settings: Settings, available: int, unlabeled: int) -> Sizes:
    train = settings.train_size or available
    unlabeled = round(train * unlabeled / available)
    validation = round(settings.validation * (train - unlabeled))
    held_out = round(settings.public * (train - validation)) if isinstance(settings.public, float) else 0
    labels = round(settings.labeled * (train - validation - max(held_out, unlabeled)))
    return Sizes(train, unlabeled, validation, held_out, labels, labels * (settings.labels_at == "server"))


def shares_are_whole(settings: Settings, data: Description) -> bool:
    """Whether rounding each client's share of the labels separately is certain to give the right total."""
    if settings.labeled == 1 or settings.labels_at == "server":
        return True
    size = sizes(settings, data)
    each, larger = divmod(size.pool, settings.clients)
    rounded = larger * round(settings.labeled * (each + 1)) + (settings.clients - larger) * round(
        settings.labeled * each
    )
    return settings.partition == "balanced" and rounded == size.labels


def impossibility(settings: Settings, data: Description, public: Description | None) -> tuple[str, str] | None:
    """The first setting that this dataset cannot satisfy, and the reason. None if all can be satisfied."""
    size = sizes(settings, data)
    smallest = settings.min_client_size if settings.partition == "per_class" else 1
    public_images = public.train_size if public else size.held_out
    if size.train > data.train_size:
        return "train_size", f"train_size is {size.train:,}, but the dataset has {data.train_size:,} training images"
    if (settings.test_size or 0) > data.test_size:
        return "test_size", f"test_size is {settings.test_size:,}, but the dataset has {data.test_size:,} test images"
    if settings.partition == "natural" and data.clients is None:
        return "partition", "a natural partition needs a subfolder for each client, or the array client_train"
    if settings.partition == "natural" and settings.clients != data.clients:
        return (
            "clients",
            f"the dataset has {data.clients} natural clients; to partition it anew, give `partition: balanced`",
        )
    if settings.validation and not size.validation:
        return (
            "validation",
            f"a validation share of {settings.validation:g} of {size.train - size.unlabeled:,} images is empty",
        )
    if (
        settings.partition == "classes"
        and not data.classes / settings.clients <= settings.classes_per_client <= data.classes
    ):
        fewest = -(-data.classes // settings.clients)
        cause = (
            f"{settings.clients} clients must each hold from {fewest} to {data.classes} of the {data.classes} classes"
        )
        return "classes_per_client", f"{cause}, but classes_per_client is {settings.classes_per_client}"
    if settings.labels_at == "server" and (size.at_server < 2 or size.pool < settings.clients * smallest):
        split = f"{size.at_server:,} images at the server and {size.pool:,} for {settings.clients:,} clients"
        return "labeled", f"with labels at the server, a labeled share of {settings.labeled:g} leaves {split}"
    if settings.clients * smallest > size.pool:
        need = f"{settings.clients:,} clients of at least {smallest:,} need {settings.clients * smallest:,} images"
        if settings.clients * smallest > data.train_size:
            culprit = "clients"
        elif settings.clients * smallest > size.train:
            culprit = "train_size"
        else:
            culprit = "public" if size.held_out > size.validation else "validation"
        return culprit, f"{need}, but the pool has {size.pool:,}"
    if not size.labels:
        return "labeled", f"a labeled share of {settings.labeled:g} leaves the {size.pool:,} images with no label"
    if public and public.fingerprint == data.fingerprint:
        return "public", "the public dataset is the clients' own; give a share such as 0.2 to hold images out"
    if isinstance(settings.public, float) and size.held_out < 2:
        return "public", f"a public share of {settings.public:g} holds out fewer than 2 images"
    if public_images and (settings.public_size or 0) > public_images:
        return "public_size", f"public_size is {settings.public_size:,}, but there are {public_images:,} public images"
    return None


def build(settings: Settings, seed: int, dataset: Dataset, public_dataset: Dataset | None = None) -> Scenario:
    labels = dataset.train.labels
    known, unknown = np.flatnonzero(labels != UNLABELED), np.flatnonzero(labels == UNLABELED)
    size = _sizes(settings, len(labels), len(unknown))

    def take(pool: Indices, count: int, purpose: str) -> tuple[Indices, Indices]:
        chosen, rest = partition.stratified_split(labels[pool], count, stream(seed, purpose))
        return pool[chosen], pool[rest]

    pool, _ = take(known, size.train - size.unlabeled, "train subset")
    validation, pool = take(pool, size.validation, "validation")
    unknown = stream(seed, "unlabeled subset").permutation(unknown)[: size.unlabeled]
    held_out, pool = take(pool, max(0, size.held_out - size.unlabeled), "held out")
    held_out, unknown = np.append(held_out, unknown[: size.held_out]), unknown[size.held_out :]
    server_labeled = None
    if size.at_server:
        at_server, pool = take(pool, size.at_server, "server's labels")
        server_labeled = dataset.train[at_server]

    dealt = _deal(settings, seed, dataset, pool, unknown)
    budgets = partition.sainte_lague([len(own) for own, _ in dealt], size.labels - size.at_server)
    shards = []
    for client, ((own, more), budget) in enumerate(zip(dealt, budgets.tolist(), strict=True)):
        if len(more):  # The order must not reveal which images have a hidden label and which have none.
            own = np.append(own[:budget], stream(seed, "shard", client).permutation(np.append(own[budget:], more)))
        shards.append(Shard(Rows(dataset.train.images, own), labels[own], budget))

    scored = dataset.train[validation] if size.validation else fixed_subset(dataset.test, settings.test_size)
    public = None
    if public_dataset or size.held_out:
        images = public_dataset.train.images if public_dataset else dataset.train.images[held_out]
        public = images[stream(seed, "public").permutation(len(images))[: settings.public_size]]
    return Scenario(dataset.classes, shards, scored, public, server_labeled)


def _deal(
    settings: Settings, seed: int, dataset: Dataset, known: Indices, unknown: Indices
) -> list[tuple[Indices, Indices]]:
    """Each client's labeled and unlabeled images.

    Unlabeled images have no class to skew by, so they are spread evenly.
    """
    labels, clients, rng = dataset.train.labels[known], settings.clients, stream(seed, "partition")
    if settings.partition == "natural":
        assert dataset.owners is not None
        first, second = (partition.natural(dataset.owners[part], clients) for part in (known, unknown))
    else:
        if not len(known):
            first = [known] * clients
        elif settings.partition == "classes":
            first = partition.by_classes(labels, clients, settings.classes_per_client, rng)
        elif settings.partition == "balanced":
            first = partition.balanced(labels, clients, settings.alpha, rng)
        else:
            first = partition.per_class(labels, clients, settings.alpha, settings.min_client_size, rng)
        second = partition.spread_evenly(len(unknown), [len(own) for own in first])
    return [(known[own], unknown[more]) for own, more in zip(first, second, strict=True)]


def partition_inputs(settings: Settings) -> dict[str, object]:
    """The settings that, together with the seed, decide which client holds which image."""
    keys = (
        "dataset",
        "train_size",
        "validation",
        "clients",
        "partition",
        "alpha",
        "min_client_size",
        "classes_per_client",
    )
    share = settings.public if isinstance(settings.public, float) else None
    at_server = settings.labeled if settings.labels_at == "server" else None
    return {key: getattr(settings, key) for key in keys} | {"public": share, "the server's share": at_server}


def participants(settings: Settings, seed: int, round_number: int) -> list[int]:
    """The clients of one round, drawn uniformly without replacement."""
    order = stream(seed, "schedule", round_number=round_number).permutation(settings.clients)
    return sorted(order[: participant_count(settings)].tolist())


def participant_count(settings: Settings) -> int:
    return max(1, round(settings.participation * settings.clients))


def fixed_subset(split: Split, size: int | None) -> Split:
    """A stratified subset that is the same for every seed."""
    if size is None or size >= len(split):
        return split
    return split[partition.stratified_split(split.labels, size, stream(0, "fixed subset"))[0]]
