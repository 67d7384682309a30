"""The formulas of FedProx, FixMatch, SAGE, ProxyFL, SemiFL, FedEMA and FedDF."""

import math

import pytest
import torch
from fedbench.methods.semi_supervised import semifl
from fedbench.methods.semi_supervised.proxyfl import class_sets, margin_of, proxy_contrast
from fedbench.methods.semi_supervised.sage import softened_targets
from helpers import Constant, finish, hash_of, make_cell, start, train
from torch import nn

from fedbench import Batch, InputError, Update, squared_distance
from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.data.augment import AugmentRng


def state_of(module):
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}


def test_fedprox_without_its_pull_is_fedavg():
    assert hash_of(train("fedprox", mu=0)) == hash_of(train("fedavg")) != hash_of(train("fedprox", mu=1))


def test_fedproxs_gradient_is_mu_times_the_drift():
    def gradients(mu):
        method = start(make_cell("fedprox", mu=mu)).method
        model = start(make_cell(seed=1)).method.global_model
        method.loss(model, Batch((torch.linspace(0, 1, 128).view(2, 1, 8, 8),), torch.arange(2))).backward()
        assert method.global_model.head.weight.grad is None
        return model.head.weight.grad, (model.head.weight - method.global_model.head.weight).detach()

    (plain, _), (pulled, drift) = gradients(0), gradients(0.3)
    torch.testing.assert_close(pulled - plain, 0.3 * drift)


def test_fixmatch_averages_over_the_whole_batch_and_listens_to_its_teacher():
    local = torch.tensor([[0.96, 0.04], [0.6, 0.4]])
    method = start(make_cell("fixmatch", confidence=0.95)).method
    targets = method.targets(local, None)
    assert targets.tolist() == [[1, 0], [0, 0]]
    assert method.consistency(targets, torch.zeros(2, 2)).item() == pytest.approx(math.log(2) / 2)
    method = start(make_cell("fixmatch", confidence=0.95, teacher="global")).method
    method.global_model = Constant(0.03, 0.97)
    assert method.targets(local, Batch((torch.zeros(2, 1),), None)).tolist() == [[0, 1], [0, 1]]


def test_a_fixmatch_batch_has_twice_as_many_unlabeled_images_in_two_views():
    method = start(make_cell("fixmatch")).method
    batch = next(iter(method.batches(method.clients[0])))
    assert [len(view) for view in (batch.x, *batch.unlabeled.views)] == [16, 32, 32]
    assert (batch.unlabeled.y == -1).all()


@pytest.mark.parametrize(
    ("local", "shared", "target"),
    [
        ((0.96, 0.04), (0.09, 0.91), (0.5, 0.5)),
        ((0.6, 0.4), (0.03, 0.97), (0, 1)),
        ((0.6, 0.4), (0.1, 0.9), (0, 0)),
        ((0.99, 0.01), (0.7, 0.3), (1, 0)),
    ],
)
def test_sages_targets(local, shared, target):
    sensitivity = make_cell("sage").options["sensitivity"]
    found = softened_targets(torch.tensor([local]), torch.tensor([shared]), 0.95, sensitivity)
    assert found[0].tolist() == pytest.approx(target, abs=1e-5)


def test_proxyfls_worked_examples():
    probabilities, prior = torch.tensor([[0.5, 0.3, 0.2]] * 2), torch.tensor([0.6, 0.1, 0.3])
    assert class_sets(probabilities, torch.tensor([False, True]), prior).tolist() == [[0, 1, 0], [1, 0, 0]]
    one, similarities = torch.ones(1), torch.tensor([[0.6, -0.5, 0.9]])
    assert proxy_contrast(one, similarities, torch.tensor([[True, True, False]])).item() == pytest.approx(
        0.5130, abs=1e-4
    )
    assert proxy_contrast(one, similarities, torch.tensor([[False, True, False]])).item() == 0
    assert margin_of(torch.tensor([[0.0, 0], [3, 0], [0, 4]])).item() == 4


def test_proxyfls_server_tunes_only_the_classifiers_rows():
    plain, tuned = (state_of(train("proxyfl", rounds=1, tuning_epochs=each).predictors()[0]) for each in (0, 2))
    assert [name for name in plain if not plain[name].equal(tuned[name])] == ["head.weight"]


