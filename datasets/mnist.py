"""MNIST (LeCun, Cortes and Burges) and Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), through torchvision."""

import gzip
from dataclasses import replace
from pathlib import Path

import numpy as np

from fedbench import Dataset, Description, NamedSource, Split

_WRITERS_FILE, _WRITER_COLUMN = "qmnist-train-labels-idx2-int.gz", 2


class Mnist(NamedSource):
    name = "mnist"
    description = Description(
        "ca83630553e309f5", train_size=60_000, test_size=10_000, classes=10, shape=(1, 28, 28), mirror=False
    )
    loader = folder = "MNIST"

    def is_present(self, root: Path) -> bool:
        return len(list((root / self.folder / "raw").glob("*-ubyte"))) >= 4

    def read(self, root: Path, download: bool) -> Dataset:
        import torchvision  # It takes seconds to import, and planning a suite does not need it.

        loader = getattr(torchvision.datasets, self.loader)
        try:
            parts = [loader(root, train=train, download=download) for train in (True, False)]
        except (AssertionError, LookupError, TypeError) as error:  # What torchvision raises on a wrong header.
            raise ValueError("not an IDX file") from error
        train, test = (Split(part.data.numpy()[:, None], part.targets.numpy()) for part in parts)
        return Dataset(train, test)


class FashionMnist(Mnist):
    name = "fashion_mnist"
    description = Description(
        "4a12043163ee67e4",
        train_size=60_000,
        test_size=10_000,
        classes=10,
        shape=(1, 28, 28),
        mirror=True,
        class_names=(
            "T-shirt/top",
            "Trouser",
            "Pullover",
            "Dress",
            "Coat",
            "Sandal",
            "Shirt",
            "Sneaker",
            "Bag",
            "Ankle boot",
        ),
    )
    loader = folder = "FashionMNIST"


class MnistWriters(Mnist):
    """MNIST with its writers as clients. QMNIST (Yadav and Bottou, 2019) recovered who wrote each digit."""

    name = "mnist_writers"
    description = replace(
        Mnist.description, fingerprint="4e4a59caef8f1397", clients=539, same_images=Mnist.description.fingerprint
    )
    folder = "QMNIST"

    def is_present(self, root: Path) -> bool:
        return Mnist().is_present(root) and (root / self.folder / "raw" / _WRITERS_FILE).exists()

    def read(self, root: Path, download: bool) -> Dataset:
        from torchvision.datasets import QMNIST, utils

        digits, home = Mnist().read(root, download), root / self.folder / "raw"
        _, (address, checksum) = QMNIST.resources["train"]
        if download:
            utils.download_url(address, home, _WRITERS_FILE, checksum)
        if not utils.check_integrity(home / _WRITERS_FILE, checksum):
            raise ValueError(f"{_WRITERS_FILE} has the wrong checksum")
        # After a header of three numbers, there are eight for each of MNIST's images, in its order.
        table = np.frombuffer(gzip.decompress((home / _WRITERS_FILE).read_bytes()), ">i4")[3:].reshape(-1, 8)
        return replace(digits, owners=np.unique(table[:, _WRITER_COLUMN], return_inverse=True)[1])
