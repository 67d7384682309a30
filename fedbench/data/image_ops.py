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
    return torch.lerp(neutral, images, per_sample(factor, images)).clamp_(0, 1)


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
        smooth[..., 1:-1, 1:-1] = (9 * F.avg_pool2d(images, 3, stride=1) + 4 * images[..., 1:-1, 1:-1]) / 13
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
    """Turns each image anticlockwise by 0 to 3 quarters. One that is not square is stretched back to its shape."""
    once = F.interpolate(images.rot90(1, (2, 3)), images.shape[2:])
    images = torch.where(per_sample(quarters % 2 == 1, images), once, images)
    return torch.where(per_sample(quarters >= 2, images), images.flip(2, 3), images)


def hue(images: Tensor, turns: Tensor) -> Tensor:
    """Rotates the hue of HSV by a fraction of the circle."""
    if images.shape[1] == 1:
        return images
    red, green, blue = images.split(1, dim=1)
    value = images.amax(1, keepdim=True)
    chroma = value - images.amin(1, keepdim=True)
    scaled = torch.where(
        value == red, green - blue, torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    )
    sixths = scaled / chroma.clamp_min(1e-8) + 6 * per_sample(turns, images)
    position = torch.cat([sixths + 5, sixths + 3, sixths + 1], dim=1)
    position -= 6 * (position / 6).floor_()
    return value - chroma * torch.minimum(position, 4 - position).clamp_(0, 1)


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
    grid = F.affine_grid(matrix.to(images.device, non_blocking=True), list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode=padding, align_corners=False)


def conform(images: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Byte images with the channels, height and width of another dataset."""
    if images.shape[1:] == shape:
        return images
    resized = F.interpolate(images, shape[1:], mode="bilinear", antialias=True)
    if shape[0] == 1:
        return grey(resized.float()).round().byte()
    return resized.expand(-1, shape[0], -1, -1).contiguous()
