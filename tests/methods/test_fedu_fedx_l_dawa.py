import pytest
import torch
from fedbench.methods.unsupervised import fedu, fedx
from helpers import make_cell, start, train
from pytest import approx
from torch import nn

from fedbench import Batch, Update, nt_xent


def layers(*weights):
    model = nn.Sequential(*(nn.Linear(len(each), 1, bias=False) for each in weights))
    for layer, values in zip(model, weights, strict=True):
        layer.weight.data = torch.tensor([values], dtype=torch.float32)
    return model


def test_fedus_divergence_is_a_mean_over_layers():
    assert fedu.divergence(layers((0.3, 0.4), (0.1,)), layers((0, 0), (0,))).item() == approx(0.3)


@pytest.mark.parametrize(("divergence", "is_taken"), [(0.3, True), (0.5, False)])
def test_fedu_takes_the_predictor_only_below_its_threshold_and_keeps_its_target(divergence, is_taken):
    method = train("fedu", rounds=1).method
    client, shared = method.clients[0], method.global_model
    own, method.divergences[0] = method.learners[client].model, divergence
    target = next(own["target"].parameters()).clone()
    method.receive(client, shared)
    same = [torch.equal(*(next(each[part].parameters()) for each in (own["shared"], shared))) for part in shared]
    assert same == [True, is_taken] and torch.equal(next(own["target"].parameters()), target)


@pytest.mark.parametrize(
    ("shared", "uploads", "result"),
    [
        ((1, 0), [(1, 0), (1, 1)], [0.8536, 0.3536]),
        ((1, 0), [(1, 0), (0, 1)], [0.5, 0]),
        ((0, 0), [(2, 0), (0, 4)], [1, 2]),
    ],
)
def test_l_dawa_scales_by_the_cosine_and_ignores_the_sizes(shared, uploads, result):
    method, model = start(make_cell("l_dawa")).method, layers(shared)
    method.aggregate(model, map(Update, method.clients, map(layers, uploads), (1, 99)))
    assert model[0].weight[0].tolist() == approx(result, abs=1e-4)


def test_fedxs_relational_loss_has_each_divergence_reversed():
    first, second = torch.eye(2).split(1)
    assert fedx.relational_loss(first, second, torch.eye(2), 1).item() == approx(0.1201, abs=1e-4)


def test_fedxs_loss_has_its_four_terms_and_the_global_model_gets_no_gradient():
    method, model = start(make_cell("fedx")).method, start(make_cell("fedx", seed=1)).method.global_model.eval()
    first, second, others = torch.rand(3, 4, 1, 8, 8)
    found = method.loss(model, Batch((first, second), torch.zeros(4), Batch((others,), torch.zeros(4))))
    found.backward()
    z, shared, predictor = model["online"], method.global_model.eval()["online"], model["predictor"]
    contrast = nt_xent(z(first), z(second), 0.1) + nt_xent(predictor(z(first)), shared(second), 0.1)
    local = fedx.relational_loss(z(first), z(second), z(others), 0.1)
    distilled = fedx.relational_loss(predictor(z(first)), predictor(z(second)), shared(others), 0.1)
    assert found.item() == approx((contrast + local + distilled).item(), rel=1e-4)
    assert all(weight.grad is None for weight in shared.parameters())
