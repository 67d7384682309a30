"""Collects one round's metrics on the device, and reads them back when the round ends."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean

import torch
from torch import Tensor

from fedbench.core.errors import Diverged
from fedbench.data.arrays import UNLABELED

# Normalization can keep the loss of a diverged model finite. No healthy loss comes near this.
DIVERGED_LOSS = 1e6

SHOWN = -2  # replaces a label that the method can see

# Four counts: unlabeled images, those with a pseudo-label, those whose true class is also known, and the correct ones.
_BATCH_COUNTS = "pseudo-label counts"

# The names of the evaluation's scores. What a method logs under one of them is recorded as `logged_<name>`.
SCORE_NAMES = frozenset(
    {"accuracy", "balanced_accuracy", "macro_f1", "ece", "class_accuracy"}
    | {"local_accuracy", "worst_client", "client_accuracy", "own_test_accuracy", "client_own_test_accuracy"}
    | {"curve_accuracy", "curve_local_accuracy", "knn_accuracy"}
)

Owner = int | str  # a client's index, or the name of a learner on the server


class _Mean:
    def __init__(self) -> None:
        self.total: Tensor | float = 0.0
        self.count = 0

    def add(self, value: Tensor | float) -> None:
        self.total = self.total + value
        self.count += 1

    def __float__(self) -> float:
        return float(self.total) / self.count


class RoundMetrics:
    """The metrics of one round.

    It scores pseudo-labels against the hidden labels, and never shows a method the score.
    """

    def __init__(self, hidden_labels: Tensor) -> None:
        """`hidden_labels` gives each image's true label by its id.

        It is SHOWN if the method sees the label, and UNLABELED if the dataset has none.
        """
        self._hidden_labels = hidden_labels
        self._withheld: list[tuple[str, Tensor | float]] | None = None
        self.open()

    def open(self) -> None:
        self._losses: dict[Owner, _Mean] = defaultdict(_Mean)
        self._values: dict[str, _Mean] = defaultdict(_Mean)
        self._pseudo_labels: dict[int, Tensor] = {}  # each client's counts

    def log_loss(self, owner: Owner, loss: Tensor) -> None:
        self._losses[owner].add(loss)

    def log(self, name: str, value: Tensor | float) -> None:
        value = value.detach().float() if isinstance(value, Tensor) else value
        if self._withheld is None:
            self._values[name].add(value)
        else:
            self._withheld.append((name, value))

    @contextmanager
    def withheld(self) -> Iterator[list[tuple[str, Tensor | float]]]:
        """Yields a list that collects the values logged in the block, for the caller to log later."""
        outer, self._withheld = self._withheld, []
        try:
            yield self._withheld
        finally:
            self._withheld = outer

    def log_pseudo_labels(self, ids: Tensor, labels: Tensor, client: int | None = None) -> None:
        """Scores pseudo-labels against the hidden labels.

        The counts of batches add up over the round, while those of a whole client replace its earlier counts.
        """
        truth = self._hidden_labels[ids]
        is_assigned = (truth != SHOWN) & (labels != UNLABELED)
        is_checked = is_assigned & (truth != UNLABELED)
        counts = torch.stack([truth != SHOWN, is_assigned, is_checked, is_checked & (labels == truth)]).sum(1)
        if client is None:
            self.log(_BATCH_COUNTS, counts)
        else:
            self._pseudo_labels[client] = counts

    def losses(self) -> dict[Owner, float]:
        """The mean loss of each client and server learner that trained. Raises Diverged if one is NaN or too large."""
        losses = {owner: float(mean) for owner, mean in self._losses.items()}
        for owner, loss in losses.items():
            if not abs(loss) < DIVERGED_LOSS:
                name = f"client {owner}" if isinstance(owner, int) else owner
                raise Diverged(f"the loss of {name} is {loss:.3g}")
        return losses

    def summary(self) -> dict[str, float]:
        losses = self.losses()
        metrics = {f"{owner}_loss": loss for owner, loss in losses.items() if isinstance(owner, str)}
        if client_losses := [loss for owner, loss in losses.items() if isinstance(owner, int)]:
            metrics |= {"loss": fmean(client_losses), "active_clients": len(client_losses)}
        logged = {name: float(mean) for name, mean in self._values.items() if name != _BATCH_COUNTS}
        metrics |= {f"logged_{name}" if name in SCORE_NAMES else name: value for name, value in logged.items()}
        return metrics | self._pseudo_label_scores()

    def _pseudo_label_scores(self) -> dict[str, float]:
        counts = sum(self._pseudo_labels.values(), self._values.get(_BATCH_COUNTS, _Mean()).total)
        unlabeled, assigned, checked, right = counts.tolist() if isinstance(counts, Tensor) else (0, 0, 0, 0)
        if not unlabeled:
            return {}
        scores = {"pseudo_labeled": 100 * assigned / unlabeled}
        return scores | ({"pseudo_label_precision": 100 * right / checked} if checked else {})
