"""A cell's checkpoint: torch's format, then a SHA-256 of it, because torch would load a flipped bit unnoticed."""

import hashlib
import logging
import os
from pathlib import Path
from typing import Any, BinaryIO

import torch

from fedbench.core.files import atomic
from fedbench.core.tensor_files import write_tensors

logger = logging.getLogger(__name__)

_LAYOUT = 3  # Raise it when what a checkpoint holds changes, as a cell's id may stay the same.
_DIGEST_BYTES = 32
_BLOCK_BYTES = 2**20


def save(state: dict[str, Any], path: Path) -> None:
    with atomic(path) as file:
        write_tensors(state | {"layout": _LAYOUT}, file)
        file.write(_digest(file, file.seek(0, os.SEEK_END)))


def load(path: Path) -> dict[str, Any] | None:
    """The saved state, or None if there is no usable checkpoint. Loading runs no code from the file."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        if _digest(file, path.stat().st_size - _DIGEST_BYTES) != file.read():
            logger.warning("%s is damaged, so its cell starts again.", path)
            return None
    state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    if state.pop("layout", None) != _LAYOUT:
        logger.warning("%s is from another version of FedBench, so its cell starts again.", path)
        return None
    return state


def _digest(file: BinaryIO, length: int) -> bytes:
    """The SHA-256 of the first `length` bytes. The file is left positioned just after them."""
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, length, _BLOCK_BYTES):
        digest.update(file.read(min(_BLOCK_BYTES, length - start)))
    return digest.digest()
