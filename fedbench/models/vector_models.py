"""The backbones for vectors."""

from torch import Tensor, nn

from fedbench.data.arrays import Shape
from fedbench.data.vectors import DEVIATION
from fedbench.models.base import Backbone, near_zero


class PlainVectors(Backbone):
    """For vectors. It has no weights, so a classifier is only its linear head."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        (self.width,) = shape

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors / DEVIATION

    def new_head(self, classes: int) -> nn.Linear:
        return near_zero(super().new_head(classes))


class OneHiddenLayer(Backbone):
    """For vectors: one hidden layer of 256 units, with ReLU."""

    width = 256

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.hidden = nn.Linear(shape[0], self.width)

    def forward(self, vectors: Tensor) -> Tensor:
        features: Tensor = self.hidden(vectors / DEVIATION).relu()
        return features
