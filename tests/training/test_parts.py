import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import CPU, Constant, digits, make_cell, start
from torch import nn

from fedbench import (
    UNLABELED,
    Average,
    Batch,
    Draw,
    Optimizer,
    Phase,
    Plateau,
    Sparse,
    Split,
    masked_cross_entropy,
    nt_xent,
)
from fedbench.data.scenario import Scenario, Shard
from fedbench.evaluation.classifiers import evaluate
from fedbench.runner.run import load_scenario
from fedbench.training.batches import batch_indices
from fedbench.training.channel import Channel, size_in_bytes
from fedbench.training.learner import Learner, Recipe
from fedbench.training.metrics import SHOWN, RoundMetrics
from fedbench.training.optimizer import OptimizerState

NOTHING = Batch((), torch.zeros(0))


def test_the_last_batch_is_filled_from_the_start_of_its_pass():
    first, last, next_pass = batch_indices(65, 64, 3, torch.Generator())
    assert set(first.tolist()) | {int(last[0])} == set(range(65))
    assert torch.equal(last[1:], first[:63])
    assert not torch.equal(next_pass, first)


def test_small_clients_get_whole_batches_of_real_samples():
    assert batch_indices(5, 64, 2, torch.Generator()).sort().values.tolist() == [[0, 1, 2, 3, 4]] * 2
    assert batch_indices(1, 64, 1, torch.Generator()).tolist() == [[0, 0]]


def test_an_epoch_follows_the_shard_even_when_only_labels_are_drawn():
    client = start(make_cell(labeled=0.1, local_epochs=2)).method.clients[0]
    assert (len(client), len(client.labeled)) == (40, 4)
    assert [len(batch.x) for batch in client.batches(Draw(client.labeled))] == [4] * 2 * math.ceil(40 / 16)


def test_a_client_holds_no_hidden_label():
    client = start(make_cell(labeled=0.1)).method.clients[0]
    assert client.labeled.targets.untyped_storage().nbytes() == 4 * 8
    assert (client.unlabeled.targets == UNLABELED).all()


@pytest.mark.parametrize("order", [1, -1])
def test_averaging_covers_buffers_and_keeps_counters_whole(order):
    average, result = Average(), nn.BatchNorm1d(1)
    for weight, value, counter in [(1, 0.0, 4), (3, 4.0, 3), (0, math.nan, 9)][::order]:
        model = nn.BatchNorm1d(1)
        model.weight.data.fill_(value)
        model.running_mean.fill_(value)
        model.num_batches_tracked.fill_(counter)
        average.add(model, weight)
    average.write_to(result)
    assert (result.weight.item(), result.running_mean.item()) == (3, 3)
    torch.testing.assert_close(result.num_batches_tracked, torch.tensor(4))


def test_the_channel_counts_a_gradient_only_if_it_flows():
    channel, z = Channel(), torch.ones(8, 4, requires_grad=True)
    sent = channel.up(z)
    z.sum().backward()
    assert channel.bytes == {"up": 128, "down": 0}
    sent.sum().backward()
    channel.down(nn.Linear(4, 2), receivers=3)
    assert channel.bytes == {"up": 128, "down": 128 + 3 * 40}


def test_a_sparse_tensor_costs_its_entries_and_a_bitmap_but_never_more_than_a_dense_one():
    values = torch.zeros(80)
    assert [size_in_bytes(Sparse(values, torch.arange(80) < sent, 80)) for sent in (0, 5, 80)] == [10, 30, 320]


def test_each_phase_moves_only_its_own_parameters():
    model = nn.ParameterList([torch.tensor(1.0), torch.tensor(2.0)])
    phases = [Phase(lambda m, _: m[0] * m[1], lambda m, own=own: [m[own]]) for own in (0, 1)]
    Learner(model, Recipe(phases, Optimizer("sgd", lr=0.1)), 0, start(make_cell()).federation).step(NOTHING)
    assert [p.item() for p in model] == pytest.approx([0.8, 1.92])


def test_the_rate_drops_on_a_plateau_of_the_training_loss_also_across_a_resume():
    model = nn.ParameterList([torch.tensor(0.0)])
    recipe = Recipe([Phase(lambda m, _: m[0] * 1)], Optimizer("sgd", 1, plateau=Plateau()))
    federation = start(make_cell()).federation
    learner = Learner(model, recipe, 0, federation)
    for _ in range(12):
        saved, learner = learner.state_dict(), Learner(model, recipe, 0, federation)
        learner.load_state_dict(saved)
        learner.end_round({0: 5.0})
    learner.step(NOTHING)
    assert model[0].item() == pytest.approx(-0.1)


