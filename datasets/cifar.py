"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009), through torchvision, which checks the official checksums."""

from pathlib import Path

import numpy as np

from fedbench import Dataset, Description, NamedSource, Split

_TEN = "airplane automobile bird cat deer dog frog horse ship truck"
_HUNDRED = """
    apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus butterfly camel can castle
    caterpillar cattle chair chimpanzee clock cloud cockroach couch crab crocodile cup dinosaur dolphin elephant
    flatfish forest fox girl hamster house kangaroo keyboard lamp lawn_mower leopard lion lizard lobster man maple_tree
    motorcycle mountain mouse mushroom oak_tree orange orchid otter palm_tree pear pickup_truck pine_tree plain plate
    poppy porcupine possum rabbit raccoon ray road rocket rose sea seal shark shrew skunk skyscraper snail snake spider
    squirrel streetcar sunflower sweet_pepper table tank telephone television tiger tractor train trout tulip turtle
    wardrobe whale willow_tree wolf woman worm
"""


class Cifar10(NamedSource):
    name = "cifar10"
    description = Description(
        "6e1f96e28224919f",
        train_size=50_000,
        test_size=10_000,
        classes=10,
        shape=(3, 32, 32),
        mirror=True,
        class_names=tuple(_TEN.split()),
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
        "349dc516fcfd152b",
        train_size=50_000,
        test_size=10_000,
        classes=100,
        shape=(3, 32, 32),
        mirror=True,
        class_names=tuple(_HUNDRED.split()),
    )
    loader = "CIFAR100"
    folder = "cifar-100-python"
