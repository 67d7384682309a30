"""The formulas of FlexMatch, FreeMatch, FedDB and (FL)²."""

import copy
import math

import pytest
import torch
from fedbench.methods.semi_supervised import feddb, fl2, flexmatch
from helpers import make_cell, start
from pytest import approx
from torch import nn
from torch.nn import functional as F

from fedbench import Batch, kl_divergence


def unlabeled(client, count=2):
    return Batch((torch.zeros(count, 1),), torch.full((count,), -1), ids=client.ids[:count], client=client)


def padded(*rows):
    return F.pad(torch.tensor(rows), (0, 8))


def test_flexmatchs_thresholds():
    remembered = torch.tensor([0] * 4 + [1] * 2 + [-1] * 5)
    assert flexmatch.class_thresholds(remembered, 2, 0.95).tolist() == approx([0.6333, 0.2375], abs=1e-4)


def test_flexmatch_masks_before_it_remembers_and_each_client_has_its_own_memory():
    method = start(make_cell("flexmatch", confidence=0.95)).method
    first, second, _ = method.clients
    sure, unsure = padded(*[[0.99, 0.01]] * 40), padded([0.6, 0.4], [0.4, 0.6])
    assert method.targets(unsure, unlabeled(first)).sum() == 2 and (method.remembered == -1).all()
    method.targets(sure, unlabeled(first, 40))
    assert method.targets(unsure, unlabeled(first)).sum(1).tolist() == [0, 1]
    assert method.targets(unsure, unlabeled(second)).sum(1).tolist() == [1, 1]
    assert method.remembered.tolist() == [0] * 40 + [-1] * 80


def two_class_freematch():
    method = start(make_cell("freematch", threshold_decay=0.5, fairness_weight=1, consistency_weight=0)).method
    method.confidence, (method.probabilities, method.histogram) = torch.full((3,), 0.5), torch.full((2, 3, 2), 0.5)
    return method


def test_freematch_updates_its_averages_before_it_masks():
    method = two_class_freematch()
    method.targets(torch.tensor([[0.9, 0.1], [0.7, 0.3]]), unlabeled(method.clients[1]))
    own = method.probabilities[1]
    assert (method.confidence[1] * own / own.max()).tolist() == approx([0.65, 0.35])
    assert (method.histogram[1].tolist(), method.confidence[0]) == ([0.75, 0.25], 0.5)
    assert method.targets(torch.tensor([[0.55, 0.45], [0.45, 0.55]]), unlabeled(method.clients[1])).sum(1).tolist() == [
        0,
        1,
    ]


def test_freematchs_fairness_term_reads_only_the_accepted_images():
    method, strong = two_class_freematch(), torch.tensor([[0.8, 0.2], [0.4, 0.6], [0.99, 0.01]]).log()
    targets, batch = torch.tensor([[1.0, 0], [1, 0], [0, 0]]), unlabeled(method.clients[0])
    assert method.unlabeled_loss(targets, strong, batch).item() == approx((math.log(0.6) + math.log(0.4)) / 2)
    assert method.unlabeled_loss(0 * targets, strong, batch) == 0


def test_feddbs_debiasing_and_weights():
    found = feddb.debiased(torch.tensor([[0.9, 0.1], [0.7, 0.3]]))
    assert found.flatten().tolist() == approx([0.6923, 0.3077, 0.3684, 0.6316], abs=1e-4)
    assert feddb.aggregation_weights(torch.tensor([[0.9, 0.1], [0.4, 0.6]])).tolist() == approx(
        [0.4553, 0.5447], abs=1e-4
    )


@pytest.mark.parametrize(
    ("full_batch", "accepted", "sizes"),
    [(True, 18, [(20, 18)] * 3), (False, 18, [(16, 16)] * 9), (True, 0, [(16, 0)] * 9)],
)
def test_feddbs_steps(full_batch, accepted, sizes):
    method = start(make_cell("feddb", full_batch=full_batch)).method
    batches = method.paired(method.clients[0], torch.tensor([3] * accepted + [-1] * (20 - accepted)))
    assert [(len(each.x), len(each.unlabeled.x) if each.unlabeled else 0) for each in batches] == sizes


class Table(nn.Module):
    """Gives the nth image the nth row of probabilities, in a cycle."""

    def __init__(self, *rows):
        super().__init__()
        self.logits = torch.tensor(rows).log()

    def forward(self, images):
        return self.logits[torch.arange(len(images)) % len(self.logits)]


def test_fl2_accepts_by_the_clients_own_thresholds():
    method = start(make_cell("fl2", train_size=180, confidence=0.85)).method
    method.global_model = Table([0.9, 0.1], [0.6, 0.4], [0.45, 0.55])
    guesses, tau = method.label(method.clients[0])
    assert (guesses[:3].tolist(), tau.item()) == ([[0, 1], [-1, 0], [1, 0]], approx(0.6833, abs=1e-4))


def test_fl2_weighs_a_client_by_its_doubt():
    method, weights = start(make_cell("fl2", clients=2)).method, []
    label, taus = method.label, iter(torch.tensor([0.9, 0.7]))
    method.label = lambda client: (label(client)[0], next(taus))
    method.aggregate = lambda model, updates: weights.extend(each.weight for each in updates)
    method.train_clients(method.clients)
    assert [each / sum(weights) for each in weights] == approx([0.25, 0.75])


def test_fl2s_shift():
    (shift,) = fl2.worst_shift({"weight": torch.tensor([1.0, 2])}, [torch.ones(2)], 0.1)
    assert shift.tolist() == approx([0.04535, 0.17960], abs=1e-5)
    assert fl2.worst_shift({"bias": torch.tensor([5.0])}, [torch.ones(1)], 0.1)[0].item() == approx(0.1)


def test_fl2s_gradient_is_taken_at_the_shifted_weights_and_applied_at_the_others():
    method, model = start(make_cell("fl2", radius=2)).method, nn.Linear(3, 2)
    images, labels, is_sure = torch.randn(4, 3), torch.tensor([0, 1, 0, 1]), torch.tensor([1, 1, 0, 0])

    def gradients(loss, of):
        return torch.autograd.grad(loss, [*of.parameters()])

    shifted, sure = copy.deepcopy(model), gradients(F.cross_entropy(model(images[:2]), labels[:2]), model)
    for weight, shift in zip(
        shifted.parameters(), fl2.worst_shift(dict(model.named_parameters()), sure, 2), strict=True
    ):
        weight.data += shift
    sharpness = kl_divergence(model(images[:2]).softmax(1).detach(), shifted(images[:2])).sum() / 4
    parts = zip(gradients(F.cross_entropy(model(images), labels), model), gradients(sharpness, shifted), strict=True)
    found = gradients(method.loss(model, Batch((images,), torch.stack([labels, is_sure], 1))), model)
    torch.testing.assert_close(found, tuple(map(sum, parts)))
