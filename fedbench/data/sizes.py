"""How many images a scenario has in each place, and which settings that rules out. It needs no dataset's files."""

from dataclasses import dataclass

from fedbench.core.settings import PARTITIONS, Settings
from fedbench.data.source import Description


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
    """The sizes before `imbalance`. If only some natural clients are taken, they count as of average size."""
    share = min(1, settings.clients / data.clients) if data.clients and settings.partition == "natural" else 1
    return sizes_of(settings, round(share * data.train_size), round(share * data.unlabeled), data.classes)


def sizes_of(settings: Settings, available: int, unlabeled: int, classes: int) -> Sizes:
    train = settings.train_size or available
    unlabeled = round(train * unlabeled / available)
    validation = round(settings.validation * (train - unlabeled))
    held_out = round(settings.public * (train - validation)) if isinstance(settings.public, float) else 0
    labels = round(settings.labeled * (train - validation - max(held_out, unlabeled)))
    labels = settings.labels_per_class * classes if settings.labels_per_class else labels
    return Sizes(train, unlabeled, validation, held_out, labels, labels * (settings.labels_at == "server"))


def shares_are_whole(settings: Settings, data: Description) -> bool:
    """Whether rounding each client's share separately is certain to give the right total, and each client a label."""
    if (settings.labeled == 1 and not data.unlabeled) or settings.labels_at == "server":
        return True
    size = sizes(settings, data)
    each, larger = divmod(size.pool, settings.clients)
    rounded = larger * round(settings.labeled * (each + 1)) + (settings.clients - larger) * round(
        settings.labeled * each
    )
    return settings.partition == "balanced" and rounded == size.labels >= settings.clients and not data.unlabeled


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
    if settings.partition == "natural" and settings.clients > (data.clients or 0):
        return (
            "clients",
            f"the dataset has {data.clients} natural clients; to partition it anew, give `partition: balanced`",
        )
    if problem := _impossible_labels(settings, size, data.classes):
        return problem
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
        if settings.labels_per_class:
            return "labels_per_class", f"with labels at the server, {settings.labels_per_class} a class leave {split}"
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


def _impossible_labels(settings: Settings, size: Sizes, classes: int) -> tuple[str, str] | None:
    for key in ("labeled_clients", "label_alpha"):
        if getattr(settings, key) and settings.labels_at == "server":
            return key, f"{key} says where the clients' labels lie, but `labels_at` is server"
    if (settings.labeled_clients or 0) > settings.clients:
        return (
            "labeled_clients",
            f"labeled_clients is {settings.labeled_clients:,}, but `clients` is {settings.clients:,}",
        )
    if settings.label_alpha and settings.partition not in set(PARTITIONS) - {"natural"}:
        return "label_alpha", "label_alpha moves images between clients, but this partition fixes who holds each one"
    if settings.label_alpha and settings.labeled_clients and not settings.labels_per_class:
        cause = (
            "`labeled` is a share of the labeled clients' shards, and label_alpha deals the labels before those exist"
        )
        return "label_alpha", f"{cause}. With `labeled_clients`, give the budget as `labels_per_class`"
    if settings.labels_per_class and size.labels > (pool := size.pool + size.at_server):
        need = f"{settings.labels_per_class:,} labels for each of {classes:,} classes are {size.labels:,}"
        return "labels_per_class", f"{need}, but the pool has {pool:,} images"
    return None


def needs_the_data(settings: Settings, data: Description) -> bool:
    """Whether only the dataset's own labels can tell if these settings are possible."""
    is_a_subset = settings.partition == "natural" and settings.clients != data.clients
    places_labels = settings.labels_per_class or settings.labeled_clients or settings.label_alpha
    return bool(places_labels or is_a_subset or settings.imbalance > 1 or settings.partition not in PARTITIONS)
