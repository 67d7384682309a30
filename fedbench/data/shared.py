"""Stores a verified dataset as one memory-mapped file, so that all processes share one copy in memory."""

from collections.abc import Callable
from pathlib import Path

import torch

from fedbench.core.files import atomic
from fedbench.core.tensor_files import write_tensors
from fedbench.data.arrays import Dataset, Split
from fedbench.data.source import Description

Loader = Callable[[Description], Dataset]


def file_of(data: Description, folder: Path) -> Path:
    return folder / f"{data.fingerprint}{data.encoded}.pt"


def write(dataset: Dataset, path: Path) -> None:
    arrays = (dataset.train.images, dataset.train.labels, dataset.test.images, dataset.test.labels)
    owners = (dataset.owners, dataset.test_owners)
    with atomic(path, durable=False) as file:
        write_tensors([None if array is None else torch.from_numpy(array) for array in arrays + owners], file)


def loader(folder: Path) -> Loader:
    def load(data: Description) -> Dataset:
        tensors = torch.load(file_of(data, folder), mmap=True, weights_only=True)
        arrays = [tensor.numpy() for tensor in tensors[:4]]
        owners, test_owners = (None if tensor is None else tensor.numpy() for tensor in tensors[4:])
        return Dataset(Split(*arrays[:2]), Split(*arrays[2:]), owners, test_owners=test_owners)

    return load
