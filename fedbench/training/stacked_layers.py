"""Rules for `torch.vmap` that keep the clients' maps in one layout, (N, H, W, clients, C), and use fast kernels.

torch's own rules copy the maps at most layers, and cuDNN runs many grouped convolutions one group at a time.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from fedbench.core.torch_internals import is_stacked
from fedbench.models.cpu.patches import Pair

# cuDNN has one kernel for all the groups of a convolution of stride 1 with this many channels, on maps this high.
_CUDNN_CHANNELS, _CUDNN_HEIGHT = 64, 4


class StackedLayers(TorchFunctionMode):
    """Applies the rules within `vmap`. Any other call is left to torch's."""

    def __torch_function__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        keywords = kwargs or {}
        if func is Tensor.contiguous and keywords.get("memory_format") == torch.channels_last:
            return args[0]  # `vmap` refuses it, and the rules choose the layout.
        if func is F.batch_norm:
            vectors = (*args[1:], keywords.pop("weight"), keywords.pop("bias"))
            return _batch_norm(partial(func, **keywords), keywords["training"], args[0], *vectors)
        if func is torch.native_batch_norm:
            return (_batch_norm(lambda *given: func(*given, *args[5:])[0], args[5], *args[:5]),)
        if func in (F.max_pool2d, F.adaptive_avg_pool2d) and is_stacked(args[0]):
            return _on_stacks(partial(_pool, lambda maps: func(maps, *args[1:], **keywords)), args[0])
        is_product = func in (F.linear, F.conv2d, F.conv_transpose2d) and len(args) > 2 and not keywords
        if is_product and is_stacked(args[0]) and not any(each is not None and is_stacked(each) for each in args[1:3]):
            return _on_stacks(lambda maps: _as_images(func, maps, *args[1:]), args[0])
        if is_product and is_stacked(args[1]) and (rule := _rule(func, args[0], *args[3:])):
            outputs, bias = _on_stacks(rule, *args[:2]), args[2]
            return outputs if bias is None else outputs + bias.view(-1, *[1] * (outputs.ndim - 2))
        return func(*args, **keywords)


def _rule(layer: Any, maps: Tensor, *geometry: Any) -> Callable[[Tensor, Tensor], Tensor] | None:
    """The rule for a linear layer or an ordinary convolution, unless torch's is as fast."""
    if torch.is_autocast_enabled(maps.device.type) or maps.ndim != (2 if layer is F.linear else 4):
        return None
    match geometry:
        case () if layer is F.linear:
            return partial(_Product.apply)
        case (tuple() as stride, tuple() as padding, (0, 0), 1, (1, 1)):
            return partial(_transposed_convolution, stride, padding)
        case (1, 1), _, (1, 1), 1 if maps.shape[1] >= _CUDNN_CHANNELS and maps.shape[2] >= _CUDNN_HEIGHT:
            return None
        case (tuple() as stride, tuple() as padding, (1, 1), 1) if layer is F.conv2d:
            return partial(_convolution, stride, padding)
    return None


def _batch_norm(layer: Callable[..., Tensor], is_training: bool, maps: Tensor, *vectors: Tensor | None) -> Tensor:
    are_own = {is_stacked(each) for each in vectors if each is not None}
    if are_own == {False} and not is_training:
        return _on_stacks(lambda maps: _as_images(layer, maps, *vectors), maps)
    if False not in are_own:
        return _on_stacks(partial(_as_channels, layer), maps, *vectors)
    raise NotImplementedError("a BatchNorm layer that the clients share is in training mode")


