"""MNIST (LeCun, Cortes and Burges) and Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), through torchvision."""

from pathlib import Path

from fedbench import Dataset, Description, NamedSource, Split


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
        "4a12043163ee67e4", train_size=60_000, test_size=10_000, classes=10, shape=(1, 28, 28), mirror=True
    )
    loader = folder = "FashionMNIST"
