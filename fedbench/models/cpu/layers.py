"""Layers that compute what torch's do, as plain matrix products, which a CPU runs far faster on small maps."""

import math
from functools import lru_cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.autograd import Function
from torch.nn import functional as F

from fedbench.core.torch_internals import backward_will_reach, is_within_func_transform
from fedbench.models.batch_norm import BatchNorm2d
from fedbench.models.cpu.kernels import adds_in_place, needs_gradient, product
from fedbench.models.cpu.patches import Geometry, Pair, Patches, PlanarPatches, RowPatches

Model = TypeVar("Model", bound=nn.Module)

# Above MAX_PATCH_VALUES, patches do not fit the cache. Below MIN_CHANNELS, copying them costs more than it saves.
MAX_PATCH_VALUES = 2**22
MIN_CHANNELS = 16
# In multiplications. A smaller product, or a smaller saving from `RowPatches`, takes less time than its Python.
MIN_PRODUCT, MIN_SAVING = 2**20, 2**22
# torch rearranges the kernels at each call, which matters only where they serve fewer output pixels than this.
FEW_PIXELS = 512


class _Convolution(Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, kernels: Tensor, patches: Patches) -> Tensor:
        gathered = patches.gather(maps)
        context.save_for_backward(maps, kernels, gathered)
        context.patches = patches
        return patches.convolve(gathered, kernels).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (maps, kernels, gathered), patches = context.saved_tensors, context.patches
        if torch.is_grad_enabled():  # A second derivative will be taken, so the patches need a history.
            gathered = patches.gather(maps)
        outputs = patches.as_matrix(gradient)
        of_kernels = patches.gradient_of_kernels(outputs, gathered) if _needs(context, 1) else None
        return patches.gradient_of_maps(outputs, kernels) if _needs(context, 0) else None, of_kernels, None


class _TransposedConvolution(Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, kernels: Tensor, patches: Patches) -> Tensor:
        context.save_for_backward(maps, kernels)
        context.patches = patches
        return patches.gradient_of_maps(patches.as_matrix(maps), kernels).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (maps, kernels), patches = context.saved_tensors, context.patches
        gathered = patches.gather(gradient)
        of_kernels = patches.gradient_of_kernels(patches.as_matrix(maps), gathered) if _needs(context, 1) else None
        return patches.convolve(gathered, kernels) if _needs(context, 0) else None, of_kernels, None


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
    return inputs.is_cpu and inputs.numel() > 0 and not is_within_func_transform()


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    is_large = inputs.ndim == 2 and inputs.shape[0] * weight.numel() >= MIN_PRODUCT
    if adds_in_place(inputs.dtype) or torch.is_autocast_enabled("cpu") or not (is_large and _is_plain(inputs)):
        return F.linear(inputs, weight, bias)
    outputs: Tensor = _Product.apply(inputs, weight)
    return outputs if bias is None else outputs + bias


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Conv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        outputs = _convolve(self, input, input.shape[2:]) if input.ndim == 4 and _is_plain(input) else None
        return super().forward(input) if outputs is None else outputs


class ConvTranspose2d(nn.ConvTranspose2d):
    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        if output_size or input.ndim != 4 or not _is_plain(input):
            return super().forward(input, output_size)
        sides: Any = zip(input.shape[2:], self.stride, self.padding, self.kernel_size, self.output_padding, strict=True)
        size = tuple((side - 1) * step - 2 * pad + taps + extra for side, step, pad, taps, extra in sides)
        outputs = _convolve(self, input, size)
        return super().forward(input) if outputs is None else outputs


