"""Scores a method's models. Only this module sees test labels."""

import hashlib
from collections.abc import Iterable

import numpy as np
import torch
from torch import nn

from fedbench.data.arrays import Split
from fedbench.data.scenario import Scenario
from fedbench.engine.inference import infer
from fedbench.errors import Diverged


def evaluate(models: list[nn.Module], scenario: Scenario, split: Split, device: torch.device) -> dict[str, float]:
    """`accuracy` and `local_accuracy` in percent, each a mean over clients. `models` has an entry for each."""
    images = torch.from_numpy(split.images).to(device)
    class_sizes = np.bincount(split.labels, minlength=scenario.classes)
    hits = {}  # model -> right answers in each class
    for client, model in enumerate(models):
        if model not in hits:
            scores = infer(model, images)
            if not scores.isfinite().all():
                raise Diverged(f"the model of client {client} predicts values that are not finite")
            right = scores.argmax(1).cpu().numpy() == split.labels
            hits[model] = np.bincount(split.labels[right], minlength=scenario.classes)

    scored = class_sizes > 0
    local = []
    for model, shard in zip(models, scenario.shards, strict=True):
        mix = np.bincount(shard.data.labels, minlength=scenario.classes)[scored]
        if mix.any():
            local.append(np.average(hits[model][scored] / class_sizes[scored], weights=mix))
    scores_in_percent = {"accuracy": 100 * float(np.mean([hits[model].sum() for model in models])) / len(split)}
    return scores_in_percent | ({"local_accuracy": 100 * float(np.mean(local))} if local else {})


def weights_hash(models: Iterable[nn.Module]) -> str:
    """Depends on the values alone, not on their names or memory layout."""
    digest = hashlib.sha256()
    for model in models:
        for tensor in model.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
