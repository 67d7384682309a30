"""Running a model without training it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from fedbench.models.modules import keeping_modes, start_training
from fedbench.training.batches import as_float

_BATCH_VALUES = 2**19
_STATISTICS_BATCH = 256
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Puts a model in eval mode within the block, and then restores each submodule's mode."""
    with keeping_modes(model):
        model.eval()
        yield


@torch.no_grad()
def fit_statistics(model: nn.Module, shuffled: Tensor) -> None:
    """Sets BatchNorm's statistics to those of these byte images. A frozen layer keeps its own."""
    images = shuffled if len(shuffled) > 1 else torch.cat([shuffled, shuffled])
    with keeping_modes(model):
        if not model.training:
            start_training(model)
        layers = {each: each.momentum for each in model.modules() if isinstance(each, _BATCH_NORMS) and each.training}
        for layer in layers:
            layer.reset_running_stats()
            layer.momentum = None  # A plain mean over the batches.
        for batch in images.tensor_split(max(1, len(images) // _STATISTICS_BATCH)) if layers else ():
            model(as_float(batch))
        for layer, momentum in layers.items():
            layer.momentum = momentum


def infer(model: nn.Module, images: Tensor) -> Tensor:
    """The model's outputs for any number of unaugmented byte images, in eval mode and without gradients."""
    batch_size = max(2, _BATCH_VALUES // images.shape[1:].numel())
    with torch.no_grad(), evaluating(model):
        return torch.cat([model(as_float(_at_least_two(batch)))[: len(batch)] for batch in images.split(batch_size)])


def _at_least_two(batch: Tensor) -> Tensor:
    """Pads a batch to two samples, since a model that calls `squeeze` or `view(N, -1)` can fail on fewer."""
    if len(batch) > 1:
        return batch
    return torch.cat([batch, batch]) if len(batch) else batch.new_zeros((2, *batch.shape[1:]))
