"""The scores that a table can rank, and the `rank_by` key of a suite."""

from dataclasses import dataclass

from fedbench.config.document import Given


@dataclass(frozen=True)
class Score:
    name: str  # its key in a cell's result
    title: str
    meaning: str
    sign: int = 1  # -1 if lower is better
    # More labels need not calibrate a model better, so a floor and a ceiling bound only the scores of being right.
    has_headroom: bool = True

    @property
    def noun(self) -> str:
        """The title as it reads within a sentence."""
        return self.title[0].lower() + self.title[1:]

    @property
    def on_validation(self) -> "Score":
        """The score that a study optimizes in its place, since a trial never sees test images."""
        return LOCAL_ACCURACY if self == OWN_TEST_ACCURACY else self


ACCURACY = Score("accuracy", "Accuracy", "Top-1")
LOCAL_ACCURACY = Score(
    "local_accuracy", "Local accuracy", "Mean over clients of per-class accuracy, weighted by the client's class mix,"
)
WORST_CLIENT = Score("worst_client", "Worst client's accuracy", "The lowest local accuracy of any client")
OWN_TEST_ACCURACY = Score("own_test_accuracy", "Own-test accuracy", "Mean over clients of top-1")
SCORES = {
    score.name: score
    for score in (
        ACCURACY,
        LOCAL_ACCURACY,
        Score("balanced_accuracy", "Balanced accuracy", "Mean of the classes' accuracies"),
        Score("macro_f1", "Macro F1", "Mean of the classes' F1 scores"),
        Score("ece", "Calibration error", "Expected calibration error", sign=-1, has_headroom=False),
        WORST_CLIENT,
        OWN_TEST_ACCURACY,
    )
}


def parse(given: Given) -> Score:
    name = given.string("rank_by").lower() if given.value is not None else ACCURACY.name
    if name not in SCORES:
        raise given.error(f"unknown score {given.text!r}. Valid: {', '.join(SCORES)}.")
    return SCORES[name]
