"""A user's own arrays in an .npz file."""

from pathlib import Path

from fedbench import Dataset, FileSource, InputError, read_npz


class Npz(FileSource):
    form = "FILE.npz, with x_train, y_train, x_test and y_test"

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() == ".npz"

    def read(self, path: Path, image_size: int | None) -> Dataset:
        if image_size:
            raise InputError(f"`image_size` is for a folder of images, so resize {path} before you save it")
        return read_npz(path)
