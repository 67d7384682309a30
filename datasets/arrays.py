"""A user's own arrays in an .npz file."""

from pathlib import Path

from fedbench import Dataset, FileSource, read_npz


class Npz(FileSource):
    form = "FILE.npz, with x_train, y_train, x_test and y_test"

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() == ".npz"

    def read(self, path: Path) -> Dataset:
        return read_npz(path)
