"""What all models share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from fedbench.core.settings import Settings
from fedbench.data.arrays import Shape
from fedbench.models.modules import detach_attributes, keeping_modes, mark_frozen, start_training

GROUPS = 2  # of GroupNorm, as in Hsieh et al., 2020, and Reddi et al., 2021


class Backbone(nn.Module):
    """Maps images (N, C, H, W) in [0, 1] to features (N, width). It is built for one `shape`, (C, H, W) or (D,)."""

    width: int  # The number of features for each image. A subclass must set it.

    def __init__(self, shape: Shape | None = None) -> None:
        super().__init__()

    def new_head(self, classes: int) -> nn.Linear:
        """A new linear layer from the features to class scores."""
        return nn.Linear(self.width, classes)

    def export(self) -> dict[str, Tensor]:
        """The weights under the names and shapes that other libraries know."""
        return self.state_dict()

    def adopt(self, exported: dict[str, Tensor]) -> None:
        """Loads weights in the form that `export` gives. BatchNorm's counters may be absent."""
        self.load_state_dict(self.state_dict() | exported)


def near_zero(head: nn.Linear) -> nn.Linear:
    """For pretrained features. A few labels never train most directions, so larger weights would stay as noise."""
    nn.init.normal_(head.weight, std=1e-3)
    nn.init.zeros_(head.bias)
    return head


class Variant(NamedTuple):
    """The settings that change how a backbone is built."""

    norm: str = "batch"
    freeze: bool = False
    size: int | None = None  # for a timm encoder

    @classmethod
    def of(cls, settings: Settings) -> "Variant":
        return cls(settings.norm, settings.freeze, None if settings.features else settings.features_size)


def build_backbone(model: type[Backbone], shape: Shape, variant: Variant) -> Backbone:
    """A new backbone, as a plain training loop would have it before its first step."""
    backbone = model(shape, variant.size) if variant.size else model(shape)  # type: ignore[call-arg]
    for name, layer in list(backbone.named_modules()) if variant.norm == "group" else ():
        if isinstance(layer, nn.BatchNorm2d):
            backbone.set_submodule(name, nn.GroupNorm(GROUPS, layer.num_features))
    if not model.__module__.startswith("fedbench.models."):
        backbone.register_forward_pre_hook(_plain_images)
    with torch.no_grad():
        if any(is_lazy(tensor) for tensor in (*backbone.parameters(), *backbone.buffers())):
            with keeping_modes(backbone):
                backbone.eval()(torch.zeros(2, *shape))
    if variant.freeze:
        backbone.requires_grad_(False).eval()
    mark_frozen(backbone)
    start_training(backbone)
    detach_attributes(backbone)
    return backbone


def _plain_images(backbone: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Gives a user's model a contiguous copy of the batch, since it may call `view` on it or change it in place."""
    return tuple(images.clone(memory_format=torch.contiguous_format) for images in inputs)


class Classifier(nn.Module):
    """Maps images to class scores, as `head(backbone(images))`. There are `backbone.width` features in between."""

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__()
        self.backbone = backbone  # maps images to features
        self.head = backbone.new_head(classes)  # a linear layer from features to class scores

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(images))
        return logits


def standardize(images: Tensor) -> Tensor:
    """Normalizes pixels with fixed constants, because no client would know the statistics of the whole dataset."""
    return ((images - 0.5) * 4).contiguous(memory_format=torch.channels_last)