def test_proxyfls_prior_moves_a_hundredth_towards_the_last_epochs_classes():
    run = start(make_cell("proxyfl", clients=1, train_size=32, labeled=0.5, local_epochs=3, rounds=1, confidence=2))
    method, (client,) = run.method, run.method.clients
    run.federation.begin(1)
    ((_, model),) = method.local_models([client])
    counts = torch.bincount(client.labeled.targets, minlength=10)
    assert model.class_counts.tolist() == (2 * counts).tolist()  # Two steps, each with all 16 labels.
    torch.testing.assert_close(finish(run).method.prior, 0.099 + 0.01 * counts / 16)


def test_semifls_server_momentum_spares_batchnorms_statistics():
    method, mean = start(make_cell("semifl")).method, nn.BatchNorm1d(1)
    method.global_model, method.velocity = nn.BatchNorm1d(1), [torch.zeros(1), torch.zeros(1)]
    mean.weight.data.zero_()
    mean.running_var.fill_(0.1)
    for expected in (0, -0.5):
        method.aggregate(method.global_model, [Update(method.clients[0], mean)])
        assert (method.global_model.weight.item(), method.global_model.running_var.item()) == (
            expected,
            pytest.approx(0.1),
        )


def test_semifl_with_no_confident_client_is_its_floor():
    idle = train("semifl", confidence=2)
    assert hash_of(idle) == hash_of(train("server_only"))
    assert (idle.history.rounds[-1]["bytes_up"], idle.history.rounds[-1]["active_clients"]) == (0, 0)


def test_a_semifl_client_trains_on_the_labels_that_it_was_given_once():
    method = start(make_cell("semifl", local_epochs=3, batch_size=2)).method
    labels = torch.arange(20) % 10
    batches = list(method.batches(method.clients[0], labels, labels == 7))
    assert len(batches) == 3
    assert all(batch.y.tolist() == [7, 7] and len(batch.unlabeled.y) == 2 for batch in batches)
    assert all(0 <= batch.views[2][0] <= 1 for batch in batches)


def test_semifl_draws_a_mix_partner_anew_for_each_use():
    method = start(make_cell("semifl", local_epochs=20, batch_size=2)).method
    labels = torch.arange(20)
    partners = torch.stack([batch.unlabeled.y for batch in method.batches(method.clients[0], labels, labels < 2)])
    assert len(partners.unique()) > 12  # One draw for the round would give 2.
    assert partners.flatten().bincount().max() > 2  # with replacement


def test_semifls_strong_view_is_its_codes():
    images = torch.rand(1, 3, 8, 8, generator=torch.Generator().manual_seed(0)).repeat(3000, 1, 1, 1) * 0.4
    seen = semifl.STRONG(images, AugmentRng(torch.Generator().manual_seed(0), augment=False))

    def share(expected):
        return torch.isclose(seen, expected, atol=1e-5).flatten(1).all(1).float().mean()

    # One operation in 15 is the identity. Invert, and Solarize at the largest magnitude, both give the negative.
    idle = 1 / 2 + 1 / 30
    assert share(images) == pytest.approx(idle**2, abs=0.03)
    assert share(1 - images) == pytest.approx(2 * idle * 2 / 30, abs=0.015)
    assert share(1.9 * images) == pytest.approx(2 * idle / 60, abs=0.008)


@pytest.mark.parametrize("method", ["fixmatch", "sage", "proxyfl", "fedmatch"])
def test_pseudo_labels_of_a_step_are_scored_in_every_round(method):
    sure = train(method, confidence=0, rounds=4, train_size=300, augment=False).history.rounds
    assert [metrics["pseudo_labeled"] for metrics in sure] == [100] * 4
    assert sure[0]["pseudo_label_precision"] < sure[-1]["pseudo_label_precision"] > 60
    never = train(method, confidence=2).history.rounds[-1]
    assert never["pseudo_labeled"] == 0 and "pseudo_label_precision" not in never


def test_semifed_has_its_thresholds_for_skew_in_every_skewed_column():
    for name in ("semi_supervised", "table4_3"):
        for slot in Planner(suite.load(name), Selection(rows=["SemiFed"])).plan().slots:
            assert slot.cell.options["confidence"] == (0.98 if slot.column == "IID" else (0.9, 0.85, 0.7))


