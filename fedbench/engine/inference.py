"""Running a model without training it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from fedbench.engine.batches import as_float

_BATCH_VALUES = 2**19
_STATISTICS_BATCH = 256


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Puts a model in eval mode for a while."""
    was_training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(was_training)


def fit_statistics(model: nn.Module, shuffled: Tensor) -> None:
    """Sets BatchNorm's statistics to those of these byte images."""
    images = shuffled if len(shuffled) > 1 else torch.cat([shuffled, shuffled])
    update_bn(map(as_float, images.tensor_split(max(1, len(images) // _STATISTICS_BATCH))), model)


def infer(model: nn.Module, images: Tensor) -> Tensor:
    """The model's outputs for any number of unaugmented byte images, in eval mode and without gradients."""
    batch_size = max(1, _BATCH_VALUES // images.shape[1:].numel())
    with torch.no_grad(), evaluating(model):
        return torch.cat([model(as_float(batch)) for batch in images.split(batch_size)])