def _convolve(layer: Conv2d | ConvTranspose2d, maps: Tensor, size: Pair) -> Tensor | None:
    """The layer's output, or None where torch's own kernel is the faster. `size` is that of the larger maps."""
    kernels, bias = layer.weight, layer.bias
    is_planar = kernels.stride(3) == 1
    if maps.shape[1] != layer.in_channels or (is_planar and not maps.is_contiguous()):
        return None  # torch explains the first, and keeps the layout of the second.
    is_lowered = torch.is_autocast_enabled("cpu") and maps.dtype != torch.float64
    dtype = torch.get_autocast_dtype("cpu") if is_lowered else maps.dtype
    if maps.shape[1] < MIN_CHANNELS and (is_planar or is_lowered or not maps.requires_grad):
        return None  # Of a first layer, only torch's gradient for the images is slow.
    shapes = (maps.shape[0], size, kernels.shape, layer.stride, layer.padding)
    patches = _arrangement(*shapes, layer.transposed, is_planar, needs_gradient(maps, kernels), dtype)
    if patches is None:
        return None
    if is_lowered:
        maps, kernels, bias = maps.to(dtype), kernels.to(dtype), None if bias is None else bias.to(dtype)
    outputs: Tensor = (_TransposedConvolution if layer.transposed else _Convolution).apply(maps, kernels, patches)
    return outputs if bias is None else outputs + bias[:, None, None]


@lru_cache(maxsize=512)
def _arrangement(
    batch: int,
    size: Pair,
    kernels: torch.Size,
    stride: Pair,
    padding: Pair,
    is_transposed: bool,
    is_planar: bool,
    is_trained: bool,
    dtype: torch.dtype,
) -> Patches | None:
    """The fastest way to run a convolution of these shapes. None is torch's own."""
    geometry = Geometry(batch, size, kernels[2:], stride, padding)
    pixels = batch * math.prod(geometry.output_size)
    if min(geometry.output_size) < 1 or pixels * kernels[1:].numel() > MAX_PATCH_VALUES:
        return None
    is_small = pixels < FEW_PIXELS or (geometry.output_size[0] <= 2 and dtype != torch.bfloat16)
    if is_planar:
        return PlanarPatches(geometry) if is_small and math.prod(geometry.output_size) <= 16 else None
    has_slow_gradient = is_transposed or (is_trained and (stride != (1, 1) or geometry.output_size[0] <= 4))
    if not (is_small or (has_slow_gradient and dtype != torch.bfloat16)):
        return None
    saving = pixels * kernels.numel() // (size[0] * stride[0])  # roughly
    is_worth_splitting = saving > MIN_SAVING and kernels[1] >= MIN_CHANNELS
    return (RowPatches if is_worth_splitting and adds_in_place(dtype) else Patches)(geometry)


class MaxPool2d(nn.MaxPool2d):
    """Finds the maxima with the channels last, where torch's kernel is vectorized, and keeps the input's layout."""

    def forward(self, input: Tensor) -> Any:
        if input.ndim != 4 or not (input.is_contiguous() and _is_plain(input)) or self.return_indices:
            return super().forward(input)
        window: Any = (self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode)
        _, places = F.max_pool2d_with_indices(input.detach().contiguous(memory_format=torch.channels_last), *window)
        return input.flatten(2).gather(2, places.flatten(2).contiguous()).view(places.shape)


def accelerate(model: Model) -> Model:
    """Replaces torch's linear, convolution, pooling and BatchNorm layers with faster ones, in place.

    Their parameters, names, layouts and function are unchanged.
    """
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear
        elif type(layer) is nn.MaxPool2d:
            layer.__class__ = MaxPool2d
        elif type(layer) is nn.BatchNorm2d:
            layer.__class__ = BatchNorm2d
        elif type(layer) in (nn.Conv2d, nn.ConvTranspose2d) and _is_ordinary(layer):
            layer.__class__ = Conv2d if type(layer) is nn.Conv2d else ConvTranspose2d
    return model


def _is_ordinary(conv: Any) -> bool:
    is_dense = conv.groups == 1 and conv.dilation == (1, 1)
    has_zero_margins = conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
    return bool(is_dense and has_zero_margins)
