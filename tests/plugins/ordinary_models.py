"""Models as people write them. Each trains in a plain PyTorch loop."""

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from fedbench import Backbone

FROZEN = 0.125


class Everything(Backbone):
    """Frozen parts, dropout, lazy and tied layers, other norms, and state outside the state dict."""

    width = 12

    def __init__(self, shape):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(shape[0], 2, 1), nn.BatchNorm2d(2), nn.Dropout(0.9))
        nn.init.constant_(self.stem[0].weight, FROZEN)
        self.stem.requires_grad_(False).eval()
        self.body = nn.Sequential(nn.Conv2d(2, 4, 3, 2), nn.GroupNorm(2, 4), nn.InstanceNorm2d(4), nn.ReLU())
        self.lazy, self.norm = nn.LazyLinear(12), nn.BatchNorm1d(12)
        self.first, self.second = nn.Linear(12, 12), nn.Linear(12, 12)
        self.second.weight = self.first.weight
        self.unused = nn.Parameter(torch.from_numpy(np.random.rand(3)).float())
        self.last = nn.Sequential(nn.Dropout(0.1), nn.LayerNorm(12))
        self.register_buffer("calls", torch.zeros(()), persistent=False)
        self.register_buffer("mask", torch.ones(12, dtype=torch.bool))
        self.passes, self.notes, self.rng = 0, {"passes": 0}, np.random.default_rng(0)

    def forward(self, images):
        self.calls += 1
        self.passes += 1
        self.notes["passes"] += 1
        images -= self.rng.uniform(0.4, 0.5) + 1 / self.notes["passes"]
        self.notes["maps"] = [maps := self.body(self.stem(images))]
        features = self.norm(self.lazy(maps.view(len(maps), -1))).squeeze()
        features = self.second(self.first(features).relu()) * self.mask
        return self.last(features).flatten(1) * (1 + 1 / (self.calls + self.passes))


class Wrapped(Backbone):
    """A `train` of its own, the older weight and spectral norms, a script, and a recurrent layer."""

    width = 12

    def __init__(self, shape):
        super().__init__()
        self.norm = nn.BatchNorm2d(shape[0])
        self.rows = nn.GRU(shape[0] * shape[2], 12, batch_first=True)
        self.out = nn.Sequential(
            nn.utils.spectral_norm(nn.Linear(12, 12)),
            torch.jit.script(nn.Tanh()),
            nn.utils.weight_norm(nn.Linear(12, 12)),
        )
        self.eval()  # as after a pass that measures the width

    def train(self, mode=True):
        super().train(mode)
        self.norm.eval()
        return self

    def forward(self, images):
        return self.out(self.rows(self.norm(images).transpose(1, 2).flatten(2))[1][0])


class Recomputing(Backbone):
    width = 12

    def __init__(self, shape):
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(64, 12), nn.Tanh(), nn.Linear(12, 12))

    def forward(self, images):
        return checkpoint(self.layers, images, use_reentrant=False)
