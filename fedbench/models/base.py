"""What all models share."""

import torch
from torch import Tensor, nn

from fedbench.data.arrays import Shape


class Backbone(nn.Module):
    """Maps images (N, C, H, W) in [0, 1] to features (N, width). It is built for one `shape`, which is (C, H, W)."""

    width: int

    def __init__(self, shape: Shape | None = None) -> None:
        super().__init__()

    def new_head(self, classes: int) -> nn.Linear:
        return nn.Linear(self.width, classes)

    def export(self) -> dict[str, Tensor]:
        """The weights under the names and shapes that other libraries know."""
        return self.state_dict()

    def adopt(self, exported: dict[str, Tensor]) -> None:
        """The reverse of `export`. BatchNorm's counters may be absent."""
        self.load_state_dict(self.state_dict() | exported)


class Classifier(nn.Module):
    """A backbone and a linear head."""

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = backbone.new_head(classes)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(images))
        return logits


def standardize(images: Tensor) -> Tensor:
    """Centres pixels with constants: a dataset's own statistics would be knowledge that no client has."""
    return ((images - 0.5) * 4).contiguous(memory_format=torch.channels_last)
