"""A user's own images, in a folder for each class, and perhaps in one for each client above those."""

import os
import unicodedata
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from fedbench import MAX_DATASET_BYTES, Dataset, FileSource, InputError, Split

SUFFIXES = (
    ".bmp",
    ".gif",
    ".jfif",
    ".jpe",
    ".jpeg",
    ".jpg",
    ".pbm",
    ".pgm",
    ".png",
    ".pnm",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)
# Images that are not read. To skip them as stray files would lose data unnoticed.
UNREAD_SUFFIXES = (".avif", ".dcm", ".heic", ".heif", ".jp2", ".jxl", ".nii", ".npy", ".svg")
MAX_PIXELS = 80_000_000  # of one file
DEFAULT_MAX_SIDE = 224
LAYOUT = "train/<class>/<image> and test/<class>/<image>, or train/<client>/<class>/<image> for natural clients"

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # Pillow hands some others to outside programs.
_HIDDEN = (".", "__MACOSX", "@eaDir")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L")


@dataclass(frozen=True)
class Entry:
    path: Path
    split: str
    client: str | None
    label: str


class ImageFolder(FileSource):
    form = f"a folder, with {LAYOUT}"

    def accepts(self, path: Path) -> bool:
        return path.is_dir()

    def read(self, path: Path, image_size: int | None) -> Dataset:
        entries = list(_entries(path))
        train, test = ([entry for entry in entries if entry.split == split] for split in ("train", "test"))
        if train and not _has_train(path):
            _check_clients(path)
        classes, clients = _classes(path, train, test), _clients(train)

        headers = [_header(entry.path) for entry in train + test]
        channels = 1 if all(is_grey for is_grey, *_ in headers) else 3
        height, width = (median_low(header[side] for header in headers[: len(train)]) for side in (1, 2))
        scale = (image_size or min(DEFAULT_MAX_SIDE, max(height, width))) / max(height, width)
        shape = (channels, max(1, round(scale * height)), max(1, round(scale * width)))
        if len(entries) * np.prod(shape) > MAX_DATASET_BYTES:
            size = (
                f"{len(entries):,} images of {shape[1]}x{shape[2]} pass the limit of {MAX_DATASET_BYTES // 2**30} GiB"
            )
            raise InputError(f"{path}: {size}. Give a smaller `image_size`.")

        splits = [
            Split(_decode(part, shape), np.searchsorted(classes, [entry.label for entry in part]))
            for part in (train, test)
        ]
        owners = np.searchsorted(clients, [str(entry.client) for entry in train]) if clients else None
        return Dataset(splits[0], splits[1], owners, tuple(classes))


def _entries(root: Path) -> Iterator[Entry]:
    """A client's folder may lie above or below `train`. Images outside `train` and `test` are not the dataset's."""
    has_splits = _has_train(root)
    for folder, subfolders, files in os.walk(root, followlinks=True, onerror=_refuse):
        parts = [unicodedata.normalize("NFC", part) for part in Path(folder).relative_to(root).parts]
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(_HIDDEN))
        paths = [Path(folder, name) for name in sorted(files) if not name.startswith(".")]
        paths = [path for path in paths if path.suffix.lower() in SUFFIXES + UNREAD_SUFFIXES]
        depth = next((depth for depth, part in enumerate(parts[:2]) if part.lower() in ("train", "test")), None)
        if depth is None and len(parts) >= (1 if has_splits else 2):
            subfolders.clear()
        if depth is None or not paths:
            continue
        split = parts.pop(depth).lower()
        if len(parts) <= depth or len(parts) > 2:
            raise InputError(f"{paths[0]} does not lie directly in a class's folder. The layout is {LAYOUT}.")
        for path in paths:
            if path.suffix.lower() in UNREAD_SUFFIXES:
                raise InputError(f"{path}: this format is not read. Convert it to one of {', '.join(SUFFIXES)}.")
            yield Entry(path, split, parts[0] if len(parts) == 2 else None, parts[-1])


def _has_train(folder: Path) -> bool:
    return any(each.name.lower() == "train" for each in folder.iterdir())


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")


def _classes(root: Path, train: list[Entry], test: list[Entry]) -> list[str]:
    if not (train and test):
        raise InputError(f"{root} has no images under `{'test' if train else 'train'}`. The layout is {LAYOUT}.")
    classes = {entry.label for entry in train}
    if unseen := [entry for entry in test if entry.label not in classes]:
        raise InputError(f"{unseen[0].path.parent} is a class that has no training image. The layout is {LAYOUT}.")
    if len(classes) < 2:
        raise InputError(f"{root} has only one class")
    return sorted(classes)


def _check_clients(root: Path) -> None:
    """A client whose images lie outside a `train` of its own would go missing unnoticed."""
    for folder in sorted(root.iterdir()):
        if folder.is_dir() and folder.name.lower() != "test" and not folder.name.startswith(_HIDDEN):
            has_images = any(each.suffix.lower() in SUFFIXES for each in folder.glob("*/*"))
            if has_images and not _has_train(folder):
                raise InputError(f"{folder} has no `train`, as the other clients' folders have")


def _clients(train: list[Entry]) -> list[str]:
    owned, loose = ([entry for entry in train if (entry.client is None) == is_loose] for is_loose in (False, True))
    if owned and loose:
        raise InputError(f"{owned[0].path} lies one folder deeper than {loose[0].path}. The layout is {LAYOUT}.")
    return sorted({str(entry.client) for entry in owned})


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def _header(path: Path) -> tuple[bool, int, int]:
    """Whether it is grey, and its height and width when upright."""
    with _opened(path) as image:
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"it has {image.width}x{image.height} pixels, past the limit of {MAX_PIXELS:,}")
        if image.mode == "F":
            raise ValueError("its pixels are floating-point numbers of unknown range; save it with 8 or 16 bits")
        # To look for a PNG's orientation would decode it.
        is_turned = image.format != "PNG" and image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        return image.mode in _GREY_MODES, *(image.size if is_turned else image.size[::-1])


def _decode(entries: list[Entry], shape: tuple[int, int, int]) -> NDArray[np.uint8]:
    images = np.empty((len(entries), *shape), np.uint8)

    def decode(position: int) -> None:
        with _opened(entries[position].path) as opened:
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits at 255.
                image = Image.fromarray(np.rint(np.asarray(image).clip(0, 65535) / 257).astype(np.uint8))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            image = image.convert("L" if shape[0] == 1 else "RGB").resize(shape[:0:-1], Image.Resampling.BILINEAR)
            images[position] = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decode, range(len(entries))))
    return images
