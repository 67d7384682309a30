"""Writes and reads a cell's checkpoint."""

import logging
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from fedbench.files import atomic

logger = logging.getLogger(__name__)


def save(state: Any, path: Path) -> None:
    with atomic(path) as file:
        torch.save(state, file)


def load(path: Path) -> dict[str, Any] | None:
    """None if there is no usable checkpoint. Loading runs no code from the file."""
    if not path.exists():
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch.load would not notice a flipped bit.
                raise zipfile.BadZipFile("wrong checksum")
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, ValueError) as error:
        logger.warning("%s is damaged (%s), so its cell starts again.", path, error)
        return None
    return state
