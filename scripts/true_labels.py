"""Runs `fedbench run ARGUMENTS`, but gives the images that a method picks their true labels.

If a method trails its floor and recovers here, then its wrong pseudo-labels are the cause. This reaches Pseudo-FSSL,
SemiFed, SemiFL, FedDB, RSCFed, FixMatch, FlexMatch, FreeMatch, SAGE and ProxyFL. Any other method runs unchanged.
These cells have the ids of honest ones, so they go to a temporary folder. Only the tuned values are read from `--out`.
"""

import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from unittest.mock import patch

from fedbench.methods.semi_supervised import rscfed
from fedbench.methods.semi_supervised.feddb import FedDB
from fedbench.methods.semi_supervised.fixmatch import WeakToStrong
from fedbench.methods.semi_supervised.pseudo_fssl import PseudoFSSL
from fedbench.methods.semi_supervised.semifed import SemiFed
from fedbench.methods.semi_supervised.semifl import SemiFL
from torch import Tensor
from torch.nn import functional as F

from fedbench import UNLABELED, Batch, Client, Method, cli
from fedbench.commands import merge
from fedbench.store import Store

_log_targets, _unlabeled_loss, _consistency = WeakToStrong.log_targets, rscfed.RSCFed.unlabeled_loss, rscfed.consistency
_label = SemiFL.label


def truth(method: Method, ids: Tensor | None) -> Tensor:
    """It is negative where the method sees the label, and where the dataset has none."""
    return method._federation.round_metrics._hidden_labels[ids]


def true_targets(method: Method, batch: Batch, targets: Tensor) -> Tensor:
    """(N, classes): each row keeps its weight, and moves it to the true class."""
    true = truth(method, batch.ids)
    corrected = F.one_hot(true.clamp_min(0), method.classes) * targets.sum(1, keepdim=True)
    return corrected.where(true[:, None] >= 0, targets)


# These methods go on to train on the very tensor that they log, so correcting it in place is enough.
def correct_labels(method: Method, client: Client, labels: Tensor) -> None:
    true = truth(method, client.ids[client.label_count :])
    labels.copy_(true.where((labels != UNLABELED) & (true >= 0), labels))
    Method.log_pseudo_labels(method, client, labels)


def correct_targets(method: WeakToStrong, unlabeled: Batch, targets: Tensor) -> None:
    targets.copy_(true_targets(method, unlabeled, targets))
    _log_targets(method, unlabeled, targets)


def correct_teacher(method: rscfed.RSCFed, pair: rscfed.MeanTeacher, batch: Batch) -> Tensor:
    def consistency(student: Tensor, teacher: Tensor) -> Tensor:
        distance: Tensor = _consistency(student, true_targets(method, batch, teacher))
        return distance

    with patch.object(rscfed, "consistency", consistency):
        loss: Tensor = _unlabeled_loss(method, pair, batch)
    return loss


def correct_guesses(method: SemiFL, client: Client) -> tuple[Tensor, Tensor]:
    """Those below the threshold too, since mixup trains on them."""
    (labels, is_confident), true = _label(method, client), truth(method, client.ids)
    return true.where(true >= 0, labels), is_confident


def main(arguments: list[str]) -> None:
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", type=Path, default="runs")
    given, others = parser.parse_known_args(arguments)
    with (
        patch.object(PseudoFSSL, "log_pseudo_labels", correct_labels),
        patch.object(SemiFed, "log_pseudo_labels", correct_labels),
        patch.object(SemiFL, "label", correct_guesses),
        patch.object(FedDB, "log_pseudo_labels", correct_labels),
        patch.object(WeakToStrong, "log_targets", correct_targets),
        patch.object(rscfed.RSCFed, "unlabeled_loss", correct_teacher),
        patch("fedbench.reports.mlflow.mirror.Mirror._work"),  # MLFLOW_TRACKING_URI may name a lasting store.
        tempfile.TemporaryDirectory() as out,
    ):
        merge.all_tuned_values(Store(given.out), Store(Path(out)))
        cli.main(["run", *others, "--debug", "--out", out])


if __name__ == "__main__":
    main(sys.argv[1:])
