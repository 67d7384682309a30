import copy

import pytest
import torch
from fedbench.methods.semi_supervised.fedmatch import agreement_labels, nearest_others
from helpers import Constant, hash_of, make_cell, start, train
from torch import nn
from torch.nn import functional as F

from fedbench import Batch, Classifier, Phase, fit_statistics, full_sizes
from fedbench.evaluation.classifiers import weights_hash
from fedbench.models import BACKBONES
from fedbench.training.channel import size_in_bytes


def first_batch(method):
    client = method.clients[0]
    x, y = client.labeled.images / 255, client.labeled.targets
    return Batch((x,), y, Batch((x, 1 - x), torch.empty(len(x), 0, 10)))


def test_theta_starts_at_the_weights_of_every_other_row():
    decomposed, plain = (start(make_cell(name)).method.global_model for name in ("fedmatch", "fedavg"))
    images = torch.rand(4, 1, 8, 8)
    torch.testing.assert_close(decomposed(images), plain(images))
    torch.testing.assert_close(decomposed.psi[0], 0.2 * next(decomposed.sigma.parameters()))


@pytest.mark.parametrize(
    ("silenced", "moves"),
    [({"consistency_weight": 0, "l2_weight": 0, "l1_weight": 0}, "sigma"), ({"classification_weight": 0}, "psi")],
)
def test_each_loss_moves_only_its_own_half(silenced, moves):
    method = start(make_cell("fedmatch", **silenced)).method
    learner = method.learners[method.clients[0]]
    before = copy.deepcopy(learner.model)
    learner.step(first_batch(method))
    pairs = zip(before.named_parameters(), learner.model.parameters(), strict=True)
    assert {name.split(".")[0] for (name, old), new in pairs if not torch.equal(old, new)} == {moves}


@pytest.mark.parametrize("lr", [1e-3, 0.5])
def test_the_l2_term_pulls_psi_two_percent_of_the_way_at_any_rate(lr):
    method = start(make_cell("fedmatch", optimizer="sgd", lr=lr, confidence=2, l1_weight=0)).method
    model = method.global_model
    scale = list(dict(model.sigma.named_parameters())).index("backbone.layers.1.weight")
    model.sigma.backbone.layers[1].weight.data.fill_(1)
    model.psi[scale].data.fill_(0.2)
    method.server_learner("test", model, Phase(method.unsupervised_loss, lambda m: m.psi)).step(first_batch(method))
    assert model.psi[scale][0].item() == pytest.approx(0.216)


def test_agreement_labels():
    local, helpers = F.one_hot(torch.tensor([2, 7]), 10), F.one_hot(torch.tensor([[5, 5], [3, 5]]), 10)
    assert agreement_labels(local, helpers).tolist() == [5, 3]
    assert agreement_labels(local, helpers[:, :0]).tolist() == [2, 7]


def test_consistency_adds_the_helpers_mean_kl_on_confident_images_only():
    views, helpers = (torch.zeros(1, 1, 2, 2),) * 2, torch.tensor([[[0.5, 0.5], [0.9, 0.1]]])
    expected = -torch.tensor(0.9).log() + (0.5108 + 0) / 2  # KL((.5, .5) ‖ (.9, .1)) = 0.5108
    for confidence, value in [(0.85, expected.item()), (0.95, 0)]:
        method = start(make_cell("fedmatch", confidence=confidence)).method
        assert method.consistency(Constant(0.9, 0.1), Batch(views, helpers)).item() == pytest.approx(value, abs=1e-4)


def test_an_upload_reverts_small_changes_and_counts_only_the_rest():
    method = start(make_cell("fedmatch")).method
    client = method.clients[0]
    shared, own = method.global_model.sigma.head.bias.data, method.learners[client].model.sigma.head.bias.data
    shared[:2], own[:2] = 1, torch.tensor([1.00001, 1.001])
    method.upload(client)
    assert torch.equal(own[:2], torch.tensor([1, 1.001]))
    bitmaps = sum(-(-weight.numel() // 8) for weight in method.global_model.parameters())
    assert method.channel.bytes["up"] == 4 + bitmaps + sum(buffer.nbytes for buffer in method.global_model.buffers())


def test_no_client_is_its_own_neighbour():
    points = {client: torch.tensor([place]) for client, place in {4: 0.0, 5: 1.0, 7: 1.5, 9: 9.0}.items()}
    assert nearest_others(points, 2) == {4: [5, 7], 5: [7, 4], 7: [5, 4], 9: [7, 5]}
    for own, found in nearest_others(dict.fromkeys(range(6), torch.zeros(2)), 2).items():
        assert (len(found), own in found) == (2, False)
    assert nearest_others({3: torch.zeros(2)}, 2) == {3: []}


def test_helpers_come_on_their_interval_and_change_the_result():
    run = train("fedmatch", rounds=4, helper_interval=2)
    assert [metrics["helpers"] for metrics in run.history.rounds] == [0, 2, 0, 2]
    assert hash_of(run) != hash_of(train("fedmatch", rounds=4, helpers=0))
    assert train("fedmatch", helper_interval=1).history.rounds[0]["helpers"] == 0  # Newcomers get none.


def test_a_helper_is_the_global_sigma_with_another_clients_psi():
    method = train("fedmatch").method
    other = method.clients[1]
    helper = method.helper_model(other)
    assert weights_hash([helper.psi]) == weights_hash([method.learners[other].model.psi])
    sigmas = [nn.ParameterList(model.sigma.parameters()) for model in (helper, method.global_model)]
    assert weights_hash(sigmas[:1]) == weights_hash(sigmas[1:])


def test_sparse_traffic_is_below_dense_traffic():
    run = train("fedmatch", optimizer="sgd", helpers=0, change_threshold=1e-3)
    assert 0 < run.federation.channel.bytes["up"] < 0.7 * 6 * size_in_bytes(run.method.global_model)


@pytest.mark.parametrize("model", ["cnn", "resnet18"])
def test_traffic_of_a_newcomer_a_returning_client_and_a_helper(model):
    method = start(make_cell("fedmatch", model=model, clients=2)).method
    network, (client, other) = method.global_model.sigma, method.clients
    buffers = sum(buffer.nbytes for buffer in network.buffers())
    bitmaps = sum(-(-size // 8) for size in full_sizes(network))

    def cost(action, *arguments):
        before = method.channel.bytes["down"]
        action(*arguments)
        return method.channel.bytes["down"] - before

    assert cost(method.download, client) == 2 * size_in_bytes(network) - buffers
    method.embeddings[client.index] = torch.zeros(10)
    assert cost(method.download, client) == 2 * bitmaps + buffers  # Nothing has changed.
    for psi in method.learners[other].model.psi:
        psi.data.fill_(1)
    assert cost(method.helper_model, other) == size_in_bytes(network)


def test_resnet9_has_the_papers_weights():
    network = Classifier(BACKBONES["resnet9"]((3, 32, 32)), 10)
    assert sum(weight.numel() for weight in network.parameters()) == 6_568_640
    assert network.backbone.layers[6][0].weight.var().item() == pytest.approx(1 / (256 * 9), rel=0.02)


def test_a_client_uploads_the_statistics_of_its_plain_images():
    method = train("fedmatch").method
    for client in method.clients:
        uploaded = method.learners[client].model
        refitted = copy.deepcopy(uploaded)
        fit_statistics(refitted, client.images)
        torch.testing.assert_close(list(uploaded.buffers()), list(refitted.buffers()))
