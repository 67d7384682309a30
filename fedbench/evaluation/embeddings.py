"""The visualizations that a finished cell stores: a t-SNE map of its embeddings, and its reconstructions."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from fedbench.core.files import atomic

PAIRS = 16
_PERPLEXITY = 30


def tsne(embeddings: NDArray[np.float32], seed: int) -> list[list[float]]:
    """Two t-SNE coordinates for each embedding. They are stored, so that a figure needs neither weights nor data."""
    from sklearn.manifold import TSNE  # Slow to import, and only unsupervised cells need it.
    from threadpoolctl import threadpool_limits

    if len(embeddings) < 2:
        return [[0, 0]] * len(embeddings)
    perplexity = min(_PERPLEXITY, len(embeddings) / 3)
    # Collapsed embeddings have no principal components to start from.
    mapper = TSNE(perplexity=perplexity, init="random", max_iter=500, random_state=seed)
    with threadpool_limits(torch.get_num_threads()):
        points: list[list[float]] = mapper.fit_transform(embeddings).astype(float).round(2).tolist()
    return points


def save_pairs(images: Tensor, reconstructions: Tensor, path: Path) -> None:
    """Saves a PNG with the first images in a row, above their reconstructions."""
    rows = [torch.cat(list(row[:PAIRS]), dim=2) for row in (images, reconstructions)]
    pixels = (torch.cat(rows, dim=1).clamp(0, 1) * 255).round().byte().expand(3, -1, -1)
    with atomic(path) as file:
        Image.fromarray(pixels.permute(1, 2, 0).numpy()).save(file, "png")
