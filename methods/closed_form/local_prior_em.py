"""FedBench's own variant of `gaussian_em`, which turns label skew to its advantage."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional as F

from fedbench import Client, LogUniform, option

from .gaussian_em import GaussianEM

PRIOR_STEPS = 3


def log_prior(scores: Tensor, label_counts: Tensor, pseudo_count: float) -> Tensor:
    """A client's class shares, up to a constant: a few steps of EM over the shares alone, from uniform ones."""
    prior = scores.new_zeros(scores.shape[1])
    for _ in range(PRIOR_STEPS):
        prior = ((scores + prior).softmax(1).sum(0) + label_counts + pseudo_count).log()
    return prior


class LocalPriorEM(GaussianEM):
    """Gaussian EM, in which each client labels with its own class shares as the prior. That prior is never sent."""

    name = "local_prior_em"

    @dataclass(frozen=True)
    class Options(GaussianEM.Options):
        pseudo_count: float = option(
            0.1, "Added to each class's count on a client.", above=0, search=LogUniform(0.01, 10)
        )
        # Without it, a class that is too large on every client would go on growing.
        balanced: bool = option(True, "Make the classes' posterior masses equal, over all the clients.")

    options: Options

    def unlabeled_scores(self, client: Client, sharpness: float) -> Tensor:
        scores = super().unlabeled_scores(client, sharpness)
        label_counts = F.one_hot(client.labeled.targets, self.classes).sum(0)
        return scores + log_prior(scores, label_counts, self.options.pseudo_count)
