"""Collects one round's metrics on the device, and reads them back when the round ends."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean

import torch
from torch import Tensor

from fedbench.core.errors import Diverged
from fedbench.data.arrays import UNLABELED

# Normalization can keep the loss of a wrecked model finite. No healthy loss comes near this.
DIVERGED_LOSS = 1e6

SHOWN = -2  # in place of a label that the method has been given

# Of unlabeled images, of those with a pseudo-label, of those whose class is known, and of the right ones.
_BATCH_COUNTS = "pseudo-label counts"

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
    """The metrics of one round. It holds the hidden labels to score pseudo-labels, and gives no score to a method."""

    def __init__(self, hidden_labels: Tensor) -> None:
        """`hidden_labels` has an entry for each image's id, which is SHOWN, or UNLABELED if nobody knows the label."""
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
        """What is logged within goes to the caller, who logs it later."""
        outer, self._withheld = self._withheld, []
        try:
            yield self._withheld
        finally:
            self._withheld = outer

    def log_pseudo_labels(self, ids: Tensor, labels: Tensor, client: int | None = None) -> None:
        """Those of a batch add up over the round. Those of a whole client replace its earlier ones."""
        truth = self._hidden_labels[ids]
        is_assigned = (truth != SHOWN) & (labels != UNLABELED)
        is_checked = is_assigned & (truth != UNLABELED)
        counts = torch.stack([truth != SHOWN, is_assigned, is_checked, is_checked & (labels == truth)]).sum(1)
        if client is None:
            self.log(_BATCH_COUNTS, counts)
        else:
            self._pseudo_labels[client] = counts

    def losses(self) -> dict[Owner, float]:
        """The mean loss of everyone who trained. Raises Diverged for the first that blew up."""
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
        metrics |= {name: float(mean) for name, mean in self._values.items() if name != _BATCH_COUNTS}
        return metrics | self._pseudo_label_scores()

    def _pseudo_label_scores(self) -> dict[str, float]:
        counts = sum(self._pseudo_labels.values(), self._values.get(_BATCH_COUNTS, _Mean()).total)
        unlabeled, assigned, checked, right = counts.tolist() if isinstance(counts, Tensor) else (0, 0, 0, 0)
        if not unlabeled:
            return {}
        scores = {"pseudo_labeled": 100 * assigned / unlabeled}
        return scores | ({"pseudo_label_precision": 100 * right / checked} if checked else {})
