"""The decoder of the autoencoder methods."""

import math

import torch
from torch import Tensor, nn

from fedbench.data.arrays import Shape


class Decoder(nn.Module):
    """Latents to images in [0, 1]: two linear layers with ReLU, then three transposed convolutions.

    With `batch_norm` it has one linear layer, and BatchNorm before each ReLU. It then learns several times faster.
    For vectors it has the linear layers, and then one more that gives the vector.
    """

    def __init__(self, latent_size: int, shape: Shape, batch_norm: bool = False) -> None:
        super().__init__()
        self.shape = shape
        rows, columns = (math.ceil(side / 8) for side in shape[1:] or (16, 32))
        values = rows * columns * 32
        if batch_norm:
            self.linear = nn.Sequential(nn.Linear(latent_size, values, bias=False), nn.BatchNorm1d(values))
        else:
            self.linear = nn.Sequential(nn.Linear(latent_size, 256), nn.ReLU(inplace=True), nn.Linear(256, values))
        if len(shape) == 1:
            self.linear.extend([nn.ReLU(inplace=True), nn.Linear(values, shape[0])])
            return
        self.linear.extend([nn.ReLU(inplace=True), nn.Unflatten(1, (rows, columns, 32))])
        self.upsample = nn.Sequential()
        for outputs in (32, 16):
            self.upsample.append(nn.ConvTranspose2d(32, outputs, 4, stride=2, padding=1, bias=not batch_norm))
            self.upsample.extend([nn.BatchNorm2d(outputs)] * batch_norm + [nn.ReLU(inplace=True)])
        self.upsample.append(nn.ConvTranspose2d(16, shape[0], 4, stride=2, padding=1))
        self.to(memory_format=torch.channels_last)

    def forward(self, latents: Tensor) -> Tensor:
        values: Tensor = self.linear(latents)
        if len(self.shape) == 1:
            return values
        images: Tensor = self.upsample(values.permute(0, 3, 1, 2))
        return images[:, :, : self.shape[1], : self.shape[2]].sigmoid()
