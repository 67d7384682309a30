"""Converts a user's pixel values to bytes, on one scale for the whole dataset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_WHITES = (255, 1023, 4095, 16_383, 65_535)  # of 8, 10, 12, 14 and 16 bits
_MAX_OVERSHOOT = 0.4  # Resizing overshoots the pixel range at sharp edges, by up to this share of the range.
# Non-integer pixels that all stay below this fit no usual range, and would lose most of their precision as bytes.
_DARKEST_WHITE = 32


def white_of_depth(brightest: int) -> int:
    """The white level of the smallest bit depth that holds `brightest`.

    Cameras and scanners put 12 bits in 16-bit files.
    """
    return next((white for white in _WHITES if brightest <= white), _WHITES[-1])


def white_of(images: NDArray[Any]) -> int | None:
    """The value that stands for white, or None if the images fit no usual range."""
    low, high = images.min(), images.max()
    if fits(images, 1):
        return 1
    is_whole = images.dtype.kind != "f" or not (images % 1).any()
    if fits(images, 255) and (high >= _DARKEST_WHITE or (is_whole and low >= 0)):
        return 255
    return white_of_depth(int(high)) if is_whole and low >= 0 and high <= _WHITES[-1] else None


def fits(images: NDArray[Any], white: int) -> bool:
    """Whether the pixels lie between 0 and `white`, allowing for the overshoot of a resize."""
    low, high = float(images.min()), float(images.max())
    if low >= 0 and high <= white:
        return True
    is_near = -_MAX_OVERSHOOT * white <= low and high <= (1 + _MAX_OVERSHOOT) * white
    mean_share = 0.05 if high >= white else 0.01  # Mean-subtracted images leave the range at its lower end only.
    return is_near and np.abs(images - images.clip(0, white)).mean(dtype=np.float64) <= mean_share * white


def as_bytes(images: NDArray[Any], white: int) -> NDArray[np.uint8]:
    """Scales pixels that run from 0 to `white` to bytes, and clips any beyond."""
    if images.dtype == np.uint8 and white == 255:
        return images
    scaled: NDArray[Any] = images * np.float32(255 / white)
    np.rint(scaled.clip(0, 255, out=scaled), out=scaled)
    return scaled.astype(np.uint8)


def on_white(images: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Composites images (N, C, H, W) onto white, and drops their last channel, which is alpha."""
    colours, alpha = images[:, :-1].astype(np.uint16), images[:, -1:]
    flattened: NDArray[np.uint8] = (255 - ((255 - colours) * alpha + 127) // 255).astype(np.uint8)
    return flattened
