import copy
from dataclasses import replace

import torch
from helpers import digits, hash_of, make_cell, start, train
from torch import nn
from torch.nn import functional as F

from fedbench.runner.run import load_scenario
from fedbench.training.channel import size_in_bytes


def test_one_full_batch_step_of_fedavg_is_central_gradient_descent():
    cell = make_cell(partition="per_class", alpha=0.3, batch_size=120, optimizer="sgd", lr=0.5, augment=False)
    run = start(cell)
    run.method.global_model = model = nn.Sequential(nn.Flatten(), nn.Linear(64, 10))
    central = copy.deepcopy(model)
    run.advance()

    labeled = [client.labeled for client in run.method.clients]
    assert len({len(samples) for samples in labeled}) > 1
    pooled = sum(labeled[1:], labeled[0])
    F.cross_entropy(central(pooled.images / 255), pooled.targets).backward()
    torch.testing.assert_close(model[1].weight, central[1].weight - 0.5 * central[1].weight.grad)


def test_fedavg_sends_one_model_each_way_for_each_participant():
    run = train(participation=0.7, rounds=3)
    expected = 3 * 2 * size_in_bytes(run.method.global_model)
    assert run.federation.channel.bytes == {"up": expected, "down": expected}


def test_a_round_with_no_labels_leaves_the_model_unchanged():
    cell = make_cell()
    scenario = load_scenario(cell, digits)
    run = start(cell, replace(scenario, shards=[replace(shard, labeled=0) for shard in scenario.shards]))
    before = hash_of(run)
    run.advance()
    assert (hash_of(run), run.history.rounds[0]["active_clients"]) == (before, 0)


def test_local_sends_nothing_and_alone_is_one_round_of_fedavg():
    local = train("local", clients=1, rounds=1)
    assert local.federation.channel.bytes == {"up": 0, "down": 0}
    assert hash_of(local) == hash_of(train("fedavg", clients=1, rounds=1))


def test_optimizer_state_resets_with_averaged_weights_but_lasts_in_local():
    assert hash_of(train("local", clients=1, rounds=2)) != hash_of(train("fedavg", clients=1, rounds=2))
