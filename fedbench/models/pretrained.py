"""timm's encoders as backbones. Importing timm takes seconds, so each function does that itself."""

import logging
from functools import cache
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench.core.errors import InputError, unknown
from fedbench.data.arrays import Shape
from fedbench.models import hub
from fedbench.models.base import Backbone, near_zero

PREFIX = "timm/"
_PIXELS_AT_ONCE = 2**20


def is_timm(name: str) -> bool:
    return name.lower().startswith(PREFIX) and not name.lower().endswith(".py") and ".py:" not in name.lower()


def _timm() -> Any:
    hub.configure()
    import timm

    logging.getLogger("timm").setLevel(logging.CRITICAL)
    return timm


@cache
def resolve(text: str) -> str:
    """The encoder's full name, with the tag of its weights. It needs no network."""
    timm, name = _timm(), text[len(PREFIX) :] if is_timm(text) else text
    known = timm.list_pretrained()
    # A name without a tag means timm's first, which the cell's id must not leave open.
    if full := next((each for each in known if each.lower() == name.lower()), None):
        return f"{PREFIX}{full}"
    if name in timm.list_models() and (default := timm.get_pretrained_cfg(name)) and default.has_weights:
        return f"{PREFIX}{name}.{default.tag}"
    close = unknown("encoder", name, known)
    raise InputError(close if "Did you mean" in close else f"unknown encoder {name!r}. See `timm.list_pretrained()`.")


class Pretrained(Backbone):
    """One of timm's encoders, which resizes and normalizes the images as its weights expect."""

    name: ClassVar[str]
    mean: Tensor
    deviation: Tensor

    def __init__(self, shape: Shape, size: int | None = None, download: bool = False) -> None:
        super().__init__()
        timm, name = _timm(), self.name.removeprefix(PREFIX)
        config = timm.get_pretrained_cfg(name)
        self.size, self.interpolation = size or config.input_size[-1], config.interpolation
        sized = {"img_size": self.size} if config.fixed_input_size else {}  # timm resamples a ViT's positions.
        try:
            if download and config.hf_hub_id:
                hub.reach(config.hf_hub_id)
            self.network = timm.create_model(name, pretrained=download, num_classes=0, **sized)
        except Exception as error:  # Those of a download have no common base.
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            failure = "is not on this machine, and its download failed" if download else f"fails at {self.size} pixels"
            raise InputError(f"{self.name} {failure}: {cause}") from error
        self.width = getattr(self.network, "head_hidden_size", self.network.num_features)
        self.register_buffer("mean", torch.tensor(config.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(config.std).view(-1, 1, 1), persistent=False)

    @property
    def preprocessing(self) -> list[object]:
        return [self.size, self.interpolation, self.mean.tolist(), self.deviation.tolist()]

    def forward(self, images: Tensor) -> Tensor:
        # A batch for scoring is sized by the images as they come, which may be far smaller than they are made here.
        size = len(images) if self.training else max(1, _PIXELS_AT_ONCE // self.size**2)
        return torch.cat([self._encode(part) for part in images.split(size)])

    def _encode(self, images: Tensor) -> Tensor:
        mode = "bicubic" if self.interpolation == "bicubic" else "bilinear"
        resized = F.interpolate(images, (self.size, self.size), mode=mode, antialias=True).clamp(0, 1)
        features: Tensor = self.network((resized - self.mean) / self.deviation)  # Grey spreads over the channels.
        return features

    def new_head(self, classes: int) -> nn.Linear:
        return near_zero(super().new_head(classes))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _blank, (self.name,), vars(self)  # Its class is made at run time, and has no importable name.

    def export(self) -> dict[str, Tensor]:
        state: dict[str, Tensor] = self.network.state_dict()
        return state

    def adopt(self, exported: dict[str, Tensor]) -> None:
        self.network.load_state_dict(self.export() | exported)


@cache
def encoder(name: str) -> type[Pretrained]:
    return type(name, (Pretrained,), {"name": name, "__module__": __name__})


def _blank(name: str) -> Pretrained:
    return Pretrained.__new__(encoder(name))


@cache
def width(name: str, size: int | None) -> int:
    """The length of the encoder's features. It raises InputError if the encoder cannot take images of this size."""
    with torch.device("meta"), torch.no_grad():
        network = encoder(name)((3, 32, 32), size).eval()
        try:
            return int(network(torch.zeros(2, 3, 32, 32)).shape[1])
        except (AssertionError, RuntimeError, ValueError) as error:
            raise InputError(f"{name} fails at {network.size} pixels: {error}") from error
