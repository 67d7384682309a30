"""Measures what Pseudo-FSSL's default distance and reconstruction weight rest on, with no test image.

Usage: fssl_defaults.py cnn|resnet18 RECONSTRUCTION_WEIGHT. It trains Pure-FSSL in Table 4.3's IID column, so that no
pseudo-label has shaped the latents, and then asks what each distance would label.
"""

import sys
from typing import Any, get_args

import one_cell
import torch
from fedbench.methods.semi_supervised.pseudo_fssl import Distance, class_totals, label_by_centroid
from torch import nn
from torch.nn import functional as F

from fedbench import UNLABELED, infer
from fedbench.config.plan import Selection
from fedbench.runner.run import CellRun

TAUS = (0.15, 0.165, 0.18, 0.195)
RUNS = {
    "cnn": ("quick", ["train_size=8000", "validation=0.5"]),
    # One client of the thesis's table, for four of its hundred epochs.
    "resnet18": ("paper", ["clients=1", "train_size=6000", "validation=0.1667", "local_epochs=1", "rounds=4"]),
}


def trained(model: str, weight: str) -> CellRun:
    scale, assignments = RUNS[model]
    selection = Selection(scale, [*assignments, f"reconstruction_weight={weight}"], ["Pure-FSSL"], ["IID"])
    run = one_cell.start("table4_3", selection)
    while not run.is_complete:
        run.advance()
    return run


def print_reconstruction(run: CellRun) -> None:
    method: Any = run.method
    own, images = method.learners[method.clients[0]].model, torch.from_numpy(run.evaluator.data.scored.images[:500])
    error = F.mse_loss(infer(nn.Sequential(own.encoder, method.server.model, own.decoder), images), images / 255)
    print(f"Reconstruction error: {error:.4f}. A constant image: {(images / 255).var(0, correction=0).mean():.4f}.")


def print_shares(run: CellRun) -> None:
    method: Any = run.method
    truth = torch.cat([torch.tensor(shard.labels[shard.labeled :]) for shard in run.evaluator.data.shards])
    latents = {client: infer(method.predictor(client).encoder, client.images) for client in method.clients}

    def labels(kind: Distance, tau: float) -> torch.Tensor:
        found = []
        for client, z in latents.items():
            labeled, unlabeled = (F.normalize(z) if kind == "unit" else z).tensor_split([len(client.labeled)])
            totals = class_totals(labeled, client.labeled.targets, method.classes)
            found.append(label_by_centroid(unlabeled, totals, tau, kind))
        return torch.cat(found)

    for kind in get_args(Distance):
        given = {tau: labels(kind, tau) for tau in TAUS}
        shares = ", ".join(f"{(each != UNLABELED).float().mean():.1%} at {tau}" for tau, each in given.items())
        precision = (given[0.165] == truth).sum() / (given[0.165] != UNLABELED).sum()
        print(f"{kind}: {shares}. Right at 0.165: {precision:.1%}.")


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    finished = trained(*sys.argv[1:])
    print(f"Validation accuracy: {finished.evaluator.final(finished.method)['accuracy']:.2f}.")
    print_reconstruction(finished)
    print_shares(finished)