class _Unwrapped(Function):
    """Gives a rule the stacks (clients, ...) that `vmap` hides. Autograd records what the rule does with them."""

    @staticmethod
    def setup_context(*_: Any, **__: Any) -> None:
        pass

    @staticmethod
    def vmap(info: Any, dims: Any, rule: Callable[..., Tensor], *tensors: Tensor | None) -> tuple[Tensor, int]:
        stacks = [
            None if each is None else each.expand(info.batch_size, *each.shape) if dim is None else each.movedim(dim, 0)
            for each, dim in zip(tensors, dims[1:], strict=True)
        ]
        return _NoView.apply(rule(*stacks)), 0

    @staticmethod
    def forward(rule: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        raise NotImplementedError("a layer's input is the same for all clients")


class _NoView(Function):
    """The same tensor. If autograd knew it for a view, each change in place would cost several copies."""

    @staticmethod
    def forward(context: Any, view: Tensor) -> Tensor:
        return view.detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient


_on_stacks: Callable[..., Tensor] = _Unwrapped.apply


def _as_images(layer: Callable[..., Tensor], maps: Tensor, *rest: Any) -> Tensor:
    """For a model that the clients share, their maps are further images."""
    return torch.unflatten(layer(maps.flatten(0, 1), *rest), 0, maps.shape[:2])


def _as_channels(layer: Callable[..., Tensor], maps: Tensor, *vectors: Tensor | None) -> Tensor:
    """For a layer that treats each channel alone, the clients are further channels."""
    merged = maps.transpose(0, 1).flatten(1, 2)
    merged = merged.contiguous(memory_format=torch.channels_last) if merged.ndim == 4 else merged
    outputs = layer(merged, *(None if each is None else each.view(-1) for each in vectors))
    return torch.unflatten(outputs, 1, (len(maps), -1)).transpose(0, 1)


def _pool(layer: Callable[[Tensor], Tensor], maps: Tensor) -> Tensor:
    return (_as_images if maps.stride(0) > maps.stride(1) else _as_channels)(layer, maps)


class _Product(Function):
    """inputs @ weight.T for each client. The result and the gradients need no copy to be in their layouts."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _interleaved_product(inputs, weight.mT)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        inputs, weight = context.saved_tensors
        multiply = torch.bmm if inputs.is_contiguous() else _interleaved_product
        return multiply(gradient, weight) if context.needs_input_grad[0] else None, torch.bmm(gradient.mT, inputs)


def _interleaved_product(left: Tensor, right: Tensor) -> Tensor:
    clients, rows, columns = *left.shape[:2], right.shape[2]
    result = left.new_empty_strided((clients, rows, columns), (columns, clients * columns, 1))
    return torch.bmm(left, right, out=result)


@cache  # A recorded step keeps reading its address, so it is cleared only when a stage ends.
def window_taps(padded: Pair, kernel: Pair, stride: Pair, device: torch.device) -> Tensor:
    """For padded maps (N, H, W, clients), the pixels under each window: (clients, N, rows, columns, *kernel)."""
    pixels = torch.arange(torch.Size(padded).numel(), device=device).view(padded).movedim(3, 0)
    return pixels.unfold(2, kernel[0], stride[0]).unfold(3, kernel[1], stride[1]).contiguous()


def _convolution(stride: Pair, padding: Pair, maps: Tensor, kernels: Tensor) -> Tensor:
    """Gathers a row of taps for each output pixel, and multiplies it by the kernels."""
    (top, left), pixels = padding, maps.permute(1, 3, 4, 0, 2)
    padded = F.pad(pixels, (0, 0, 0, 0, left, left, top, top)) if top or left else pixels
    taps = window_taps(padded.shape[:4], kernels.shape[3:], stride, maps.device)
    patches = padded.flatten(0, 3).index_select(0, taps.flatten()).view(len(maps), taps.shape[1:4].numel(), -1)
    outputs: Tensor = _Product.apply(patches, kernels.movedim(2, 4).flatten(2))
    return torch.unflatten(outputs, 1, taps.shape[1:4]).movedim(4, 2)


def _transposed_convolution(stride: Pair, padding: Pair, maps: Tensor, kernels: Tensor) -> Tensor:
    """Multiplies each pixel by the kernels, and adds the taps to the output."""
    (clients, count), channels, kernel = maps.shape[:2], kernels.shape[2], kernels.shape[3:]
    height, width = ((side - 1) * step + size for side, step, size in zip(maps.shape[3:], stride, kernel, strict=True))
    taps = window_taps((count, height, width, clients), kernel, stride, maps.device)
    patches = torch.bmm(maps.movedim(2, 4).flatten(1, 3), kernels.movedim(2, 4).flatten(2)).view(-1, channels)
    padded = patches.new_zeros(count * height * width * clients, channels).index_add_(0, taps.flatten(), patches)
    (top, left), pixels = padding, padded.view(count, height, width, clients, channels)
    return pixels[:, top : height - top, left : width - left].permute(3, 0, 4, 1, 2)
