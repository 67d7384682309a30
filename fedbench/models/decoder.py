"""The decoder of the autoencoder methods."""

import math

import torch
from torch import Tensor, nn

from fedbench.data.arrays import Shape


class Decoder(nn.Module):
    """Latents to images in [0, 1]: two linear layers with ReLU, then three transposed convolutions."""

    def __init__(self, latent_size: int, shape: Shape) -> None:
        super().__init__()
        channels, self.height, self.width = shape
        rows, columns = math.ceil(self.height / 8), math.ceil(self.width / 8)
        self.linear = nn.Sequential(
            nn.Linear(latent_size, 256),
            nn.ReLU(inplace=True),
            nn.Linear(256, rows * columns * 32),
            nn.ReLU(inplace=True),
            nn.Unflatten(1, (rows, columns, 32)),
        )
        self.upsample = nn.Sequential(
            nn.ConvTranspose2d(32, 32, 4, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(16, channels, 4, stride=2, padding=1),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, latents: Tensor) -> Tensor:
        images: Tensor = self.upsample(self.linear(latents).permute(0, 3, 1, 2))
        return images[:, :, : self.height, : self.width].sigmoid()
