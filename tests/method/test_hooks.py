"""The places at which a method can step in."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import digits, finish, hash_of, make_cell, start, train

from fedbench.commands import conformance
from fedbench.data.scenario import Shard
from fedbench.evaluation.classifiers import weights_hash
from fedbench.plugins import loader, registry
from fedbench.runner.run import load_scenario

# It accepts every image, and makes no residual connection, which is a mean of another kind.
CBAFED = {"max_confidence": 0, "labeled_epochs": 1}
NOT_AVERAGING = {
    "local",
    "server_only",
    "is_fedvae",
    "fedncm",
    "fed3r",
    "gaussian_em",
    "local_prior_em",
    *registry.probes(),
}
AVERAGING = sorted(registry.methods().keys() - NOT_AVERAGING)
HEADER = """
import torch
from torch.nn import functional as F
from fedbench import *
from fedbench.methods.supervised.fedavg import FedAvg

class Mine(FedAvg):
"""
ADAPTIVE_THRESHOLDS = """
    def setup(self):
        super().setup()
        self.thresholds = torch.full((len(self.clients),), 0.1)

    def batches(self, client):
        return client.batches(Draw(client.labeled, may_be_empty=True), Draw(client.without_labels))

    def loss(self, model, batch):
        logits, guesses = model(torch.cat([batch.x, batch.unlabeled.x])).tensor_split([len(batch.x)])
        confidence, label = guesses.detach().softmax(1).max(1)
        threshold = self.thresholds[batch.client.index].lerp_(confidence.mean(), 0.5)
        unsupervised = masked_mean(F.cross_entropy(guesses, label, reduction="none"), confidence > threshold)
        return masked_cross_entropy(logits, batch.y) + 0.1 * unsupervised

    def weight(self, client):
        return len(client)
"""


def mine(body):
    Path("mine.py").write_text(HEADER + body)
    loader.forget()
    return f"{Path('mine.py').absolute()}:Mine"


@pytest.mark.parametrize("name", AVERAGING)
def test_every_average_goes_through_aggregate_with_each_client_and_its_model(name, monkeypatch):
    values = {"share_weights": True} if name.endswith("fssl") else {"confidence": 0} if name == "semifl" else {}
    values |= CBAFED if name == "cbafed" else {}
    run, seen = start(make_cell(name, rounds=1, **values)), []

    def without_averaging(model, updates):
        seen.extend((each.client.index, each.weight > 0, weights_hash([each.model])) for each in updates)
        assert weights_hash([model]) not in [each for *_, each in seen]

    monkeypatch.setattr(run.method, "aggregate", without_averaging)
    monkeypatch.setattr("fedbench.training.aggregation.Average.add", lambda *_: pytest.fail("it averaged elsewhere"))
    finish(run)
    assert {each[:2] for each in seen} == {(0, True), (1, True), (2, True)}
    assert len({each for *_, each in seen}) == len(seen)


def test_a_loss_keeps_state_for_its_client_through_resumes_and_replays():
    subject = conformance.Subject(mine(ADAPTIVE_THRESHOLDS), "clients")
    assert len(subject.train(subject.cell()).method.thresholds.unique()) == 3
    for check in (conformance.resumes, conformance.can_be_replayed, conformance.survives_tiny_clients):
        assert check(subject) is None
    cell = subject.cell(batch_size=8)  # One working copy serves the clients in turn, and so would one recording.
    assert hash_of(subject.train(cell, mode="graphs")) == hash_of(subject.train(cell))


def test_a_client_with_no_labels_can_train():
    cell = make_cell(mine(ADAPTIVE_THRESHOLDS), rounds=1)
    whole = load_scenario(cell, digits)
    run = finish(start(cell, replace(whole, shards=[Shard.of(whole.shards[0].data, 0), *whole.shards[1:]])))
    assert run.history.rounds[0]["active_clients"] == 3
    assert run.method.thresholds[0] > 0.1


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_adjusted_gradients_are_those_of_the_step_in_any_memory_layout(optimizer):
    method = mine("""
    def adjust_gradients(self, model, batch):
        for weight, shared in zip(model.parameters(), self.global_model.parameters()):
            weight.grad = (weight.grad + 0.5 * (weight - shared)).contiguous()
""")
    adjusted, proximal = train(method, optimizer=optimizer), train("fedprox", optimizer=optimizer, mu=0.5)
    assert hash_of(adjusted) != hash_of(train(optimizer=optimizer))
    torch.testing.assert_close(
        adjusted.predictors()[0].state_dict(), proximal.predictors()[0].state_dict(), atol=1e-4, rtol=0
    )


def test_a_method_can_read_the_rounds_rate_or_refuse_a_schedule():
    run = start(make_cell(lr=0.2, rounds=2, schedule="cosine"))
    assert [run.advance() or run.method.current_lr() for _ in range(2)] == pytest.approx([0.2, 0.1])
    method = mine("""
    def setup(self):
        if self.settings.schedule != "constant":
            raise InputError("it needs a constant rate")
        super().setup()
""")
    assert conformance.can_be_replayed(conformance.Subject(method, "clients")) is None


def test_updates_that_are_kept_past_their_turn_raise_and_copies_of_them_give_the_mean():
    template = """
    @torch.no_grad()
    def aggregate(self, model, updates):
        super().aggregate(model, [Update(each.client, MODEL, each.weight) for each in updates])
"""
    assert hash_of(train(mine(template.replace("MODEL", "frozen_copy(each.model)")))) == hash_of(train())
    with pytest.raises(RuntimeError, match="frozen_copy"):
        train(mine(template.replace("MODEL", "each.model")))


@pytest.mark.parametrize(
    "name", [name for name, each in registry.methods().items() if hasattr(each, "adjust_gradients")]
)
def test_every_method_derived_from_fedavg_calls_its_hooks_with_the_client(name, monkeypatch):
    clients = set()

    def noting(method, model, batch):
        clients.add((batch.unlabeled or batch).client)

    monkeypatch.setattr(registry.method(name), "adjust_gradients", noting)
    run = finish(start(make_cell(name, rounds=1, **CBAFED if name == "cbafed" else {})))
    assert clients == set(run.method.clients)
