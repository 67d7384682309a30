"""What must hold for each registered method."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from helpers import NO_DATA_DIR, finish, hash_of, make_cell, scores_of, start, train

from fedbench import Split, registry
from fedbench.data.scenario import Shard
from fedbench.engine.runner import load_scenario
from fedbench.options import declarations

every_method = pytest.mark.parametrize("method", registry.methods())
TRAINED = [name for name in registry.methods() if name not in registry.probes()]
UNSUPERVISED = [name for name in TRAINED if not registry.method(name).uses_labels]


def outcome(run):
    """A probe's row trains nothing but the probe."""
    return scores_of(run) if run.judge.cell.is_probe_row else hash_of(run)


@every_method
def test_hidden_labels_and_test_data_change_no_weights(method):
    cell = make_cell(method, rounds=3)
    honest = load_scenario(cell, NO_DATA_DIR)

    def relabeled(shard):
        labels = shard.data.labels.copy()
        labels[shard.labeled :] = (labels[shard.labeled :] + 1) % 10
        return Shard.of(Split(shard.data.images, labels), shard.labeled)

    scored = Split(255 - honest.scored.images, np.roll(honest.scored.labels, 1))
    changed = replace(honest, shards=[relabeled(shard) for shard in honest.shards], scored=scored)
    assert hash_of(finish(start(cell, changed))) == hash_of(finish(start(cell, honest)))


@pytest.mark.parametrize("method", UNSUPERVISED)
def test_no_label_reaches_an_unsupervised_method(method):
    cell = make_cell(method, labeled=1)
    honest = load_scenario(cell, NO_DATA_DIR)
    shards = [Shard.of(Split(each.data.images, np.arange(40) % 10), each.labeled) for each in honest.shards]
    run = finish(start(cell, replace(honest, shards=shards)))
    assert hash_of(run) == hash_of(finish(start(cell, honest)))
    assert all(len(client.labeled) == 0 and len(client.unlabeled) == 40 for client in run.method.clients)


@pytest.mark.parametrize("method", UNSUPERVISED)
def test_an_unsupervised_loss_falls_without_collapse(method):
    first, *_, last = train(method, train_size=200, clients=2, rounds=4, eval_every=4).history.rounds
    assert last["loss"] < first["loss"] - 0.05 * abs(first["loss"])
    assert last["embedding_spread"] > 0.3


@pytest.mark.parametrize("method", [name for name in registry.methods() if name not in UNSUPERVISED])
def test_it_learns(method):
    run = train(method, train_size=400, test_size=200, clients=2, rounds=4, augment=False)
    assert run.history.rounds[-1]["curve_accuracy"] > 70


@pytest.mark.parametrize("method", TRAINED)
def test_tiny_and_unlabeled_clients_do_not_break_it(method):
    cell = make_cell(method, clients=4, rounds=3)
    scenario = load_scenario(cell, NO_DATA_DIR)
    sizes = [(1, 1), (5, 0), (5, 5), (17, 1)]  # images, labels
    shards = [
        Shard.of(s.data[np.arange(size)], labels) for s, (size, labels) in zip(scenario.shards, sizes, strict=True)
    ]
    rounds = finish(start(cell, replace(scenario, shards=shards))).history.rounds
    assert all(each["active_clients"] >= 3 and each["loss"] != 0 for each in rounds)


def other_value(value, declaration):
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return next(each for each in (*get_args(declaration.type), "pixels") if each != value)
    if value is None:
        return 1
    if isinstance(value, int):
        return min(8, value // 2) if value > 1 else 2
    return next(each for each in (value * 5, value * 2, value / 5) if declaration.within_limits(each))


@every_method
def test_every_option_changes_the_weights(method):
    base = make_cell(method, rounds=3)
    unchanged = outcome(finish(start(base)))
    for key, declaration in declarations(registry.method(method).Options).items():
        changed = train(method, rounds=3, **{key: other_value(base.options[key], declaration)})
        assert outcome(changed) != unchanged, key
