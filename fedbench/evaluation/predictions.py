"""One model's predictions on a split, and the scores that follow from them. All scores are in percent."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fedbench.core.errors import Diverged
from fedbench.data.arrays import Indices
from fedbench.data.scenario import Shard

CALIBRATION_BINS = 15
_SUM_TOLERANCE = 1e-2  # Probabilities in half precision sum to 1 only this well.


class Predictions:
    def __init__(self, outputs: Tensor, labels: Indices, classes: int, owner: str) -> None:
        """`outputs` (N, classes) are the model's, and `labels` (N,) the truth. `owner` names the model in an error."""
        if not outputs.isfinite().all():
            raise Diverged(f"{owner} predicts values that are not finite")
        self._outputs, self._predicted = outputs, outputs.argmax(1).cpu().numpy()
        self._is_right: NDArray[np.bool_] = self._predicted == labels
        self._hits = np.bincount(labels[self._is_right], minlength=classes)
        self._class_sizes = np.bincount(labels, minlength=classes)
        self._is_scored = self._class_sizes > 0
        self._recalls = self._hits[self._is_scored] / self._class_sizes[self._is_scored]

    def accuracy(self, images: Indices | slice = slice(None)) -> float:
        is_right = self._is_right[images]
        return 100 * int(is_right.sum()) / len(is_right)

    def class_accuracy(self) -> dict[int, float]:
        """The recall of each class that has an image here."""
        return dict(zip(np.flatnonzero(self._is_scored).tolist(), (100 * self._recalls).tolist(), strict=True))

    def local_accuracy(self, shard: Shard) -> float | None:
        """The accuracy weighted by the shard's class distribution. None if no image here is of the shard's classes."""
        mix = shard.class_counts(len(self._hits))[self._is_scored]
        return 100 * float(np.average(self._recalls, weights=mix)) if mix.any() else None

    def balanced_accuracy(self) -> float:
        return 100 * float(self._recalls.mean())

    def macro_f1(self) -> float:
        """The mean F1 over the classes that have an image here or are predicted."""
        predicted = np.bincount(self._predicted, minlength=len(self._hits))
        surplus = (0, len(predicted) - len(self._hits))  # A model may have more outputs than there are classes.
        hits, totals = np.pad(self._hits, surplus), predicted + np.pad(self._class_sizes, surplus)
        return 100 * float(np.mean(2 * hits[totals > 0] / totals[totals > 0]))

    def ece(self) -> float:
        """The expected calibration error of the top label, in bins of equal width that include their upper edge."""
        confidences = _probabilities(self._outputs).amax(1).numpy()
        bins = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], confidences)
        return 100 * float(np.abs(np.bincount(bins, weights=self._is_right - confidences)).sum()) / len(bins)


def _probabilities(outputs: Tensor) -> Tensor:
    """The outputs themselves if every row is a distribution, as shares of votes are, and otherwise their softmax."""
    outputs = outputs.cpu().double()
    sums = outputs.sum(1, keepdim=True)
    if (outputs >= 0).all() and ((sums - 1).abs() <= _SUM_TOLERANCE).all():
        return outputs / sums
    return outputs.softmax(1)
