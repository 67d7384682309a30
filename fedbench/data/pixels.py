"""Brings a user's pixel values to bytes, on one scale for the whole dataset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_WHITES = (255, 1023, 4095, 16_383, 65_535)  # of 8, 10, 12, 14 and 16 bits
_MAX_OVERSHOOT = 0.4  # A resize passes its range at sharp edges, by up to this share of it.
_DARKEST_WHITE = 32  # Fractions that stay below this are on no usual scale, and would lose most of their digits.


def white_of_depth(brightest: int) -> int:
    """The largest value of the fewest bits that hold `brightest`. Cameras and scanners put 12 bits in 16-bit files."""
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
    """Whether they run from 0 to `white`, apart from what a resize adds."""
    low, high = float(images.min()), float(images.max())
    if low >= 0 and high <= white:
        return True
    is_near = -_MAX_OVERSHOOT * white <= low and high <= (1 + _MAX_OVERSHOOT) * white
    mean_share = 0.05 if high >= white else 0.01  # Images whose mean was subtracted pass it at the lower end only.
    return is_near and np.abs(images - images.clip(0, white)).mean(dtype=np.float64) <= mean_share * white


def as_bytes(images: NDArray[Any], white: int) -> NDArray[np.uint8]:
    """Scales pixels that run from 0 to `white` to bytes, and clips any beyond."""
    if images.dtype == np.uint8 and white == 255:
        return images
    scaled: NDArray[Any] = images * np.float32(255 / white)
    np.rint(scaled.clip(0, 255, out=scaled), out=scaled)
    return scaled.astype(np.uint8)


def on_white(images: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(N, C, H, W) whose last channel is alpha, without that channel."""
    colours, alpha = images[:, :-1].astype(np.uint16), images[:, -1:]
    flattened: NDArray[np.uint8] = (255 - ((255 - colours) * alpha + 127) // 255).astype(np.uint8)
    return flattened
