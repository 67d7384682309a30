import pytest
import torch
from fedbench.methods.semi_supervised.pseudo_fssl import PseudoFSSL, class_totals, distances, label_by_centroid
from helpers import hash_of, make_cell, start, train
from torch.nn import functional as F

from fedbench import UNLABELED, Batch
from fedbench.core.options import declarations
from fedbench.evaluation.classifiers import weights_hash
from fedbench.training.channel import size_in_bytes

LABELED = torch.tensor([[0.0, 0.0], [0.2, 0.0], [1.0, 0.0]])


def labels_of(unlabeled, labels, tau, kind="raw"):
    return label_by_centroid(
        torch.tensor(unlabeled), class_totals(LABELED, torch.tensor(labels), 10), tau, kind
    ).tolist()


def test_the_worked_example():
    assert labels_of([[0.2, 0.1], [0.5, 0.0]], [0, 0, 1], 0.165) == [0, UNLABELED]


def test_the_nearest_class_wins_and_an_absent_class_is_never_given():
    assert labels_of([[0.0, 0.0], [0.7, 0.0]], [3, 3, 8], 5) == [3, 8]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("raw", [4, 3, 13**0.5]),
        ("mean_square", [8, 4.5, 6.5]),
        ("scaled", [1, 0, 13**0.5 - 3]),
        ("cosine", [0.4, 0.2, 0.2]),
    ],
)
def test_each_distance(kind, expected):
    centroids = torch.tensor([[3.0, 0.0], [0.0, 4.0], [0.0, 2.0]])
    assert distances(torch.tensor([[3.0, 4.0]]), centroids, kind)[0].tolist() == pytest.approx(expected)


def test_the_search_range_runs_from_labeling_nothing_to_labeling_all():
    search = declarations(PseudoFSSL.Options)["tau"].search
    shares = [
        train("pseudo_fssl", tau=tau, rounds=12, reconstruction_weight=1).history.rounds[-1]["pseudo_labeled"]
        for tau in (search.low, search.high)
    ]
    assert shares == [pytest.approx(0, abs=2), 100]


@pytest.mark.parametrize("share_weights", [False, True])
def test_no_image_is_labeled_by_an_encoder_that_has_not_trained(share_weights):
    run = start(make_cell("pseudo_fssl", tau=2, share_weights=share_weights))
    shares = []
    for number, index in enumerate([0, 1, 1], 1):
        run.federation.begin(number)
        run.method.round([run.method.clients[index]])
        shares.append(run.federation.end()["pseudo_labeled"])
    assert shares == [0, 100 * share_weights, 100]


def test_the_cross_entropy_has_full_batches_of_the_combined_set_and_the_reconstruction_the_whole_shard():
    method = start(make_cell("pure_fssl", labeled=0.25, batch_size=8, augment=False)).method
    client = method.clients[0]
    method.pseudo_labels = lambda _: torch.where(torch.arange(30) < 6, 3, UNLABELED)
    batches = list(method.batches(client))

    def images(tensors):
        return (torch.cat(list(tensors)) * 255).round().byte().unique(dim=0)

    assert [batch.y.ge(0).sum() for batch in batches] == [8] * 5
    assert torch.equal(images(batch.x for batch in batches), client.images[:16].unique(dim=0))
    assert torch.equal(images(batch.unlabeled.x for batch in batches), client.images.unique(dim=0))

    model, batch = method.learners[client].model.eval(), batches[0]
    decoded = model.decoder(method.server.model.eval()(model.encoder(batch.unlabeled.x)))
    expected = method.options.reconstruction_weight * F.mse_loss(decoded, batch.unlabeled.x)
    assert method.client_loss(model, batch)[0].item() == pytest.approx(
        (expected + F.cross_entropy(model(batch.x), batch.y)).item(), rel=1e-5
    )


def test_masking_gives_the_loss_of_0_2_0():
    run = train("pure_fssl", cross_entropy="masked", reconstruction_weight=1, optimizer="sgd", lr=0.3, alpha=0.5)
    assert run.history.rounds[-1]["loss"] == pytest.approx(2.0948, rel=2e-3)


def test_a_classifier_network_learns_from_the_labels_alone_as_local_does():
    own = train("pure_fssl", classifier="network").predictors()
    assert weights_hash(model.classifier for model in own) == hash_of(train("local"))


def test_the_servers_centroids_give_a_client_classes_that_it_has_no_label_of():
    def classes_given(centroids):
        run = train(
            "pseudo_fssl", share_weights=True, centroids=centroids, tau=2, partition="classes", classes_per_client=4
        )
        return (run.method.totals[0][:, -1] > 0).sum(), run.federation.channel.bytes["up"]

    (own, own_bytes), (pooled, pooled_bytes) = classes_given("client"), classes_given("server")
    assert (own <= 4, pooled, pooled_bytes - own_bytes) == (True, 10, 3 * 10 * 17 * 4)


@pytest.mark.parametrize("share_weights", [False, True])
def test_tau_zero_is_pure_fssl(share_weights):
    pure = hash_of(train("pure_fssl", share_weights=share_weights))
    assert hash_of(train("pseudo_fssl", tau=0, share_weights=share_weights)) == pure
    assert hash_of(train("pseudo_fssl", tau=0.6, share_weights=share_weights)) != pure


def test_only_latents_and_their_gradients_travel():
    rounds, clients, steps, batch, latent = 2, 3, 3, 16, 16
    each_way = 2 * rounds * clients * steps * batch * latent * 4
    assert train("pseudo_fssl").federation.channel.bytes == {"up": each_way, "down": each_way}
    shared = train("pseudo_fssl", share_weights=True)
    assert shared.federation.channel.bytes["up"] == each_way + 6 * size_in_bytes(shared.method.global_model)


def test_reconstruction_reaches_the_encoder_through_the_server_without_moving_it():
    method = start(make_cell("pure_fssl", classification_weight=0)).method
    client = method.clients[0]
    learner, server = method.learners[client], weights_hash([method.server.model])
    before = learner.model.encoder[1].weight.clone()
    learner.fit(method.batches(client))
    assert not torch.equal(learner.model.encoder[1].weight, before)
    assert weights_hash([method.server.model]) == server
    assert all(parameter.grad is None for parameter in method.server.model.parameters())


def test_the_server_steps_once_for_each_lockstep_step_on_all_latents(monkeypatch):
    run, shapes = start(make_cell("pure_fssl")), []
    monkeypatch.setattr(run.method.server, "step", lambda batch: shapes.append((*batch.x.shape, batch.x.requires_grad)))
    run.advance()
    assert shapes == [(3 * 16, 16, False)] * 3


def test_reconstruction_improves():
    rounds = train("pure_fssl", rounds=12, classification_weight=0, augment=False, lr=3e-3).history.rounds
    assert rounds[-1]["reconstruction_error"] < 0.7 * rounds[0]["reconstruction_error"]


def test_the_server_learns_to_return_a_latent():
    method = start(make_cell("pure_fssl")).method
    z = torch.randn(64, 16)
    for _ in range(40):
        method.server.step(Batch((z,), z))
    assert method.server_loss(method.server.model, Batch((z,), z)) < 0.5 * z.var()


def test_clients_keep_their_own_models_unless_weights_are_shared():
    assert len({weights_hash([model]) for model in train("pure_fssl").predictors()}) == 3
    assert len(set(train("pure_fssl", share_weights=True).predictors())) == 1
