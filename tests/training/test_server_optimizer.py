from pathlib import Path

import pytest
import torch
from helpers import hash_of, make_cell, start, train
from torch import nn

from fedbench import InputError, ServerOptimizer, Update
from fedbench.commands.conformance import Subject
from fedbench.training.runtime import Runtime
from fedbench.training.second_device import DEVICE, PretendDevice


@pytest.mark.parametrize(
    ("kind", "lr", "changes", "weights"),
    [
        ("adam", 0.1, (1, 0.01), (0.09693, 0.162604)),
        ("yogi", 0.1, (1, 0.01), (0.09693, 0.162579)),
        ("momentum", None, (1, 1), (1, 2.9)),
    ],
)
def test_the_worked_examples_and_that_buffers_are_plainly_averaged(kind, lr, changes, weights):
    model, optimizer, found = nn.BatchNorm1d(1).double(), ServerOptimizer(kind, lr), []
    for change in changes:
        with optimizer.stepping(model):
            model.bias.data += change
            model.running_mean += change
        found.append(model.bias.item())
    assert found == pytest.approx(weights, abs=5e-6)
    assert (model.running_mean.item(), model.weight.item()) == (sum(changes), 1)


# `test_hooks.py` holds every method to averaging in `aggregate`.
@pytest.mark.parametrize("method", ["fedavg", "pseudo_fssl", "fedmatch", "fedu", "rscfed", "xclp"])
def test_it_acts_in_the_methods_that_average(method):
    values = {"share_weights": True} if "fssl" in method else {}
    plain, stepped = (train(method, rounds=1, server_optimizer=kind, **values) for kind in ("average", "adam"))
    assert hash_of(plain) != hash_of(stepped)


def test_a_first_step_of_momentum_reaches_the_mean_and_average_ignores_the_rate():
    plain, stepped = (train(rounds=1, server_optimizer=kind).method.global_model for kind in ("average", "momentum"))
    torch.testing.assert_close(plain.state_dict(), stepped.state_dict())
    assert make_cell(server_lr=3).id == make_cell().id


@pytest.mark.parametrize(("factor", "mean"), [(1, 1 / 4), (6, 6 / 9)])
def test_labeled_weight_multiplies_the_weight_of_a_client_with_labels(factor, mean):
    method = start(make_cell("fixmatch", clients=2, labeled_clients=1, labeled_weight=factor)).method

    def update(client):
        model = nn.BatchNorm1d(1)
        model.bias.data += bool(client.label_count)
        return Update(client, model, 1 if client.label_count else 3)

    method.aggregate(shared := nn.BatchNorm1d(1), map(update, method.clients))
    assert shared.bias.item() == pytest.approx(mean)


def test_its_state_resumes_for_each_aggregated_part_and_keeps_to_the_device():
    subject = Subject("fedmatch", "clients")
    cell = subject.cell(server_optimizer="yogi")
    assert hash_of(subject.restarted(cell, Runtime())) == hash_of(subject.train(cell))
    with PretendDevice():
        subject.restarted(cell, Runtime(DEVICE))


def test_a_method_that_averages_by_other_means_is_not_silently_left_without_it():
    Path("own.py").write_text("""
from fedbench import Average
from fedbench.methods.supervised.fedavg import FedAvg

class Own(FedAvg):
    def round(self, clients):
        average = Average()
        for client, model in self.local_models(clients):
            average.add(model)
        average.write_to(self.global_model)
""")
    with pytest.raises(InputError, match="round does not call that"):
        start(make_cell(str(Path("own.py:Own").absolute()), server_optimizer="adam")).advance()