@pytest.mark.parametrize(
    ("kind", "values"),
    [("adam", {}), ("sgd", {}), ("sgd", {"momentum": 0.9}), ("sgd", {"momentum": 0.9, "nesterov": True})],
)
@pytest.mark.parametrize("clip_norm", [None, 0.5])
def test_the_optimizers_are_torchs_also_after_a_reset_and_with_unused_parameters(kind, values, clip_norm):
    ours, theirs = ([nn.Parameter(torch.linspace(-1, 1, 50)) for _ in range(2)] for _ in range(2))
    moments = OptimizerState(Optimizer(kind, 0.1, 0.3, clip_norm=clip_norm, **values), ours)
    for _ in range(2):
        reference = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[kind](theirs, 0.1, weight_decay=0.3, **values)
        moments.reset()
        for used in (1, 2, 1, 2):
            for weight in (*ours, *theirs):
                weight.grad = None
            for weights in (ours, theirs):
                sum(weight.exp().sum() for weight in weights[:used]).backward()
            nn.utils.clip_grad_norm_(theirs, clip_norm or math.inf)
            moments.step(0.1)
            reference.step()
    torch.testing.assert_close(ours, theirs)


def test_moments_follow_a_weight_that_is_given_data_in_another_layout():
    start = torch.randn(3, 4, 2, 2)
    steady, changing = nn.Parameter(start.clone()), nn.Parameter(start.to(memory_format=torch.channels_last))
    for weight in (steady, changing):
        moments = OptimizerState(Optimizer("adam", 0.1), [weight])
        for _ in range(3):
            moments.descend(weight.exp().sum(), 0.1)
            weight.data = weight.data.contiguous()
    torch.testing.assert_close(changing, steady)


def test_a_cosine_schedule_falls_over_the_rounds():
    run, moved = start(make_cell(optimizer="sgd", lr=1, schedule="cosine", rounds=4)), []
    learner = run.method.server_learner("test", nn.ParameterList([torch.tensor(0.0)]), lambda model, _: -model[0])
    for number in range(1, 5):
        run.federation.begin(number)
        learner.step(NOTHING)
        moved.append(learner.model[0].item())
    assert np.diff(moved, prepend=0) == pytest.approx([1, 0.8536, 0.5, 0.1464], abs=1e-4)


def test_in_lockstep_a_finished_client_sits_out():
    method = start(make_cell()).method
    learners = method.client_learners(nn.Linear(1, 1), lambda model, batch: (model.bias.sum(), batch.y))
    steps = learners.lockstep(method.clients, lambda c: [replace(NOTHING, y=torch.tensor(c.index))] * (c.index + 1))
    assert [[int(sender) for sender in step] for step in steps] == [[0, 1, 2], [1, 2], [2]]


def test_masked_cross_entropy():
    logits = torch.tensor([[0.0, 0.0], [9.0, 0.0]])
    assert masked_cross_entropy(logits, torch.tensor([1, UNLABELED])).item() == pytest.approx(math.log(2))
    assert masked_cross_entropy(logits, torch.tensor([UNLABELED] * 2)).item() == 0


def test_nt_xent_on_matched_and_collapsed_pairs():
    assert nt_xent(torch.eye(2), 7 * torch.eye(2), 0.5).item() == pytest.approx(0.2395, abs=1e-4)
    assert nt_xent(torch.ones(4, 3), torch.ones(4, 3), 0.1).item() == pytest.approx(math.log(7), abs=1e-5)


def test_pseudo_labels_are_scored_against_the_hidden_labels():
    round_metrics, labels = RoundMetrics(torch.tensor([SHOWN, 0, 1, 2, 3, 4])), torch.tensor([0, 1, 0, UNLABELED])
    round_metrics.log_pseudo_labels(torch.arange(1, 5), labels.flip(0), client=0)
    round_metrics.log_pseudo_labels(torch.arange(1, 5), labels, client=0)
    assert round_metrics.summary() == pytest.approx({"pseudo_labeled": 75, "pseudo_label_precision": 200 / 3})

    round_metrics.open()  # Batches add up, and an image whose label is known does not count.
    round_metrics.log_pseudo_labels(torch.tensor([0, 5]), torch.tensor([7, 4]))
    round_metrics.log_pseudo_labels(torch.arange(1, 5), labels)
    assert round_metrics.summary() == pytest.approx({"pseudo_labeled": 80, "pseudo_label_precision": 75})


def test_accuracy_is_the_clients_mean_and_local_accuracy_weights_their_classes():
    def split(*labels):
        return Split(np.zeros((len(labels), 1, 2, 2), np.uint8), np.array(labels))

    scenario = Scenario(2, [Shard.of(split(0, 0, 0, 1), 1), Shard.of(split(1, 1), 1)], split(0, 1, 1, 1), None)
    scores = evaluate([Constant(0.9, 0.1), Constant(0.1, 0.9)], scenario, scenario.scored, CPU)
    assert scores == pytest.approx({"accuracy": (25 + 75) / 2, "local_accuracy": (75 + 100) / 2})


def test_methods_share_the_partition_and_the_initial_backbone():
    cells = [make_cell(name, alpha=0.3) for name in ("fedavg", "pseudo_fssl")]
    first, second = (load_scenario(cell, digits).shards for cell in cells)
    assert all(np.array_equal(a.data.images, b.data.images) for a, b in zip(first, second, strict=True))
    fedavg, pseudo = (start(cell).method.global_model for cell in cells)
    torch.testing.assert_close(fedavg.backbone.state_dict(), pseudo.encoder[0].state_dict(), rtol=0, atol=0)
