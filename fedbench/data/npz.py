"""Datasets in an .npz file, under the names and shapes that people save them with."""

import re
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedbench.core.errors import InputError
from fedbench.core.files import atomic
from fedbench.data import pixels, vectors
from fedbench.data.arrays import (
    MAX_DATASET_BYTES,
    NO_CLIENT,
    UNLABELED,
    Dataset,
    Indices,
    Split,
    check_class_names,
    is_unlabeled,
)

Arrays = dict[str, NDArray[Any]]

_REQUIRED = ("x_train", "y_train", "x_test", "y_test")
_OPTIONAL = ("x_unlabeled", "client_train", "client_unlabeled", "client_test")
_KINDS = {"x": "x", "images": "x", "y": "y", "labels": "y", "client": "client", "clients": "client"}
_SPLITS = {"train": "train", "test": "test", "unlabeled": "unlabeled", "unlabelled": "unlabeled"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")
_HOW_TO_SPLIT = "To make a split: `x_train, x_test, y_train, y_test = sklearn.model_selection.train_test_split(x, y)`."


def read_npz(path: Path) -> Dataset:
    """Reads a dataset from an .npz file. Labels are renumbered from 0, in sorted order."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_DATASET_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_DATASET_BYTES // 2**30} GiB")
        with np.load(path) as stored:
            return from_arrays(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read as an .npz dataset: {error}") from error


def from_arrays(stored: Mapping[str, Any]) -> Dataset:
    """The dataset in these named arrays. Raises ValueError with the cause if there is none."""
    names = _roles(list(stored))
    notes = [f"{names['x_test']} serves as the test set."] * (_role(names["x_test"]) != "x_test")
    if unused := [name for name in stored if name not in names.values()]:
        notes.append(f"These arrays are not used: {', '.join(unused)}.")
    return _as_dataset({role: _read(stored, name) for role, name in names.items()}, notes)


def write_npz(dataset: Dataset, path: Path) -> None:
    train, test = dataset.train, dataset.test
    given = {"client_train": dataset.owners, "client_test": dataset.test_owners}
    owners: dict[str, Any] = {role: array for role, array in given.items() if array is not None}
    with atomic(path) as file:
        np.savez(file, x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels, **owners)


def _role(name: str) -> str | None:
    """The standard name of an array, or None. For example, `X_train` and `train_images` both give `x_train`."""
    words = re.split(r"[_ -]", name.lower())
    orders = (words, words[::-1]) if len(words) == 2 else ()
    return next(
        (f"{_KINDS[kind]}_{_SPLITS[split]}" for kind, split in orders if kind in _KINDS and split in _SPLITS), None
    )


def _roles(names: list[str]) -> dict[str, str]:
    """Maps each standard name to the file's array. A validation split stands in for a missing test split."""
    found = {name: name for name in names if name in _REQUIRED + _OPTIONAL}
    for name in names:
        role = _role(name)
        if role and found.get(role) != role and found.setdefault(role, name) != name:
            raise ValueError(f"both {found[role]} and {name} could be {role}")
    if "x_test" not in found and {"x_val", "y_val"} <= found.keys():
        found |= {f"{kind}_test": found[f"{kind}_val"] for kind in ("x", "y", "client") if f"{kind}_val" in found}
    if missing := [role for role in _REQUIRED if role not in found]:
        advice = f". {_HOW_TO_SPLIT}" * ("x_test" in missing)
        raise ValueError(f"it lacks {', '.join(missing)}; it holds {', '.join(names) or 'nothing'}{advice}")
    return {role: found[role] for role in _REQUIRED + _OPTIONAL if role in found}


def _read(stored: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(stored[name])
    except ValueError as error:
        if "inhomogeneous" in str(error):
            raise ValueError(f"the entries of {name} differ in their length or shape") from None
        if "allow_pickle" not in str(error):
            raise
        remedy = "Save labels with `.astype(str)` or `.astype(int)`, and images or vectors of one size with `np.stack`"
        raise ValueError(
            f"{name} holds Python objects, as a pandas column does, and those are not read. {remedy}"
        ) from None
    array = np.array(array.tolist()) if array.dtype == object else array  # a pandas column that was never saved
    try:
        return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array
    except UnicodeDecodeError:
        raise ValueError(f"{name} holds bytes that are not UTF-8. Decode them before you save them") from None


def _as_dataset(arrays: Arrays, notes: list[str]) -> Dataset:
    if "x_unlabeled" in arrays and not arrays["x_unlabeled"].size:
        arrays = {role: array for role, array in arrays.items() if not role.endswith("unlabeled")}
    images = _as_images({role: array for role, array in arrays.items() if role.startswith("x_")}, notes)
    y_train, y_test = (_as_labels(f"y_{split}", arrays, len(images[f"x_{split}"])) for split in ("train", "test"))
    # A missing value in a table becomes one of these strings, and -1 becomes an unsigned type's largest value.
    gaps = {"nan", "NaN", "None", "<NA>", *([np.iinfo(y_train.dtype).max] if y_train.dtype.kind == "u" else [])}
    has_label = ~_lacks_label(y_train, gaps - set(y_test.tolist()))
    classes = np.unique(y_train[has_label])
    if len(classes) < 2:
        raise ValueError("y_train has only one class" if len(classes) else "y_train has no label")
    if _lacks_label(y_test).any():
        raise ValueError("y_test has images without a label, and those cannot be scored")
    names = tuple(classes.astype(str).tolist())
    check_class_names([*names, *np.unique(y_test).astype(str).tolist()])
    if unseen := set(y_test.tolist()) - set(classes.tolist()):
        raise ValueError(f"y_test has the label {min(unseen)!r}, which y_train lacks")

    train = Split(images["x_train"], np.where(has_label, np.searchsorted(classes, y_train), UNLABELED))
    if (more := images.get("x_unlabeled")) is not None:
        train = Split(np.concatenate([train.images, more]), np.append(train.labels, np.full(len(more), UNLABELED)))
    clients, owners = _owners(arrays)
    test = Split(images["x_test"], np.searchsorted(classes, y_test))
    client_names = tuple(clients.astype(str).tolist())
    return Dataset(train, test, owners, names, client_names, tuple(notes), _test_owners(arrays, clients))


def _owners(arrays: Arrays) -> tuple[NDArray[Any], Indices | None]:
    """The clients as the arrays name them, and the number of each training image's client."""
    if not {"client_train", "client_unlabeled"} & arrays.keys():
        return np.empty(0), None
    parts = [_clients_of(split, arrays) for split in ("train", "unlabeled")]
    return np.unique(np.concatenate([part for part in parts if len(part)]), return_inverse=True)


def _test_owners(arrays: Arrays, clients: NDArray[Any]) -> Indices | None:
    """The number of each test image's client, or NO_CLIENT."""
    if "client_test" not in arrays:
        return None
    if not len(clients):
        raise ValueError("client_test needs client_train, which names the client of each training image")
    numbers: dict[object, int] = dict.fromkeys((NO_CLIENT, str(NO_CLIENT), ""), NO_CLIENT)
    # One array may hold the number 3 where the other holds 3.0 or "3".
    numbers |= {key: number for number, name in enumerate(clients.tolist()) for key in (name, str(name))}
    owners = []
    for name in _clients_of("test", arrays).tolist():
        if (number := numbers.get(name, numbers.get(str(name)))) is None:
            remedy = "Give -1 for a test image that is no client's own"
            raise ValueError(f"client_test names the client {name!r}, which has no training image. {remedy}")
        owners.append(number)
    return np.array(owners) if max(owners) != NO_CLIENT else None


def _clients_of(split: str, arrays: Arrays) -> NDArray[Any]:
    count, given = len(arrays.get(f"x_{split}", ())), arrays.get(f"client_{split}", np.empty(0))
    if given.shape not in ((count,), (count, 1)):
        found = f", but it has shape {given.shape}" * (f"client_{split}" in arrays)
        raise ValueError(f"client_{split} must name a client for each of the {count} images of x_{split}{found}")
    return given.ravel()


def _as_images(splits: Arrays, notes: list[str]) -> Arrays:
    """Each split as vectors, or as bytes (N, channels, height, width) with the layout and the range of x_train."""
    train = splits["x_train"]
    for role, split in splits.items():
        if split.shape[1:] != train.shape[1:]:
            raise ValueError(f"x_train has shape {train.shape} but {role} has shape {split.shape}")
        if not split.size or split.dtype.kind not in "buif":
            raise ValueError(f"{role} must hold numbers" if split.size else f"{role} is empty")
    if train.ndim == 2:
        return {role: _as_vectors(role, split) for role, split in splits.items()}
    axis, white = _channel_axis(train.shape), _white(splits)
    images = {
        role: pixels.as_bytes(split[:, None] if axis is None else np.moveaxis(split, axis, 1), white)
        for role, split in splits.items()
    }
    if white > 255:
        notes.append(f"Its pixels are read as running from 0 to {white:,}.")
    if images["x_train"].shape[1] != 4:
        return images
    notes.append("Its fourth channel is read as alpha, and what is transparent becomes white.")
    return {role: pixels.on_white(split) for role, split in images.items()}


def _as_vectors(role: str, rows: NDArray[Any]) -> NDArray[np.float32]:
    if rows.dtype.kind != "f" or rows.shape[1] < 2:
        remedy = "Vectors are (N, D) floats with D above 1. Give flattened images their height and width again"
        raise ValueError(f"{role} has shape {rows.shape} and holds {rows.dtype}. {remedy}")
    if not (is_finite := np.isfinite(rows).all(1)).all():
        raise ValueError(f"{role} holds NaN or infinity, first in the vector at position {is_finite.argmin()}")
    return vectors.scaled(rows.astype(np.float64)).astype(np.float32)  # type: ignore[type-var]


def _channel_axis(shape: tuple[int, ...]) -> int | None:
    if len(shape) == 3:
        return None
    for counts in ((1, 3), (4,)) if len(shape) == 4 else ():
        for axis in (3, 1):
            if shape[axis] in counts:
                return axis
    raise ValueError(f"x_train has shape {shape}; images are (N, H, W), (N, H, W, C) or (N, C, H, W), with C 1, 3 or 4")


def _white(splits: Arrays) -> int:
    whites = {role: pixels.white_of(split) for role, split in splits.items()}
    for role, white in whites.items():
        if white is None:
            found = f"the pixels of {role} run from {splits[role].min():g} to {splits[role].max():g}"
            raise ValueError(f"{found}; save them unnormalized, with black at 0 and white at 1 or 255")
        # Above 8 bits, a test image may be brighter than any training image, and is then clipped.
        if min(white, 256) != min(whites["x_train"] or 0, 256):
            highest = f"x_train goes up to {splits['x_train'].max():g} but {role} to {splits[role].max():g}"
            raise ValueError(f"{highest}; scale both alike")
    return whites["x_train"] or 0


def _as_labels(role: str, arrays: Arrays, count: int) -> NDArray[Any]:
    labels = arrays[role]
    if labels.ndim == 2 and len(labels) == count and labels.shape[1] > 1:
        if labels.dtype.kind not in "buif" or not np.isin(labels, (0, 1)).all() or labels.sum(1).max() > 1:
            raise ValueError(f"{role} has shape {labels.shape} and is not one-hot; an image has at most one class")
        return np.where(labels.any(1), labels.argmax(1), UNLABELED)
    if labels.shape not in ((count,), (count, 1)):
        raise ValueError(f"{role} has shape {labels.shape}; it needs one label for each of {count} images")
    labels = np.where(np.isnan(labels), UNLABELED, labels) if labels.dtype.kind == "f" else labels
    if labels.dtype.kind in "if" and not np.all((labels >= UNLABELED) & (labels == np.rint(labels))):
        raise ValueError(f"{role} must hold class names or whole numbers from 0, with -1 for an image with no label")
    return labels.ravel()


def _lacks_label(labels: NDArray[Any], gaps: Collection[object] = ()) -> NDArray[np.bool_]:
    values = np.unique(labels).tolist()
    return np.isin(labels, [each for each in values if each in (UNLABELED, *gaps) or is_unlabeled(str(each))])
