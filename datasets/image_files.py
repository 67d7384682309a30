"""Decodes a user's image files into one array of bytes."""

import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from fedbench import InputError, Shape, as_bytes, white_of_depth

MAX_PIXELS = 80_000_000  # of one file

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # Pillow hands some others to outside programs.
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L")
_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B"}


@dataclass(frozen=True)
class Header:
    is_grey: bool
    height: int  # when upright
    width: int
    brightest: int  # if it has 16 bits, or else 0


def is_image(path: Path) -> bool:
    """By its contents."""
    try:
        Image.open(path, formats=_FORMATS).close()
    except UnidentifiedImageError:
        return False
    except (OSError, ValueError, Image.DecompressionBombError):  # `header` will say what is wrong with it.
        pass
    return True


def header(path: Path) -> Header:
    with _opened(path) as (image, content):
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"it has {image.width}x{image.height} pixels, past the limit of {MAX_PIXELS:,}")
        if image.mode == "F":
            raise ValueError("its pixels are floating-point numbers of unknown range; save it with 8 or 16 bits")
        is_grey = image.mode in _GREY_MODES
        if (deep := _deep_pixels(image, content)) is not None:
            return Header(is_grey, deep.shape[0], deep.shape[1], int(np.atleast_3d(deep)[..., :3].max()))
        # To ask a PNG for an orientation that it lacks would decode it.
        has_exif = image.format != "PNG" or b"eXIf" in content or b"type exif" in content
        is_turned = has_exif and image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        width, height = (ImageOps.exif_transpose(image) if is_turned else image).size
        return Header(is_grey, height, width, 0)


def decode(paths: Sequence[Path], shape: Shape, brightest: int) -> NDArray[np.uint8]:
    """`brightest` is the highest value in the dataset's 16-bit training images."""
    images, white = np.empty((len(paths), *shape), np.uint8), white_of_depth(brightest or 2**16)

    def decode_one(position: int) -> None:
        with _opened(paths[position]) as (opened, content):
            if (deep := _deep_pixels(opened, content)) is None:
                image = ImageOps.exif_transpose(opened)
            else:
                image = Image.fromarray(as_bytes(deep, white))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            image = image.convert("L" if shape[0] == 1 else "RGB").resize(
                (shape[2], shape[1]), Image.Resampling.BILINEAR
            )
            images[position] = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decode_one, range(len(paths))))
    return images


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Image.Image, bytes]]:
    """From memory: Pillow scrambles a rotated TIFF that it can map from its file."""
    try:
        content = path.read_bytes()
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            yield image, content
    except UnidentifiedImageError as error:
        raise InputError(f"{path} cannot be read as an image: it is damaged, or in another format") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def _deep_pixels(image: Any, content: bytes) -> NDArray[Any] | None:
    """The upright pixels of an image with 16 bits, or None for any other."""
    if image.mode.startswith("I"):
        return np.asarray(ImageOps.exif_transpose(image))
    layout = image.tile[0].args if image.format in ("PNG", "TIFF") else ""
    colours, _, order = (layout if isinstance(layout, str) else layout[0]).partition(";")
    if colours not in ("RGB", "RGBA") or order not in _OTHER_BYTE:
        return None
    # In colour, Pillow keeps only the high byte. Told that the bytes are in the other order, it keeps the low one.
    swapped = f"{colours};{_OTHER_BYTE[order]}"
    low: Any = Image.open(io.BytesIO(content), formats=_FORMATS)
    low.tile = [
        tile._replace(args=swapped if isinstance(layout, str) else (swapped, *tile.args[1:])) for tile in low.tile
    ]
    high_bytes, low_bytes = (np.asarray(ImageOps.exif_transpose(each), np.uint16) for each in (image, low))
    return high_bytes * 256 + low_bytes
