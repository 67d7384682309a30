import copy
import math

import pytest
import torch
from fedbench.methods.unsupervised.is_fedvae import Gaussian, combine, importance_weights, including, without
from helpers import finish, hash_of, make_cell, start, train

from fedbench import Batch, fit_statistics, infer


def gaussian(mean, variance):
    return Gaussian(*(torch.tensor(each, dtype=torch.float64).view(-1, 1) for each in (mean, variance)))


def test_the_worked_example():
    first, second = gaussian(0, 1), gaussian(2, 1)
    combined = combine([first, second])
    assert (combined.mean.item(), combined.variance.item()) == (1, 2)
    assert combined.kl_to_prior().item() == pytest.approx(0.6534, abs=1e-4)
    z = torch.zeros(1, 1)
    weight, _ = importance_weights(combined.log_density(z) - first.log_density(z), "exact", 1)
    assert weight.item() == pytest.approx(0.5507, abs=1e-4)
    assert combine([second]) == second


def test_shorter_shards_wrap():
    assert combine([gaussian([0, 2, 4], [1, 1, 1]), gaussian([10, 20], [1, 1])]).mean.flatten().tolist() == [5, 11, 7]


@pytest.mark.parametrize("clients", [1, 2, 7])
def test_a_client_rebuilds_the_global_posterior_around_its_live_one(clients):
    torch.manual_seed(0)
    live, *uploads = (Gaussian(torch.randn(5, 3), torch.rand(5, 3) + 0.1) for _ in range(clients + 1))
    others = without(uploads[0], combine(uploads), clients)
    torch.testing.assert_close(including(live, others, clients), combine([live, *uploads[1:]]))


def test_exact_weights_estimate_an_expectation_under_the_global_posterior():
    torch.manual_seed(0)
    q_k = Gaussian(torch.tensor([0.0, 0.5]), torch.tensor([1.0, 1.5]))
    q_s = including(q_k, Gaussian(torch.tensor([1.0, 1.5]), torch.tensor([0.5, 0.6])), clients=2)
    z = q_k.mean + q_k.variance.sqrt() * torch.randn(400_000, 2)
    errors = (z - 2).square().sum(1)
    expected = ((q_s.mean - 2).square() + q_s.variance).sum().item()
    log_ratio = q_s.log_density(z) - q_k.log_density(z)

    def estimate(kind):
        return (importance_weights(log_ratio, kind, latent_size=2)[0] * errors).mean().item()

    assert estimate("exact") == pytest.approx(expected, rel=0.01)
    assert estimate("tempered") != pytest.approx(expected, rel=0.01)
    assert estimate("none") == pytest.approx(errors.mean().item())


def test_weights_and_their_effective_size_survive_ratios_that_underflow():
    log_ratio = torch.tensor([-4000.0, -4000.0, -4000 - 256 * math.log(2)], requires_grad=True)
    exact, exact_size = importance_weights(log_ratio, "exact", 256)
    tempered, tempered_size = importance_weights(log_ratio, "tempered", 256)
    assert (exact.tolist(), exact_size.item()) == ([0, 0, 0], pytest.approx(2))
    assert tempered.tolist() == pytest.approx([1.2, 1.2, 0.6], rel=1e-4)
    assert tempered_size.item() == pytest.approx(9 / 3.24, rel=1e-4)
    assert exact.requires_grad and not tempered.requires_grad


def test_the_kl_term_alone_reaches_the_encoder():
    def gradient(kl_weight):
        method = start(make_cell("is_fedvae", weights="none", kl_weight=kl_weight)).method
        method.mixed, vae = 3, method.learners[method.clients[0]].model
        vae.decoder.linear[0].weight.data.zero_()  # Now the reconstruction does not depend on z.
        method.loss(vae, Batch((torch.rand(4, 1, 8, 8), torch.randn(4, 16)), torch.rand(4, 2, 16))).backward()
        return next(vae.backbone.parameters()).grad.norm()

    assert gradient(kl_weight=0) == 0
    assert gradient(kl_weight=0.1) > 0


@pytest.mark.parametrize("participation", [1, 0.67])
def test_only_posteriors_travel_and_only_participants_train(participation):
    run = start(make_cell("is_fedvae", rounds=1, participation=participation))
    before = [next(model.parameters()).clone() for model in run.predictors()]
    metrics, taking_part = finish(run).history.rounds[0], round(3 * participation)
    assert metrics["bytes_up"] == metrics["bytes_down"] == taking_part * 40 * 2 * 16 * 4
    after = [next(model.parameters()) for model in run.predictors()]
    assert sum(not old.equal(new) for old, new in zip(before, after, strict=True)) == taking_part
    assert 1 < metrics["effective_sample_size"] < 16


def test_every_client_is_scored_with_the_statistics_of_its_own_images():
    run = train("is_fedvae", rounds=1, participation=0.34, lr=0.01)
    for client, encoder in zip(run.method.clients, run.predictors(), strict=True):
        refitted = copy.deepcopy(encoder)
        fit_statistics(refitted, client.images)
        torch.testing.assert_close(infer(encoder, client.images), infer(refitted, client.images), atol=1e-4, rtol=0)


def test_one_client_is_a_plain_vae_and_no_federation_sends_nothing():
    alone = train("is_fedvae", clients=1, federated=False)
    assert hash_of(train("is_fedvae", clients=1)) == hash_of(alone)
    assert alone.history.rounds[-1]["bytes_up"] == alone.history.rounds[-1]["bytes_down"] == 0


def test_it_learns_to_reconstruct_unseen_images():
    rounds = train(
        "is_fedvae", train_size=400, clients=2, rounds=4, local_epochs=2, lr=3e-3, augment=False
    ).history.rounds
    constant = (
        start(make_cell(test_size=50)).evaluator.curve_data.images.var(0).mean() / 255**2
    )  # the mean image's error
    assert rounds[-1]["curve_reconstruction_error"] < 0.8 * constant


def test_resnet18_stays_finite_at_the_scripts_rate():
    rounds = train(
        "is_fedvae", model="resnet18_cifar", lr=0.01, clients=2, train_size=64, rounds=3, eval_every=3
    ).history.rounds
    assert rounds[-1]["loss"] < rounds[0]["loss"]
