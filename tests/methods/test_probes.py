import numpy as np
import pytest
import torch
from helpers import digits, finish, make_cell, start, train
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fedbench import NearestNeighbors, infer
from fedbench.evaluation.representations import embedding_spread
from fedbench.plugins import registry
from fedbench.runner.run import load_scenario

WHOLE = {"train_size": None, "test_size": None, "labeled": 1}


def pooled(run):
    """The features and labels of the training images, then of the test images, as the probe sees them."""
    data, encoder = run.evaluator.data, run.predictors()[0]
    splits = [[shard.data for shard in data.shards], [data.scored]]
    return [
        array
        for parts in splits
        for array in (
            infer(encoder, torch.from_numpy(np.concatenate([part.images for part in parts]))).double().numpy(),
            np.concatenate([part.labels for part in parts]),
        )
    ]


@pytest.mark.parametrize(("encoder", "train_size"), [("pixels", None), ("untrained", None), ("untrained", 200)])
def test_the_linear_probe_is_scikit_learns_logistic_regression(encoder, train_size):
    run = train("linear_probe", **WHOLE | {"train_size": train_size}, encoder=encoder)
    scores, (x, y, x_test, y_test) = run.evaluator.final(run.method), pooled(run)
    solver = LogisticRegression(C=1 / (scores["probe_penalty"] * len(x)), tol=1e-8, max_iter=10_000)
    reference = make_pipeline(StandardScaler(), solver).fit(x, y)
    assert scores["accuracy"] == pytest.approx(100 * reference.score(x_test, y_test), abs=0.5)
    ours = run.evaluator.fitted[0](torch.from_numpy(x_test).float()).softmax(1).numpy()
    assert np.abs(ours - reference.predict_proba(x_test)).mean() < 1e-3


def test_the_knn_probe_agrees_with_brute_force():
    run = train("knn_probe", **WHOLE, encoder="pixels", neighbors=30, vote_temperature=0.2)
    scores, (x, y, x_test, y_test) = run.evaluator.final(run.method), pooled(run)
    predictions = []
    for query in x_test:
        cosines, votes = x @ query / np.linalg.norm(x, axis=1) / np.linalg.norm(query), np.zeros(10)
        for index in np.argsort(-cosines)[:30]:
            votes[y[index]] += np.exp(cosines[index] / 0.2)
        predictions.append(votes.argmax())
    assert run.evaluator.fitted[0](torch.from_numpy(x_test).float()).argmax(1).tolist() == predictions
    assert scores["accuracy"] == pytest.approx(100 * np.mean(predictions == y_test))


def test_one_near_neighbour_outvotes_two_farther_ones():
    bank = torch.tensor([[cosine, (1 - cosine**2) ** 0.5] for cosine in (0.9, 0.8, 0.8)])
    ((near, far),) = NearestNeighbors(bank, torch.tensor([0, 1, 1]), 2)(torch.tensor([[3.0, 0]])).tolist()
    assert near / far == pytest.approx(8103 / 5962, rel=1e-3)


def test_the_penalty_suits_the_features():
    def picked(signal):
        labels = torch.arange(600) % 3
        features = torch.randn(600, 40, generator=torch.Generator().manual_seed(0)) + signal * torch.eye(40)[labels]
        return start(make_cell("linear_probe")).evaluator._fit(features, labels.numpy())[1]["probe_penalty"]

    assert picked(signal=0) >= 0.25
    assert picked(signal=10) < 1e-3


@pytest.mark.parametrize("probe", registry.probes())
def test_a_collapsed_encoder_scores_chance_and_has_no_spread(probe):
    run = start(make_cell("f_simclr", probe=probe))
    run.predictors()[0].layers[0].weight.data.zero_()
    metrics = run.evaluator.curve(run.method)
    assert metrics["embedding_spread"] == pytest.approx(0, abs=1e-5)
    assert max(metrics["knn_accuracy"], metrics["curve_accuracy"]) <= 12
    assert embedding_spread(torch.tensor([[2.0, 0], [-5, 0]])) == 1


def test_local_accuracy_comes_from_a_probe_of_the_clients_own():
    # Each client holds about one class, so its own probe is nearly always right, even on a constant encoder.
    run = start(make_cell("f_simclr", **WHOLE, clients=10, alpha=1e-4, partition="balanced"))
    run.predictors()[0].layers[0].weight.data.zero_()
    scores = run.evaluator.final(run.method)
    assert scores["accuracy"] < 12
    assert scores["local_accuracy"] > 75


def test_probing_changes_no_weight_and_no_statistic():
    run = train("f_simclr", eval_every=5)
    before = {name: tensor.clone() for name, tensor in run.predictors()[0].state_dict().items()}
    run.evaluator.final(run.method)
    torch.testing.assert_close(run.predictors()[0].state_dict(), before, rtol=0, atol=0)


def test_the_floor_is_the_shared_initial_backbone_with_fitted_statistics():
    floor, initial = train("linear_probe").predictors()[0], start(make_cell("f_simclr")).predictors()[0]
    torch.testing.assert_close(dict(floor.named_parameters()), dict(initial.named_parameters()), rtol=0, atol=0)
    images = np.concatenate([shard.data.images for shard in load_scenario(make_cell(), digits).shards])
    maps = floor.layers[0]((torch.from_numpy(images) / 255 - 0.5) * 4)
    torch.testing.assert_close(floor.layers[1].running_mean, maps.mean((0, 2, 3)))


def test_mu_is_a_second_figure():
    run = finish(start(make_cell("is_fedvae", latent_size=1)))
    scores = run.evaluator.final(run.method)
    assert scores["readouts"] == ["mu"]
    assert scores["mu_accuracy"] < 40 < scores["accuracy"]


def test_a_cells_identity_covers_its_probe_and_nothing_that_it_ignores():
    assert make_cell("linear_probe").id == make_cell("linear_probe", rounds=7, lr=0.5, probe="knn_probe").id
    assert (
        make_cell("linear_probe", encoder="Pixels").id
        == make_cell("linear_probe", encoder="pixels", model="resnet9").id
    )
    assert make_cell("fedavg").id == make_cell("fedavg", probe="knn_probe").id
    assert make_cell("f_simclr").id == make_cell("f_simclr", neighbors=5).id
    linear, knn, fewer = (
        make_cell("f_simclr", **v) for v in ({}, {"probe": "knn_probe"}, {"probe": "knn_probe", "neighbors": 5})
    )
    assert len({linear.key, knn.key, fewer.key}) == 3
