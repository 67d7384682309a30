"""Tensors that live in a file, so that the system can take them out of memory while their client is idle."""

import mmap
import sys
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

import torch
from torch import Tensor, nn

_ZEROS = bytes(2**20)
_ALIGNMENT = 64


def footprint(model: nn.Module, copies_of_weights: int) -> int:
    """Bytes that a model takes in a `DiskOffload`, with the optimizer's copies."""
    weights = sum(weight.nbytes + _ALIGNMENT for weight in model.parameters())
    return copies_of_weights * weights + sum(buffer.nbytes + _ALIGNMENT for buffer in model.buffers())


class DiskOffload:
    """Offloads clients' tensors to one memory-mapped file, with an equal part for each client.

    The file has no name, so it is deleted when the process ends.
    """

    def __init__(self, folder: Path | None, parts: int, part_size: int) -> None:
        self._part_size = -(-part_size // len(_ZEROS)) * len(_ZEROS)
        self._used = [0] * parts
        with TemporaryFile(dir=folder) as file:
            for _ in range(parts * self._part_size // len(_ZEROS)):
                file.write(_ZEROS)  # A full disk raises here. A write through the map would crash instead.
            file.flush()
            self._map = mmap.mmap(file.fileno(), 0)

    def zeros_like(self, part: int, tensor: Tensor) -> Tensor:
        offset = part * self._part_size + self._used[part]
        self._used[part] += -(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT
        if self._used[part] > self._part_size or not tensor.numel():  # Phases may share parameters.
            return torch.zeros_like(tensor)
        flat = torch.frombuffer(self._map, dtype=tensor.dtype, count=tensor.numel(), offset=offset)
        return flat.as_strided(tensor.shape, torch.empty_like(tensor, device="meta").stride())

    def take(self, part: int, model: nn.Module) -> None:
        for tensor in chain(model.parameters(), model.buffers()):
            tensor.data = self.zeros_like(part, tensor).copy_(tensor.data)
        self.release(part)

    def release(self, part: int) -> None:
        """Frees the memory of one client's part. Its values remain in the file."""
        if sys.platform != "win32":
            self._map.madvise(mmap.MADV_DONTNEED, part * self._part_size, self._part_size)
