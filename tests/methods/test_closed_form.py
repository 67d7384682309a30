from dataclasses import replace

import numpy as np
import pytest
import torch
from fedbench.methods.closed_form.local_prior_em import log_prior
from helpers import finish, start, vector_cell, vectors_file
from pytest import approx
from sklearn.linear_model import Ridge

from fedbench import Split, infer
from fedbench.data.scenario import Shard
from fedbench.plugins import catalog
from fedbench.runner.run import load_scenario


def trained_on(method, shards, **values):
    """Each shard is its vectors, as the backbone is to give them, and the labels of the first of them."""
    cell = vector_cell(method, clients=len(shards), **values)
    own = [
        Shard.of(Split(np.float32(rows) / 4, np.array([*labels, *[0] * (len(rows) - len(labels))])), len(labels))
        for rows, labels in shards
    ]
    data = replace(load_scenario(cell, lambda _: catalog.load(vectors_file(), None)), shards=own)
    run = start(replace(cell, data=replace(cell.data, shape=own[0].images.source.shape[1:])), data)
    run.evaluator.curve = lambda method: {}
    return finish(run)


def test_fedncms_row_is_the_unit_mean_and_a_class_with_no_label_is_never_predicted():
    run = trained_on("fedncm", [([[3, 0]], [0]), ([[0, 1], [0, 3]], [0, 0])], rounds=3)
    assert run.predictors()[0][1].weight[0].tolist() == approx([0.6, 0.8])
    assert infer(run.predictors()[0], torch.tensor([[-1.0, -1]])).argmax() == 0
    assert run.federation.channel.bytes == {"up": 2 * 10 * 3 * 4, "down": 0}  # once, whatever the rounds


def test_fed3rs_worked_example():
    head = trained_on("fed3r", [([[1]], [0]), ([[3]], [1])], ridge=1).predictors()[0][1]
    assert (head.weight[:2, 0].tolist(), head.bias[:2].tolist()) == (approx([-1, 1]), approx([7, -0.2]))


def test_fed3r_is_ridge_regression():
    rows, labels = np.random.default_rng(0).normal(size=(50, 6)), np.arange(50) % 10
    head = trained_on("fed3r", [(rows[:20], labels[:20]), (rows[20:], labels[20:])], ridge=3).predictors()[0][1]
    expected = Ridge(3, fit_intercept=False).fit(np.c_[rows, np.ones(50)], np.eye(10)[labels]).coef_
    expected /= np.linalg.norm(expected[:, :-1], axis=1, keepdims=True)
    np.testing.assert_allclose(np.c_[head.weight, head.bias], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "values"), [("fedncm", {}), ("fed3r", {}), ("gaussian_em", {}), ("gaussian_em", {"balanced": True})]
)
def test_no_partition_changes_a_prediction(method, values):
    def scores(**partition):
        cell = vector_cell(method, labeled=None, labels_per_class=2, rounds=6, **values | partition)
        run = finish(start(cell, load_scenario(cell, lambda _: catalog.load(vectors_file(), None))))
        return infer(run.predictors()[0], torch.from_numpy(run.evaluator.data.scored.images))

    alone = scores(clients=1)
    for partition in ({"clients": 7, "alpha": 0.01}, {"clients": 5, "partition": "classes"}, {"label_alpha": 0.1}):
        torch.testing.assert_close(scores(**partition), alone)


def test_gaussian_em_gains_from_unlabeled_images_and_balancing_evens_their_classes():
    def run(**values):
        cell = vector_cell("gaussian_em", labeled=None, labels_per_class=1, train_size=1400, test_size=360, **values)
        return finish(start(cell, load_scenario(cell, lambda _: catalog.load(vectors_file(), None))))

    first, free, balanced = run(rounds=1), run(rounds=12), run(rounds=12, balanced=True)
    accuracies = [each.history.rounds[-1]["curve_accuracy"] for each in (first, balanced)]
    assert accuracies[1] > accuracies[0] + 5
    spreads = [each.method.sums.sum(0)[:, -1].std() for each in (free, balanced)]
    assert spreads[1] < spreads[0] / 3


def test_a_clients_prior_follows_its_sure_images_and_its_labels_and_settles_the_unsure_ones():
    scores = torch.tensor([[9.0, -9]] * 6 + [[-0.2, 0.2]])
    prior = log_prior(scores, torch.tensor([0, 1]), 0.1)
    assert prior.softmax(0)[0].item() == approx(0.84, abs=0.01)
    assert (scores + prior).argmax(1).tolist() == [0] * 7


def test_under_skew_the_local_prior_labels_better_for_the_same_traffic():
    def last(method):
        cell = vector_cell(
            method, labeled=None, labels_per_class=2, train_size=1400, rounds=8, clients=10, alpha=0.05, balanced=True
        )
        return finish(start(cell, load_scenario(cell, lambda _: catalog.load(vectors_file(), None)))).history.rounds[-1]

    own, plain = last("local_prior_em"), last("gaussian_em")
    assert own["pseudo_label_precision"] > plain["pseudo_label_precision"] + 3
    assert (own["bytes_up"], own["bytes_down"]) == (plain["bytes_up"], plain["bytes_down"])
