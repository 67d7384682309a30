"""The decoder of the autoencoder methods."""

import math

import torch
from torch import Tensor, nn

from fedbench.data.arrays import Shape


class Decoder(nn.Module):
    """Latents to images in [0, 1]: two linear layers with ReLU, then three transposed convolutions.

    With `batch_norm` it has one linear layer, and BatchNorm before each ReLU. It then learns several times faster.
    """

    def __init__(self, latent_size: int, shape: Shape, batch_norm: bool = False) -> None:
        super().__init__()
        channels, self.height, self.width = shape
        rows, columns = math.ceil(self.height / 8), math.ceil(self.width / 8)
        values = rows * columns * 32
        if batch_norm:
            self.linear = nn.Sequential(nn.Linear(latent_size, values, bias=False), nn.BatchNorm1d(values))
        else:
            self.linear = nn.Sequential(nn.Linear(latent_size, 256), nn.ReLU(inplace=True), nn.Linear(256, values))
        self.linear.extend([nn.ReLU(inplace=True), nn.Unflatten(1, (rows, columns, 32))])
        self.upsample = nn.Sequential()
        for outputs in (32, 16):
            self.upsample.append(nn.ConvTranspose2d(32, outputs, 4, stride=2, padding=1, bias=not batch_norm))
            self.upsample.extend([nn.BatchNorm2d(outputs)] * batch_norm + [nn.ReLU(inplace=True)])
        self.upsample.append(nn.ConvTranspose2d(16, channels, 4, stride=2, padding=1))
        self.to(memory_format=torch.channels_last)

    def forward(self, latents: Tensor) -> Tensor:
        images: Tensor = self.upsample(self.linear(latents).permute(0, 3, 1, 2))
        return images[:, :, : self.height, : self.width].sigmoid()
