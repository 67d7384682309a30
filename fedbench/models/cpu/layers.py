"""Layers that compute what torch's do, as plain matrix products, which a CPU runs far faster on small maps."""

from functools import lru_cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.autograd import Function
from torch.nn import functional as F

from fedbench.core.torch_internals import backward_will_reach, is_within_func_transform
from fedbench.models.cpu.kernels import product

Model = TypeVar("Model", bound=nn.Module)
Pair = tuple[int, ...]

# Above MAX_PATCH_VALUES, patches do not fit the cache. Below MIN_CHANNELS, copying them costs more than it saves.
MAX_PATCH_VALUES = 2**22
MIN_CHANNELS = 16
MIN_PRODUCT = 2**20  # multiplications; a smaller product takes less time than the Python around it


class Patches:
    """Which pixels each output of a convolution reads, for a batch of maps laid out as rows (pixels, channels)."""

    def __init__(self, batch: int, size: Pair, kernel: Pair, stride: Pair, padding: Pair) -> None:
        pixels = batch * size[0] * size[1]
        margins = (padding[1], padding[1], padding[0], padding[0])
        numbered = F.pad(torch.arange(pixels).view(batch, *size), margins, value=pixels)
        windows = numbered.unfold(1, kernel[0], stride[0]).unfold(2, kernel[1], stride[1])
        self.batch, self.size, self.output_size = batch, size, windows.shape[1:3]
        self._taps, self._sources = kernel[0] * kernel[1], windows.flatten()
        readers = torch.bincount(self._sources, minlength=pixels)[:pixels]
        self._readers = self._sources.argsort(stable=True)[: int(readers.sum())]
        self._first_reader = readers.cumsum(0) - readers

    def gather(self, maps: Tensor) -> Tensor:
        """Gathers feature maps into patches (outputs, taps * channels). Padding reads one extra row of zeros."""
        return F.pad(_rows(maps), (0, 0, 0, 1)).index_select(0, self._sources).view(-1, self._taps * maps.shape[1])

    def scatter(self, patches: Tensor) -> Tensor:
        """The transpose of `gather`: each pixel sums what was read from it."""
        taps = patches.view(len(self._sources), -1)
        rows = torch.embedding_bag(taps, self._readers, self._first_reader)[0]
        return _maps(rows, self.batch, self.size)


_patches = lru_cache(maxsize=256)(Patches)


def _rows(maps: Tensor) -> Tensor:
    """(N, C, H, W) to (N H W, C), which copies nothing if the channels come last in memory."""
    return maps.permute(0, 2, 3, 1).reshape(-1, maps.shape[1])


def _maps(rows: Tensor, batch: int, size: Pair) -> Tensor:
    return rows.view(batch, *size, -1).permute(0, 3, 1, 2)


def _matrix(kernels: Tensor) -> Tensor:
    return kernels.permute(0, 2, 3, 1).reshape(len(kernels), -1)


class _Convolution(Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, kernels: Tensor, patches: Patches) -> Tensor:
        gathered = patches.gather(maps)
        context.save_for_backward(maps, kernels, gathered)
        context.patches = patches
        return _maps(product(gathered, _matrix(kernels)), patches.batch, patches.output_size).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (maps, kernels, gathered), patches, rows = context.saved_tensors, context.patches, _rows(gradient)
        if torch.is_grad_enabled():  # A second derivative will be taken, so the patches need a history.
            gathered = patches.gather(maps)
        of_maps = patches.scatter(product(rows, _matrix(kernels).T)) if _needs(context, 0) else None
        of_kernels = _maps(product(rows.T, gathered.T), len(kernels), kernels.shape[2:]) if _needs(context, 1) else None
        return of_maps, of_kernels, None


class _TransposedConvolution(Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, kernels: Tensor, patches: Patches) -> Tensor:
        context.save_for_backward(maps, kernels)
        context.patches = patches
        return patches.scatter(product(_rows(maps), _matrix(kernels).T)).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (maps, kernels), gathered = context.saved_tensors, context.patches.gather(gradient)
        of_maps = _maps(product(gathered, _matrix(kernels)), len(maps), maps.shape[2:]) if _needs(context, 0) else None
        of_kernels = None
        if _needs(context, 1):
            of_kernels = _maps(product(_rows(maps).T, gathered.T), len(kernels), kernels.shape[2:])
        return of_maps, of_kernels, None


class _Product(Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return product(inputs, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        inputs, weight = context.saved_tensors
        of_inputs = product(gradient, weight.T) if _needs(context, 0) else None
        return of_inputs, product(gradient.T, inputs.T) if _needs(context, 1) else None


def _needs(context: Any, position: int) -> bool:
    """Whether this backward pass uses an input's gradient. It may be for another model's parameters only."""
    node = context.next_functions[position][0]
    try:
        return node is not None and backward_will_reach(node)
    except RuntimeError:  # Under `torch.autograd.grad`, torch cannot tell for a leaf.
        return True


def _is_plain(inputs: Tensor) -> bool:
    transformed = torch.is_autocast_enabled("cpu") or is_within_func_transform()
    return inputs.is_cpu and inputs.numel() > 0 and not transformed


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not (_is_plain(inputs) and inputs.ndim == 2 and len(inputs) * weight.numel() >= MIN_PRODUCT):
        return F.linear(inputs, weight, bias)
    outputs: Tensor = _Product.apply(inputs, weight)
    return outputs if bias is None else outputs + bias


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Conv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        size = input.shape[2:]
        if not _fits(self, input, input.numel() // (self.stride[0] * self.stride[1])):
            return super().forward(input)
        patches = _patches(len(input), size, self.kernel_size, self.stride, self.padding)
        return _with_bias(_Convolution.apply(input, self.weight, patches), self.bias)


class ConvTranspose2d(nn.ConvTranspose2d):
    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        if output_size or not _fits(self, input, input.numel() // self.in_channels * self.out_channels):
            return super().forward(input, output_size)
        sides: Any = zip(input.shape[2:], self.stride, self.padding, self.kernel_size, self.output_padding, strict=True)
        size = tuple((side - 1) * step - 2 * pad + taps + extra for side, step, pad, taps, extra in sides)
        patches = _patches(len(input), size, self.kernel_size, self.stride, self.padding)
        return _with_bias(_TransposedConvolution.apply(input, self.weight, patches), self.bias)


def _fits(layer: Conv2d | ConvTranspose2d, maps: Tensor, values_per_tap: int) -> bool:
    is_small = values_per_tap * layer.kernel_size[0] * layer.kernel_size[1] <= MAX_PATCH_VALUES
    return is_small and maps.ndim == 4 and _is_plain(maps)


def _with_bias(maps: Tensor, bias: Tensor | None) -> Tensor:
    return maps if bias is None else maps + bias[:, None, None]


def accelerate(model: Model) -> Model:
    """Replaces torch's linear and convolution layers with the faster ones here, in place.

    Their parameters, names and function are unchanged.
    """
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear
        elif type(layer) in (nn.Conv2d, nn.ConvTranspose2d) and _is_ordinary(layer):
            layer.__class__ = Conv2d if type(layer) is nn.Conv2d else ConvTranspose2d
    return model


def _is_ordinary(conv: Any) -> bool:
    is_dense = conv.groups == 1 and conv.dilation == (1, 1)
    has_zero_margins = conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
    # Only then does torch too return maps with the channels last. A model may count on the other layout, for `view`.
    has_channels_last = conv.weight.stride(3) > 1
    return bool(is_dense and has_zero_margins and has_channels_last and conv.in_channels >= MIN_CHANNELS)
