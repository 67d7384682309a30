"""Image operations on a batch (N, C, H, W) in [0, 1], each with its own amount (N,) for every sample."""

import torch
from torch import Tensor
from torch.nn import functional as F


def per_sample(amount: Tensor, images: Tensor) -> Tensor:
    return amount.to(images.device, non_blocking=True).view(-1, 1, 1, 1)


def grey(images: Tensor) -> Tensor:
    """(N, 1, H, W): the luma of ITU-R BT.601."""
    if images.shape[1] == 1:
        return images
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]


def _blend(neutral: Tensor, images: Tensor, factor: Tensor) -> Tensor:
    factor = per_sample(factor, images)
    return (images * factor).add_(neutral * (1 - factor)).clamp_(0, 1)


def brightness(images: Tensor, factor: Tensor) -> Tensor:
    return (images * per_sample(factor, images)).clamp_(0, 1)


def contrast(images: Tensor, factor: Tensor) -> Tensor:
    return _blend(grey(images).mean((1, 2, 3), keepdim=True), images, factor)


def saturation(images: Tensor, factor: Tensor) -> Tensor:
    return _blend(grey(images), images, factor)


def sharpness(images: Tensor, factor: Tensor) -> Tensor:
    """Blends with a smoothed copy, in which a pixel weighs 5 and each neighbour 1. The border stays."""
    smooth = images.clone()
    if min(images.shape[2:]) > 2:
        rows = images[:, :, :-2] + images[:, :, 1:-1] + images[:, :, 2:]  # Pooling would take five times as long.
        window = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
        smooth[..., 1:-1, 1:-1] = window.add_(images[..., 1:-1, 1:-1], alpha=4).div_(13)
    return _blend(smooth, images, factor)


def blur(images: Tensor, sigma: Tensor) -> Tensor:
    """A 3x3 Gaussian, with reflected borders."""
    if min(images.shape[2:]) < 2:
        return images
    side = per_sample(1 / (2 + (0.5 / sigma.square()).exp()), images)  # the weight of each neighbour
    padded = F.pad(images, (1, 1, 1, 1), mode="reflect")
    rows = padded[:, :, 1:-1].lerp((padded[:, :, :-2] + padded[:, :, 2:]).mul_(0.5), 2 * side)
    return rows[..., 1:-1].lerp((rows[..., :-2] + rows[..., 2:]).mul_(0.5), 2 * side)


def turn(images: Tensor, quarters: Tensor) -> Tensor:
    """Rotates each image anticlockwise by 0 to 3 quarter turns. A non-square image is stretched back to its shape."""
    size = images.shape[2:]
    numbered = torch.arange(size.numel(), dtype=torch.float32, device=images.device).view(1, 1, *size)
    sources = torch.cat([F.interpolate(numbered.rot90(count, (2, 3)), size) for count in range(4)]).long()
    return rearrange(images, sources.flatten(1).index_select(0, quarters))


def rearrange(images: Tensor, sources: Tensor) -> Tensor:
    """Gathers pixels: `sources` (N, H W) gives the index of the input pixel for each output pixel."""
    return images.flatten(2).gather(2, sources[:, None].expand(-1, images.shape[1], -1)).view_as(images)


def hue(images: Tensor, turns: Tensor) -> Tensor:
    """Rotates the hue of HSV by a fraction of the circle. It has no branches, which are slow on a CPU."""
    if images.shape[1] == 1:
        return images
    red, green, blue = images.split(1, dim=1)
    value, least = red.maximum(green).maximum(blue), red.minimum(green).minimum(blue)
    chroma = value - least
    from_red = (value - red).add_(green).add_(blue).sub_(least, alpha=2).div_(chroma.clamp_min(1e-8))  # in sixths
    position = from_red.copysign_(green - blue).div_(6).add_(per_sample(turns, images))
    # A channel is full within a sixth of its own hue, and falls to the least value over the next sixth.
    offsets = position - torch.arange(3, device=images.device).view(3, 1, 1) / 3
    fall: Tensor = offsets.sub_(offsets.round()).abs_().mul_(6).sub_(1).clamp_(0, 1)
    return fall.mul_(chroma).neg_().add_(value)


def solarize(images: Tensor, threshold: Tensor) -> Tensor:
    return torch.where(images >= per_sample(threshold, images), 1 - images, images)


def posterize(images: Tensor, bits: Tensor) -> Tensor:
    step = per_sample(2 ** (8 - bits), images)
    return ((images * 255).round() / step).floor() * step / 255


def autocontrast(images: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return torch.where(high > low, (images - low) / (high - low), images)


def equalize(images: Tensor) -> Tensor:
    from torchvision.transforms.v2 import functional  # Importing torchvision takes seconds.

    equalized: Tensor = functional.equalize(images)
    return equalized


def warp(images: Tensor, matrix: Tensor, padding: str = "zeros") -> Tensor:
    """Samples each image at `matrix` (N, 2, 3) times (x, y, 1), with x and y running from -1 to 1."""
    y, x = ((2 * torch.arange(side, device=images.device) + 1) / side - 1 for side in images.shape[2:])
    by_x, by_y, shift = matrix.to(images, non_blocking=True)[..., None, None].unbind(2)
    grid = (by_x * x + shift) + by_y * y[:, None]  # (N, 2, H, W): what `affine_grid` gives, but much faster
    return F.grid_sample(images, grid.permute(0, 2, 3, 1), padding_mode=padding, align_corners=False)


def conform(images: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Converts byte images to `shape`: the channels, height and width of another dataset."""
    if images.shape[1:] == shape:
        return images
    resized = F.interpolate(images, shape[1:], mode="bilinear", antialias=True)
    if shape[0] == 1:
        return grey(resized.float()).round().byte()
    return resized.expand(-1, shape[0], -1, -1).contiguous()
