"""The five baselines' formulas."""

import math

import pytest
import torch
from fedbench.methods.unsupervised.f_simsiam import crossed_cosine_loss
from fedbench.methods.unsupervised.f_specloss import spectral_loss
from fedbench.methods.unsupervised.orchestra import cluster_locally, cluster_loss, sinkhorn_knopp
from helpers import finish, make_cell, start
from torch import nn

from fedbench import Batch, follow, nt_xent


def copies(module):
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}


def test_simclr_loss():
    assert nt_xent(torch.eye(2), 5 * torch.eye(2), 0.5).item() == pytest.approx(0.2395, abs=1e-4)
    assert nt_xent(torch.ones(4, 3), torch.ones(4, 3), 0.1).item() == pytest.approx(math.log(7))


def test_simsiam_loss_crosses_the_views_and_stops_the_gradient():
    a, b = (row[None].clone().requires_grad_() for row in torch.eye(2))
    assert crossed_cosine_loss([2 * b, a], [a, 3 * b]).item() == pytest.approx(-1)
    assert crossed_cosine_loss([a, b], [a, b]).item() == 0
    crossed_cosine_loss([a, a], [b, b]).backward()
    assert a.grad.any() and b.grad is None


def test_spectral_loss():
    assert spectral_loss(torch.eye(3), 2 * torch.eye(3)).item() == pytest.approx(-2)
    assert spectral_loss(torch.ones(3, 2), torch.ones(3, 2)).item() == pytest.approx(-1)
    first, second = torch.randn(2, 5, 4)
    torch.testing.assert_close(spectral_loss(first, second), spectral_loss(second, first))


def test_a_target_follows_by_the_usual_convention():
    target, online = nn.BatchNorm1d(1), nn.BatchNorm1d(1)
    target.weight.data.zero_()
    online.running_mean.fill_(5)
    follow(target, online, 0.996)
    assert (target.weight.item(), target.running_mean.item()) == (pytest.approx(0.004), 0)


@pytest.mark.parametrize(("ema", "equal_to"), [(1, "start"), (0, "online")])
def test_byols_target_starts_as_a_copy_and_moves_by_ema_alone(ema, equal_to):
    run = start(make_cell("f_byol", ema=ema, weight_decay=0.1))
    model = run.method.global_model
    expected = {"start": copies(model["online"])}
    torch.testing.assert_close(copies(model["target"]), expected["start"])
    finish(run)
    expected["online"] = copies(model["online"])
    for name, weight in model["target"].named_parameters():
        torch.testing.assert_close(weight, expected[equal_to][name])


def test_sinkhorn_knopp_makes_equal_clusters():
    assigned = sinkhorn_knopp(torch.tensor([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]]), iterations=100)
    assert assigned.argmax(1).tolist() == [0, 0, 1, 1]
    assert assigned.sum(1).tolist() == pytest.approx([1] * 4)
    assert assigned.sum(0).tolist() == pytest.approx([2, 2], abs=0.01)


def test_orchestras_cluster_loss():
    scores = torch.tensor([[0.1, 0.0]])
    assert cluster_loss(scores, scores, 0.1).item() == pytest.approx(0.5822, abs=1e-4)
    assert cluster_loss(scores.flip(1), scores, 0.1).item() == pytest.approx(1.0443, abs=1e-4)


def test_local_clustering_finds_groups_and_fills_empty_clusters():
    torch.manual_seed(0)
    rows = nn.functional.normalize(torch.eye(2)[[0, 0, 1, 1] * 4] + 0.05 * torch.randn(16, 2), dim=1)
    assert sorted(cluster_locally(rows, 2).round().tolist()) == [[0, 1], [1, 0]]
    assert cluster_locally(torch.eye(2)[[0] * 5], 3).tolist() == [[1, 0]] * 3
    assert len(cluster_locally(rows[:2], 16)) == 2


def test_orchestras_round_zero_moves_only_the_centroids():
    run = start(make_cell("orchestra"))
    model = run.method.global_model
    before, centroids = copies(model.averaged), model.centroids.weight.clone()
    run.advance()
    torch.testing.assert_close(copies(model.averaged), before, rtol=0, atol=0)
    assert not model.centroids.weight.equal(centroids)
    torch.testing.assert_close(model.centroids.weight.norm(dim=1), torch.ones(128))


def test_orchestras_step_spares_the_target_and_the_centroids_and_fills_the_memory():
    method = start(make_cell("orchestra", memory_size=6)).method
    model = method.global_model
    for weight in model.averaged["rotation"].parameters():
        weight.data.zero_()
    method.loss(model, Batch((*torch.rand(3, 4, 1, 8, 8), torch.arange(4)), None)).backward()
    assert method._federation.round_metrics.summary()["rotation_loss"] == pytest.approx(math.log(4))
    assert all(
        weight.grad is None for part in (model.averaged["target"], model.centroids) for weight in part.parameters()
    )
    assert all(weight.grad is not None for weight in model.averaged["online"].parameters())
    assert model.memory.norm(dim=1).tolist() == pytest.approx([1, 1, 1, 1, 0, 0])


def test_orchestra_uploads_its_networks_and_centroids_but_not_its_memory():
    small, large = (finish(start(make_cell("orchestra", rounds=1, memory_size=size))) for size in (20, 40))
    assert small.history.rounds[0]["bytes_up"] == large.history.rounds[0]["bytes_up"]
    fewer = finish(start(make_cell("orchestra", rounds=1, local_clusters=15)))
    assert small.history.rounds[0]["bytes_up"] - fewer.history.rounds[0]["bytes_up"] == 2 * 3 * 512 * 4
