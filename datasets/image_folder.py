"""A user's own images, in a folder for each class, and perhaps in one for each client above those."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from fedbench import (
    MAX_DATASET_BYTES,
    UNLABELED,
    Dataset,
    FileSource,
    InputError,
    Shape,
    Split,
    check_class_names,
    is_unlabeled,
)

from . import image_files

# A file with one of these suffixes must be readable. Any other counts if its contents are an image.
SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
# Images that are not read. To skip them as stray files would lose data unnoticed.
UNREAD_SUFFIXES = (".avif", ".dcm", ".heic", ".heif", ".jp2", ".jxl", ".nii", ".npy", ".svg")
DEFAULT_MAX_SIDE = 224
LAYOUT = "train/<class>/<image> and test/<class>/<image>, or train/<client>/<class>/<image> for natural clients"

_HIDDEN = (".", "__MACOSX", "@eaDir")
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_VALIDATION = ("val", "valid", "validation")
_HOW_TO_SPLIT = "To make a split, move the class folders into `train`, and a fifth of each one's images into `test`."


@dataclass(frozen=True)
class Entry:
    path: Path
    above: str | None  # the folder that holds its split's, unless that is the dataset's own
    below: tuple[str, ...]  # the folders from its split's down to it

    @property
    def label(self) -> str:
        return self.below[-1]

    @property
    def client(self) -> str | None:
        return self.above or (self.below[0] if len(self.below) == 2 else None)


class ImageFolder(FileSource):
    form = f"a folder, with {LAYOUT}"

    def accepts(self, path: Path) -> bool:
        return path.is_dir()

    def read(self, path: Path, image_size: int | None) -> Dataset:
        notes: list[str] = []
        train, test = _splits(path, notes)
        classes, clients = _classes(path, train, test), _clients(train)
        headers = [image_files.header(entry.path) for entry in train + test]
        shape = _shape(headers, len(train), image_size)
        if len(headers) * np.prod(shape) > MAX_DATASET_BYTES:
            size = (
                f"{len(headers):,} images of {shape[1]}x{shape[2]} pass the limit of {MAX_DATASET_BYTES // 2**30} GiB"
            )
            raise InputError(f"{path}: {size}. Give a smaller `image_size`.")

        brightest = max(header.brightest for header in headers[: len(train)])
        numbers = {name: number for number, name in enumerate(classes)}
        train_split, test_split = (
            Split(
                image_files.decode([entry.path for entry in part], shape, brightest),
                np.array([numbers.get(entry.label, UNLABELED) for entry in part]),
            )
            for part in (train, test)
        )
        owners = np.searchsorted(clients, [str(entry.client) for entry in train]) if clients else None
        test_owners = _test_owners(test, clients, notes)
        return Dataset(train_split, test_split, owners, tuple(classes), tuple(clients), tuple(notes), test_owners)


def _shape(headers: list[image_files.Header], train_size: int, image_size: int | None) -> Shape:
    height = median_low(header.height for header in headers[:train_size])
    width = median_low(header.width for header in headers[:train_size])
    scale = (image_size or min(DEFAULT_MAX_SIDE, max(height, width))) / max(height, width)
    channels = 1 if all(header.is_grey for header in headers) else 3
    return channels, max(1, round(scale * height)), max(1, round(scale * width))


def _splits(root: Path, notes: list[str]) -> tuple[list[Entry], list[Entry]]:
    """The training and the test images. A folder beside `train`, or else each client's, has the splits' folders."""
    homes = [root] if _named(root, "train") else [each for each in _subfolders(root) if each.name.lower() != "test"]
    if not any(_named(home, "train") for home in homes):
        raise InputError(f"{root} has no images under `train`. The layout is {LAYOUT}. {_HOW_TO_SPLIT}")
    for home in homes:  # A client's images outside a `train` of its own would go missing unnoticed.
        if not _named(home, "train") and any(each.suffix.lower() in SUFFIXES for each in home.glob("*/*")):
            raise InputError(f"{home} has no `train`, as the other clients' folders have")
    homes = list(dict.fromkeys([*homes, root]))
    train_folders = [folder for home in homes for folder in _named(home, "train")]
    test_folders = [folder for home in homes for folder in _named(home, "test")]
    if not test_folders and (test_folders := [folder for home in homes for folder in _named(home, *_VALIDATION)]):
        notes.append(f"`{test_folders[0].name}` serves as the test set.")
    used = {*homes, *train_folders, *test_folders}
    if unused := sorted({folder.name for home in homes for folder in _subfolders(home) if folder not in used}):
        notes.append(f"These folders lie beside `train` and are not used: {', '.join(unused)}.")

    strays: list[Path] = []
    train, test = (
        _without_wrappers([entry for folder in folders for entry in _entries(folder, root, strays)])
        for folders in (train_folders, test_folders)
    )
    if len({entry.above for entry in train}) == 1:  # One folder around all the training images is no client's.
        train, test = ([replace(entry, above=None) for entry in part] for part in (train, test))
    if strays:
        notes.append(f"Files that are no images are not used: {len(strays):,}, such as {strays[0].name}.")
    if not (train and test):
        advice = f" {_HOW_TO_SPLIT}" * bool(train)
        raise InputError(
            f"{root} has no images under `{'test' if train else 'train'}`. The layout is {LAYOUT}.{advice}"
        )
    _check_depths(train, test)
    return train, test


def _subfolders(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if each.is_dir() and not each.name.startswith(_HIDDEN))


def _named(folder: Path, *names: str) -> list[Path]:
    return [each for each in _subfolders(folder) if each.name.lower() in names]


def _entries(split: Path, root: Path, strays: list[Path]) -> Iterator[Entry]:
    above = None if split.parent == root else unicodedata.normalize("NFC", split.parent.name)
    for folder, subfolders, files in os.walk(split, followlinks=True, onerror=_refuse):
        below = [unicodedata.normalize("NFC", part) for part in Path(folder).relative_to(split).parts]
        # Unlabeled images may lie at any depth within their folder.
        depth = next((depth for depth, part in enumerate(below, 1) if is_unlabeled(part)), len(below))
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(_HIDDEN))
        for name in sorted(name for name in files if not name.startswith(".") and name.lower() not in _SYSTEM_FILES):
            path = Path(folder, name)
            if path.suffix.lower() in UNREAD_SUFFIXES:
                raise InputError(f"{path}: this format is not read. Convert it to one of {', '.join(SUFFIXES)}.")
            if path.suffix.lower() in SUFFIXES or image_files.is_image(path):
                yield Entry(path, above, tuple(below[:depth]))
            else:
                strays.append(path)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")


def _without_wrappers(entries: list[Entry]) -> list[Entry]:
    """A level of folders that all have one name, such as `images` in each class, tells neither client nor class."""
    for level, rest in ((-1, slice(-1)), (0, slice(1, None))):
        labeled = {entry for entry in entries if not (entry.below and is_unlabeled(entry.label))}
        names = {entry.below[level] if len(entry.below) > 1 else None for entry in labeled}
        if len(names) == 1 and None not in names:
            entries = [
                replace(entry, below=entry.below[rest])
                if len(entry.below) > 1 and entry.below[level] in names
                else entry
                for entry in entries
            ]
    return entries


def _check_depths(train: list[Entry], test: list[Entry]) -> None:
    for entry in train + test:
        if not 1 <= len(entry.below) <= (1 if entry.above else 2):
            raise InputError(f"{entry.path} does not lie directly in a class's folder. The layout is {LAYOUT}.")
    nested, tested = [entry for entry in train + test if len(entry.below) == 2], {entry.label for entry in test}
    is_outer_the_class = tested <= {entry.below[0] for entry in nested} and not tested <= {
        entry.label for entry in train
    }
    if is_outer_the_class or any(len(entry.below) == 2 for entry in test):
        outer, inner = nested[0].below
        raise InputError(
            f"{nested[0].path.parent} is ambiguous: either '{outer}' or '{inner}' could be the class. "
            f"Move each image directly into its class's folder. The layout is {LAYOUT}. "
            "Where clients have test images of their own, it is <client>/train/<class> and <client>/test/<class>."
        )


def _classes(root: Path, train: list[Entry], test: list[Entry]) -> list[str]:
    classes = {entry.label for entry in train if not is_unlabeled(entry.label)}
    try:
        check_class_names({*classes, *(entry.label for entry in test)})
    except ValueError as error:
        raise InputError(f"{root}: {error}") from None
    if unseen := next((entry for entry in test if entry.label not in classes), None):
        cause = "has no labels to score" if is_unlabeled(unseen.label) else "is a class that has no training image"
        raise InputError(f"{unseen.path.parent} {cause}. The layout is {LAYOUT}.")
    if len(classes) < 2:
        raise InputError(f"{root} has only one class")
    return sorted(classes)


def _clients(train: list[Entry]) -> list[str]:
    owned, loose = ([entry for entry in train if (entry.client is None) == is_loose] for is_loose in (False, True))
    if owned and loose:
        raise InputError(f"{owned[0].path} lies one folder deeper than {loose[0].path}. The layout is {LAYOUT}.")
    return sorted({str(entry.client) for entry in owned})


def _test_owners(test: list[Entry], clients: list[str], notes: list[str]) -> NDArray[np.int64] | None:
    """The number of each test image's client, or -1. None if no client has test images of its own."""
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(clients)}
    if untrained := sorted({entry.above for entry in test if entry.above and entry.above not in numbers}):
        notes.append(
            f"These folders have no training image, so their test images are no client's own: {', '.join(untrained)}."
        )
    owners = np.array([numbers.get(entry.above, -1) for entry in test])
    return owners if (owners >= 0).any() else None
