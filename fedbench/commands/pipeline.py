"""A finished cell's model, with all that comes before it and the names of its classes."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench.core.errors import InputError
from fedbench.core.files import expand_home
from fedbench.data import image_ops, vectors
from fedbench.data.arrays import Shape
from fedbench.training.batches import as_float
from fedbench.training.inference import infer


class Pipeline(nn.Module):
    """What `load_model` returns. It maps images (N, C, H, W) in [0, 1] of any size, or vectors (N, D), to scores."""

    def __init__(
        self, shape: Shape, encoder: nn.Module | None, model: nn.Module, class_names: Sequence[str], classifies: bool
    ) -> None:
        super().__init__()
        self.shape = shape  # of the dataset's images, to which others are resized, or of its vectors
        self.encoder = encoder  # that of `features`, or None
        self.model = model  # what the cell trained
        self.class_names = tuple(class_names)  # in the order of the scores
        self.classifies = classifies  # False if a probe scored the cell, so that the outputs are features

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.ndim != len(self.shape) + 1 or (inputs.ndim == 2 and inputs.shape[1:] != self.shape):
            needed = f"vectors (N, {self.shape[0]})" if len(self.shape) == 1 else "images (N, channels, height, width)"
            raise InputError(f"this model takes {needed}, not {tuple(inputs.shape)}")
        inputs = self._resized(as_float(inputs)) if inputs.ndim == 4 else inputs
        if self.encoder is not None:
            inputs = self.encoder(inputs)
        outputs: Tensor = self.model(vectors.scaled(inputs.float()) if inputs.ndim == 2 else inputs)
        return outputs

    def classify(self, inputs: Iterable[Any] | str | Path) -> list[str]:
        """The name of the likeliest class for each image file, or for each entry of a batch."""
        if not self.classifies:
            raise InputError("a probe scored this cell, so its model gives features. Fine-tune it with `init`.")
        items: list[Any] = [inputs] if isinstance(inputs, str | Path) else list(inputs)
        if all(isinstance(each, str | Path) for each in items):
            batch = self._decoded([expand_home(each) for each in items])
        else:
            batch = torch.from_numpy(np.stack(items))
            batch = batch if batch.dtype == torch.uint8 and batch.ndim == 4 else batch.float()
        return [self.class_names[each] for each in infer(self, batch).argmax(1).tolist()]

    def _resized(self, images: Tensor) -> Tensor:
        if images.shape[1] not in (1, 3):
            raise InputError(f"images are (N, channels, height, width) with 1 or 3 channels, not {tuple(images.shape)}")
        if images.shape[2:] != self.shape[1:]:
            images = F.interpolate(images, self.shape[1:], mode="bilinear", antialias=True)
        return image_ops.grey(images) if self.shape[0] == 1 else images.expand(-1, 3, -1, -1)

    def _decoded(self, paths: list[Path]) -> Tensor:
        """As the images of a dataset's folder are."""
        if len(self.shape) == 1:
            raise InputError("this model takes vectors, not image files")
        files = import_module("fedbench.datasets.image_files")
        if deep := next((path for path in paths if files.header(path).brightest), None):
            raise InputError(f"{deep} has 16 bits. Scale it as the training images were, and give it as a tensor.")
        return torch.from_numpy(files.decode(paths, self.shape, 0))
