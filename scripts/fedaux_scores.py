"""Measures how well FedAux's two scoring heads tell a client's own classes from the others, with no test image.

It pre-trains as in the Non-IID column of table4_3 at quick scale, and then scores the validation images.
"""

from dataclasses import replace
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np
import one_cell
import torch
from sklearn.metrics import roc_auc_score

from fedbench.config.plan import Selection

OWN_SHARE = 0.1  # of a client's shard, from which a class is its own


def main() -> None:
    run = one_cell.start("table4_3", Selection("quick", ["train_size=8000", "validation=0.5"], ["FedAux"], ["Non-IID"]))
    method: Any = run.method
    for _ in range(method.options.pretrain_epochs):
        run.advance()

    # The method scores its distillation images, so the validation images take their place.
    validation, shards = run.evaluator.data.scored, run.evaluator.data.shards
    negatives = method.public[method.distillation_size :]
    run.federation.public = torch.cat([torch.tensor(validation.images), negatives])
    method.distillation_size = len(validation)
    own_classes = [
        np.bincount(each.labels, minlength=method.classes) >= OWN_SHARE * len(each.labels) for each in shards
    ]

    for head, epsilon in product(("private", "official"), (0.1, 1)):
        method.options = replace(method.options, scoring_head=head, epsilon=epsilon)
        method.compute_scores()
        areas = [
            roc_auc_score(own[validation.labels], scores)
            for own, scores in zip(own_classes, method.scores, strict=True)
        ]
        print(f"{head}, ε = {epsilon}: {fmean(areas):.2f}")


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    main()