@pytest.mark.parametrize("scale", ["paper", "quick"])
def test_the_ceiling_of_labels_at_server_has_all_labels_and_the_floors_steps_in_sequence(scale):
    planner = Planner(suite.load("labels_at_server"), Selection(scale))
    for column in planner.columns:
        ceiling, floor = (planner.cell(row, column).settings for row in ("FedAvg", "Server only"))
        assert (ceiling.labeled, ceiling.clients, ceiling.train_size) == (1, 1, None)
        labels = 10 * floor.labels_per_class if floor.labels_per_class else floor.labeled * 50_000
        steps = floor.rounds * floor.server_epochs * math.ceil(labels / floor.server_batch_size)
        assert ceiling.rounds * ceiling.local_epochs * math.ceil(50_000 / ceiling.batch_size) >= steps


def test_with_labels_at_the_server_fedmatchs_clients_move_only_psi():
    run = start(make_cell("fedmatch", labels_at="server", rounds=1))
    alone = start(make_cell("fedmatch", labels_at="server", rounds=1))
    alone.federation.begin(1)
    alone.method.server.fit(alone.method.server_label_batches())
    model, expected = finish(run).predictors()[0], alone.predictors()[0]
    assert squared_distance(model.sigma, expected.sigma) == 0 < squared_distance(model.psi, expected.psi)
    assert run.history.rounds[0]["bytes_up"] < 0.55 * run.history.rounds[0]["bytes_down"]


def test_the_servers_labels_are_stratified_and_no_client_has_any():
    method = start(make_cell("semifl", train_size=200, labeled=0.1)).method
    assert torch.bincount(method.server_labeled.targets).tolist() == [2] * 10
    assert [(len(client), len(client.labeled)) for client in method.clients] == [(60, 0)] * 3
    everything = torch.cat([method.server_labeled.images, *(client.images for client in method.clients)])
    assert len(everything.unique(dim=0)) == 200


@pytest.mark.parametrize(
    ("method", "values", "message"),
    [
        (
            "fixmatch",
            {"labels_at": "server"},
            "needs labels at the clients.*These can: fedmatch, fl2, semifl, server_only",
        ),
        ("semifl", {"labels_at": "clients"}, "needs labels at the server"),
        ("semifl", {"labeled": 1}, "leaves 120 images at the server and 0 for 3 clients"),
    ],
)
def test_a_method_that_cannot_run_in_a_scenario_is_refused(method, values, message):
    with pytest.raises(InputError, match=message):
        make_cell(method, **values)


def test_fedemas_worked_example_and_its_limits():
    def downloaded(**options):
        method = start(make_cell("fedema", clients=1, **options)).method
        client, learner = method.clients[0], method.learners[method.clients[0]]
        for weight in (*method.global_model.parameters(), *learner.model.parameters()):
            weight.data.zero_()
        method.global_model["online"].projector[-1].bias.data[:2] = torch.tensor([3.0, 4.0])
        method.scalers, method.last_clients = {0: method.options.first_share / method.divergence(client)}, [0]
        method.receive(client, method.global_model)
        assert not learner.model["target"].projector[-1].bias.any()
        return learner.model["shared"]["online"].projector[-1].bias[:2].tolist()

    assert downloaded() == pytest.approx([0.9, 1.2])
    assert downloaded(scaler=0) == [3, 4]
    assert downloaded(scaler=0.5) == [0, 0]


def test_fedemas_scaler_is_set_once_and_a_client_that_missed_a_round_starts_again():
    run = start(make_cell("fedema", rounds=3))
    run.advance()
    method, first = run.method, dict(run.method.scalers)
    run.advance()
    assert run.history.rounds[1]["kept_share"] == pytest.approx(0.7)
    assert method.scalers == first
    method.last_clients = []
    method.receive(method.clients[0], method.global_model)
    target = method.learners[method.clients[0]].model["target"]
    torch.testing.assert_close(target.state_dict(), method.global_model["online"].state_dict(), rtol=0, atol=0)


def test_feddf_has_no_preparation_and_sends_what_fedavg_sends():
    feddf = train("fedaux", equal_scores=True, pretrain_epochs=0).history
    assert feddf.preparation == []
    assert feddf.rounds[-1]["distillation_loss"] > 0
    assert feddf.rounds[-1]["bytes_down"] == train("fedavg").history.rounds[-1]["bytes_down"]
