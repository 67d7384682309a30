"""The scores of a finished cell, held to scikit-learn's."""

import numpy as np
import pytest
import torch
from helpers import CPU, Constant, scores_of, train
from sklearn import metrics
from sklearn.calibration import calibration_curve

from fedbench import InputError, infer
from fedbench.data.arrays import Split
from fedbench.data.scenario import Scenario, Shard
from fedbench.evaluation.classifiers import evaluate
from fedbench.evaluation.predictions import Predictions
from fedbench.evaluation.scores import AllScores
from fedbench.training.metrics import SCORE_NAMES, RoundMetrics

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")

SCALARS = ("accuracy", "balanced_accuracy", "macro_f1", "ece")


def reference(probabilities, labels):
    predicted, confidences = probabilities.argmax(1), probabilities.max(1).clip(max=1)
    right, confident = calibration_curve(predicted == labels, confidences, pos_label=True, n_bins=15)
    counts = np.histogram(-confidences, -np.linspace(0, 1, 16)[::-1])[0][::-1]  # Negated, to include the upper edge.
    shares = {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
        "macro_f1": metrics.f1_score(labels, predicted, average="macro"),
        "ece": np.average(np.abs(right - confident), weights=counts[counts > 0]),
    }
    return {name: 100 * share for name, share in shares.items()}


def scalars(outputs, labels, classes):
    predictions = Predictions(outputs, labels, classes, "the model")
    return {name: getattr(predictions, name)() for name in SCALARS}


def split(*labels):
    return Split(np.zeros((len(labels), 1, 2, 2), np.uint8), np.array(labels, np.int64))


@pytest.mark.parametrize(
    ("untested", "never_predicted", "width"),
    [([], [], 6), ([5], [], 6), ([], [0], 6), ([2, 5], [1, 5], 6), ([], [], 8)],
)
def test_the_scores_are_scikit_learns(untested, never_predicted, width):
    rng = np.random.default_rng(0)
    tested = np.setdiff1d(np.arange(6), untested)
    labels = rng.choice(tested, 500, p=(tested + 1) / (tested + 1).sum())
    logits = torch.from_numpy(2 * rng.normal(size=(500, width)) + 2 * np.eye(width)[labels])
    logits[:, never_predicted] = -1e30
    expected = reference(logits.softmax(1).numpy(), labels)
    for outputs in (logits, logits.log_softmax(1), logits.softmax(1)):
        assert scalars(outputs, labels, 6) == pytest.approx(expected, abs=1e-9)
    recalls = 100 * metrics.recall_score(labels, logits.argmax(1), labels=tested, average=None)
    assert Predictions(logits, labels, 6, "").class_accuracy() == pytest.approx(dict(zip(tested, recalls, strict=True)))


def test_a_confidence_on_an_edge_counts_in_the_lower_bin():
    votes = np.array([[0.6, 0.4], [0.62, 0.38], [1, 0], [0.95, 0.05]])
    found = scalars(torch.from_numpy(votes), labels := np.array([0, 1, 1, 0]), 2)
    assert found == pytest.approx(reference(votes, labels))
    assert found["ece"] == pytest.approx(100 * (0.4 + 0.62 + 0.95) / 4)


def test_separate_models_give_the_mean_over_clients_and_what_cannot_be_scored_is_none():
    shards = [Shard.of(split(*labels), 1) for labels in ((0, 0, 1), (1, 1), (2,))]
    scenario = Scenario(3, shards, split(0, 1, 1, 1), None, scored_owners=np.array([0, 0, -1, 2]))
    first, second = Constant(0.8, 0.1, 0.1), Constant(0.1, 0.7, 0.2)
    scores = evaluate([first, second, second], scenario, scenario.scored, CPU, AllScores)
    assert set(scores) <= SCORE_NAMES
    assert scores == {
        "accuracy": pytest.approx((25 + 2 * 75) / 3),
        "balanced_accuracy": 50,
        "macro_f1": pytest.approx((20 + 2 * 300 / 7) / 3),
        "ece": pytest.approx((55 + 2 * 5) / 3),
        "local_accuracy": pytest.approx((200 / 3 + 100) / 2),
        "worst_client": pytest.approx(200 / 3),
        "class_accuracy": [33.33, 66.67, None],
        "client_accuracy": [66.67, 100, None],
        "own_test_accuracy": 75,
        "client_own_test_accuracy": [50, None, 100],
    }


@pytest.mark.parametrize("method", ["fedavg", "knn_probe"])
def test_a_cell_has_the_scores_of_its_classifier_or_its_probe_and_its_curve_has_no_more(method):
    run = train(method, alpha=0.3, rounds=1)
    scores, scored = scores_of(run), run.evaluator.data.scored
    model = torch.nn.Sequential(run.predictors()[0], *run.evaluator.fitted)
    outputs = infer(model, torch.from_numpy(scored.images)).double()
    expected = reference((outputs if method == "knn_probe" else outputs.softmax(1)).numpy(), scored.labels)
    assert {name: scores[name] for name in SCALARS} == pytest.approx(expected, abs=1e-4)
    by_client = scores["client_accuracy"]
    assert (len(by_client), len(scores["class_accuracy"]), "own_test_accuracy" in scores) == (3, 10, False)
    both = (scores["local_accuracy"], scores["worst_client"])
    assert (np.mean(by_client), min(by_client)) == pytest.approx(both, abs=0.01)
    assert not [name for name in run.history.rounds[-1] if name.endswith(("macro_f1", "ece", "worst_client"))]


def test_a_method_cannot_give_its_own_figures_a_scores_name():
    logged = RoundMetrics(torch.zeros(0))
    for name in ("ece", "accuracy", "confident"):
        logged.log(name, 1)
    assert list(logged.summary()) == ["logged_ece", "logged_accuracy", "confident"]

    run = train("knn_probe", encoder="pixels", rounds=1)
    run.method.readouts = lambda client: {"balanced": torch.nn.Identity()}
    with pytest.raises(InputError, match="rename the readout 'balanced'"):
        scores_of(run)
