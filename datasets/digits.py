"""The 8x8 handwritten digits (Alpaydin and Kaynak, 1998) that scikit-learn bundles, so no network is needed."""

from pathlib import Path

import numpy as np

from fedbench import Dataset, Description, NamedSource, Split


class Digits(NamedSource):
    name = "digits"
    description = Description(
        "a68e8a13d52b01b3", train_size=1437, test_size=360, classes=10, shape=(1, 8, 8), mirror=False
    )

    def is_present(self, root: Path) -> bool:
        return True

    def read(self, root: Path, download: bool) -> Dataset:
        from sklearn.datasets import load_digits

        bundled = load_digits()
        images = np.rint(bundled.images[:, None] * (255 / 16)).astype(np.uint8)
        everything = Split(images, bundled.target).canonical()
        # There is no official split, so every fifth image in canonical order is a test image.
        position = np.arange(len(everything))
        return Dataset(everything[position[position % 5 > 0]], everything[position[::5]])
