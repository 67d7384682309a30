"""Says in words what a dataset holds."""

from collections.abc import Sequence

from fedbench.data.source import Description

_MAX_NAMES = 20


def contents(name: str, data: Description) -> str:
    unlabeled = f" ({data.unlabeled:,} of them without a label)" * bool(data.unlabeled)
    shape = data.image_shape or data.shape
    kind = "vectors" if len(shape) == 1 else "images"
    images = f"{data.train_size:,} training{unlabeled} and {data.test_size:,} test {kind}"
    clients = f", {data.clients} clients" * bool(data.clients)
    sentences = [f"{name}: {images} of {'x'.join(map(str, shape))}, {data.classes} classes{clients}."]
    sentences += [f"Classes: {_listed(data.class_names)}."] * bool(data.class_names)
    sentences += [f"Clients: {_listed(data.client_names)}."] * bool(data.client_names)
    return " ".join([*sentences, *data.notes, *cautions(data)])


def cautions(data: Description) -> list[str]:
    """Warnings about the dataset that affect how its accuracies should be read."""
    found = [f"These classes have no test image: {_listed(data.untested)}."] * bool(data.untested)
    repeated = f"{data.repeated:,} of its {data.test_size:,} test images are also training images."
    return found + [repeated] * bool(data.repeated)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MAX_NAMES]) + f" and {len(names) - _MAX_NAMES:,} more" * (len(names) > _MAX_NAMES)
