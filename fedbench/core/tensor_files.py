"""Writes tensors to a file."""

from typing import BinaryIO

import torch


def write_tensors(content: object, file: BinaryIO) -> None:
    """`torch.save`, which would hide a full disk behind an error of its own."""
    try:
        torch.save(content, file)
    except RuntimeError as error:
        raise error.__context__ if isinstance(error.__context__, OSError) else error from None
