"""The formulas of RSCFed, CBAFed and XCLP, and that every semi-supervised method trains a client with no labels."""

import pytest
import torch
from fedbench.methods.semi_supervised import cbafed, rscfed, xclp
from helpers import hash_of, make_cell, start, train
from pytest import approx
from torch import nn
from torch.nn import functional as F

from fedbench.plugins import registry

SEMI_SUPERVISED = [
    name
    for name, method in registry.methods().items()
    if "semi_supervised" in method.__module__
    and "clients" in method.label_places
    and not method.needs_labels_on_every_client
]


def scalar(value):
    model = nn.Linear(1, 1, bias=False)
    model.weight.data.fill_(value)
    return model


@pytest.mark.parametrize("method", SEMI_SUPERVISED)
def test_a_client_with_no_labels_trains(method):
    values = {"confidence": 0.02} if "confidence" in registry.method(method).tiny_run else {}
    losses = train(method, labeled_clients=1, **values).federation.round_metrics.losses()
    assert all(abs(losses[client]) > 0 for client in range(3))


def test_fedmatchs_sigma_is_the_mean_over_the_labeled_clients_alone():
    method = train("fedmatch", labeled_clients=1).method
    (labeled,) = (method.learners[client].model for client in method.clients if client.label_count)
    torch.testing.assert_close(method.global_model.sigmas(), labeled.sigmas())


@pytest.mark.parametrize("method", ["rscfed", "cbafed", "xclp"])
def test_the_warm_up_is_the_floors_first_rounds(method):
    run = start(make_cell(method, labeled_clients=1, labeled=1, rounds=4))
    for rounds, is_same in ((1, True), (2, True), (3, False)):
        run.advance()
        assert (hash_of(run) == hash_of(train(labeled_clients=1, labeled=1, rounds=rounds))) == is_same


def test_rscfeds_weights_and_loss():
    models, sizes = [scalar(0), scalar(4)], torch.tensor([1.0, 3])
    assert rscfed.consensus_weights(models, sizes, torch.ones(2), 1).tolist() == approx([0.0226, 0.9774], abs=1e-4)
    assert rscfed.consensus_weights(models, sizes, torch.tensor([6.0, 1]), 0).tolist() == approx([36 / 39, 3 / 39])
    assert rscfed.consensus_weights(models, sizes, torch.ones(2), 1e9).tolist() == [0, 1]
    assert rscfed.consistency(torch.tensor([[0.5, 0.5]]), torch.tensor([[0.8, 0.2]])).item() == approx(0.3893, abs=1e-4)


def test_rscfeds_teacher_is_the_running_mean_of_its_student_and_is_never_reset():
    pair = rscfed.MeanTeacher(scalar(100))
    for value in (1, 2, 6):
        pair.student.weight.data.fill_(value)
        pair.move_teacher()
    assert pair.teacher.weight.item() == approx(3)
    method = train("rscfed", warm_up=0, subsets=2, subset_size=3).method
    steps = [method.learners[client].model.steps.item() for client in method.clients]
    assert sorted(steps) == [0, 12, 12]  # two rounds, of two subsets, of three steps


def test_cbafeds_thresholds_and_tail_classes():
    thresholds, shares = cbafed.balanced_thresholds(torch.tensor([20.0, 15, 15, 10, 10, 10, 10, 4, 4, 2]), 0.84, 0.95)
    assert thresholds[[0, 3, 9]].tolist() == approx([0.95, 0.8836, 0.8036], abs=1e-4)
    assert (shares < 0.03).nonzero().tolist() == [[9]]
    probabilities = torch.tensor([[0.9, 0.02, 0.08], [0.7, 0.1, 0.2], [0.7, 0.2, 0.1]])
    assert cbafed.pseudo_labels(probabilities, torch.full((3,), 0.8), torch.arange(3) == 2).tolist() == [0, 2, -1]


def test_cbafeds_connections_come_after_every_fifth_epoch_and_round(monkeypatch):
    model, anchor = scalar(10), scalar(0)
    cbafed.connect(model, anchor, 0.8)
    assert (model.weight.item(), anchor.weight.item()) == approx((2, 2))
    shares = []
    monkeypatch.setattr(cbafed, "connect", lambda model, anchor, share: shares.append(share))
    train("cbafed", warm_up=0, rounds=6, skip=5, labeled_epochs=11, train_size=45)
    assert shares == [0.8] * 12 + [0.5]


def test_cbafed_with_nothing_above_its_thresholds_keeps_the_labeled_clients_model():
    method = train("cbafed", confidence=2, max_confidence=2, tail_share=0, skip=5).method
    (labeled,) = (method.learners[client].model for client in method.clients if client.label_count)
    torch.testing.assert_close(method.global_model.state_dict(), labeled.state_dict())


def test_xclps_chain():
    edges, neighbors = torch.tensor([[1.0], [0], [0.25], [0]]), torch.tensor([[1], [0], [1], [0]])
    labels = torch.tensor([0, -1, 1, -1])  # The last image has no edge.
    scores = xclp.propagate(edges, neighbors, labels, 2, 0.99)
    assert F.normalize(scores[1], p=1, dim=0).tolist() == approx([2 / 3, 1 / 3], abs=1e-5)
    scores[0] = torch.tensor([1.0, 0])  # The most certain row scales the others.
    targets = xclp.weighted_targets(scores, labels)
    assert targets.flatten().tolist() == approx([1, 0, 0.0817, 0, 0, 2, 0, 0], abs=1e-4)


def test_xclps_hashes_estimate_the_cosines_to_the_nearest_others():
    generator = torch.Generator().manual_seed(0)
    features = F.normalize(torch.randn(30, 4, generator=generator), dim=1)
    cosines, neighbors = xclp.nearest_by_hash((features @ torch.randn(4, 8192, generator=generator)).sign(), 3)
    true = (features @ features.T).fill_diagonal_(-1)
    torch.testing.assert_close(cosines, true.gather(1, neighbors), atol=0.04, rtol=0)
    torch.testing.assert_close(cosines, true.topk(3).values, atol=0.04, rtol=0)


def test_xclp_labels_a_client_from_anothers_labels():
    last = train("xclp", labeled_clients=1, labeled=1, train_size=300).history.rounds[-1]
    assert last["pseudo_labeled"] > 95 and last["pseudo_label_precision"] > 50
