import pytest
import torch
from fedbench.methods.semi_supervised.pseudo_fssl import label_by_centroid
from helpers import hash_of, make_cell, start, train

from fedbench import UNLABELED, Batch
from fedbench.engine.channel import size_in_bytes
from fedbench.engine.evaluate import weights_hash

LABELED = torch.tensor([[0.0, 0.0], [0.2, 0.0], [1.0, 0.0]])


def test_the_worked_example():
    unlabeled = torch.tensor([[0.2, 0.1], [0.5, 0.0]])
    assert label_by_centroid(LABELED, torch.tensor([0, 0, 1]), unlabeled, 0.165).tolist() == [0, UNLABELED]


def test_the_nearest_class_wins_and_an_absent_class_is_never_given():
    unlabeled = torch.tensor([[0.0, 0.0], [0.7, 0.0]])
    assert label_by_centroid(LABELED, torch.tensor([3, 3, 8]), unlabeled, 5).tolist() == [3, 8]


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
