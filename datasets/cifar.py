"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009), through torchvision, which checks the official checksums."""

from pathlib import Path

import numpy as np

from fedbench import Dataset, Description, NamedSource, Split


class Cifar10(NamedSource):
    name = "cifar10"
    description = Description(
        "6e1f96e28224919f", train_size=50_000, test_size=10_000, classes=10, shape=(3, 32, 32), mirror=True
    )
    loader = "CIFAR10"
    folder = "cifar-10-batches-py"

    def is_present(self, root: Path) -> bool:
        return (root / self.folder).is_dir()

    def read(self, root: Path, download: bool) -> Dataset:
        import torchvision  # It takes seconds to import, and planning a suite does not need it.

        loader = getattr(torchvision.datasets, self.loader)
        parts = (loader(root, train=train, download=download) for train in (True, False))
        train, test = (Split(part.data.transpose(0, 3, 1, 2), np.array(part.targets)) for part in parts)
        return Dataset(train, test)


class Cifar100(Cifar10):
    name = "cifar100"
    description = Description(
        "349dc516fcfd152b", train_size=50_000, test_size=10_000, classes=100, shape=(3, 32, 32), mirror=True
    )
    loader = "CIFAR100"
    folder = "cifar-100-python"
