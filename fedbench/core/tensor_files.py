"""Writes tensors to a file."""

from typing import BinaryIO

import torch


def write_tensors(content: object, file: BinaryIO) -> None:
    """Like `torch.save`, but a full disk raises its OSError, which torch would hide behind a RuntimeError."""
    try:
        torch.save(content, file)
    except RuntimeError as error:
        raise error.__context__ if isinstance(error.__context__, OSError) else error from None
