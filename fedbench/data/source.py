"""The kinds of data source that a plug-in or a user can define."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from numpy.typing import ArrayLike

from fedbench.data.arrays import Dataset, Shape


@dataclass(frozen=True)
class Description:
    """What planning needs to know of a dataset."""

    fingerprint: str  # of the contents in canonical order
    train_size: int
    test_size: int
    classes: int
    shape: Shape
    mirror: bool  # whether a left-right flip keeps an image's class
    class_names: tuple[str, ...] = ()
    clients: int | None = None  # the number of natural clients, if the data has them
    client_names: tuple[str, ...] = ()
    unlabeled: int = 0  # training images that nobody has labeled
    repeated: int = 0  # test images that are also training images
    untested: tuple[str, ...] = ()  # the classes with no test image
    notes: tuple[str, ...] = ()
    same_images: str = ""  # the fingerprint of another dataset with these images, if there is one
    image_shape: Shape | None = None  # if `features` has turned the images into vectors of `shape`
    encoded: str = ""  # names the encoder's weights and the images whose features have been extracted

    @property
    def names(self) -> tuple[str, ...]:
        """The classes' names, or else their numbers."""
        return self.class_names or tuple(map(str, range(self.classes)))

    @property
    def has_vectors(self) -> bool:
        return len(self.shape) == 1


class NamedSource(ABC):
    """A public dataset. Every copy is verified against the fingerprint in its description."""

    name: ClassVar[str]  # as a suite gives it
    description: ClassVar[Description]  # its fingerprint and sizes
    folder: ClassVar[str] = ""  # where its files lie within the data folder

    @abstractmethod
    def is_present(self, root: Path) -> bool:
        """Whether `read` needs no download."""

    @abstractmethod
    def read(self, root: Path, download: bool) -> Dataset:
        """The dataset, in any order. Raises OSError, RuntimeError or ValueError where the files are not right."""


class FileSource(ABC):
    """A format for a user's own data."""

    form: ClassVar[str]  # how `fedbench list` names it

    @abstractmethod
    def accepts(self, path: Path) -> bool:
        """Whether this path is in its format."""

    @abstractmethod
    def read(self, path: Path, image_size: int | None) -> Dataset:
        """The dataset at this path, in any order. Raises InputError with the cause if it cannot be read."""


class DataSource(ABC):
    """A dataset that your own code reads or makes. A suite names its file as `dataset`."""

    mirror: ClassVar[bool] = False  # whether a left-right flip keeps an image's class

    @abstractmethod
    def read(self) -> Mapping[str, ArrayLike]:
        """The arrays that an .npz dataset would hold, such as `x_train`, `y_train`, `x_test` and `y_test`."""
