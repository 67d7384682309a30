"""BatchNorm with fewer kernels on a GPU, where a small batch waits for their launches and not for their arithmetic."""

import torch
from torch import Tensor, nn


class BatchNorm2d(nn.BatchNorm2d):
    """On a GPU it trains with torch's kernels in place of cuDNN's, and counts batches only if `momentum` is None."""

    def forward(self, input: Tensor) -> Tensor:
        trains_on_gpu = input.is_cuda and self.training and self.track_running_stats and input.numel() > 0
        if not trains_on_gpu or self.momentum is None:
            return super().forward(input)
        vectors = (self.weight, self.bias, self.running_mean, self.running_var)
        return torch.native_batch_norm(input, *vectors, True, self.momentum, self.eps)[0]
