"""Who gets the labels, and what becomes of images that have none."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import digits, finish, make_cell, start
from hypothesis import given
from hypothesis import strategies as st

from fedbench import UNLABELED, Dataset, Settings, Split
from fedbench.data import partition, scenario

PARTLY = replace(
    digits(None),
    train=Split(digits(None).train.images, np.where(np.arange(1437) % 3, UNLABELED, digits(None).train.labels)),
)


@pytest.mark.parametrize("clients", [20, 100, 500])
@pytest.mark.parametrize("kind", ["balanced", "per_class"])
def test_the_label_budget_does_not_depend_on_the_clients(clients, kind):
    split = Split(np.zeros((50_000, 1, 1, 1), np.uint8), np.arange(50_000) % 10)
    settings = Settings(clients=clients, labeled=0.005, partition=kind, alpha=0.5)
    assert scenario.build(settings, 0, Dataset(split, split)).label_count == 250


@given(st.lists(st.integers(0, 40), min_size=1, max_size=8), st.floats(0, 1))
def test_budgets_are_proportional_and_nest(sizes, share):
    total = round(share * sum(sizes))
    budgets = partition.sainte_lague(sizes, total)
    assert budgets.sum() == total and (budgets <= sizes).all()
    assert (budgets <= partition.sainte_lague(sizes, total + 1)).all()
    assert np.abs(budgets - share * np.array(sizes)).max() <= 1 + len(sizes) / 2


def test_only_a_cell_whose_labels_may_have_changed_has_a_new_version():
    assert make_cell(labeled=0.5).code == make_cell(labeled=0.25).code != make_cell(labeled=0.26).code
    assert make_cell(labeled=1, partition="per_class").code != make_cell(partition="per_class").code


@pytest.mark.parametrize("kind", ["balanced", "per_class", "classes"])
def test_images_without_a_label_are_spread_evenly_and_never_shown_or_scored(kind):
    settings = Settings(clients=5, labeled=0.5, alpha=0.1, partition=kind, validation=0.2)
    built = scenario.build(settings, 0, PARTLY)
    assert {(shard.labels == UNLABELED).sum() for shard in built.shards} == {191, 192}
    assert all((shard.labels[: shard.labeled] >= 0).all() for shard in built.shards)
    assert (len(built.scored), built.scored.labels.min(), built.label_count) == (96, 0, 192)
    assert sum(map(len, built.shards)) == 1437 - 96


def test_the_server_can_hold_all_the_labels_and_public_images_cost_none():
    built = scenario.build(Settings(labels_at="server", public=0.2), 0, PARTLY)
    assert (len(built.server_labeled), len(built.public), sum(map(len, built.shards))) == (479, 287, 958 - 287)


def test_they_reach_a_method_and_count_in_no_precision():
    cell = make_cell("fixmatch", confidence=0, labeled=1)
    metrics = finish(start(cell, scenario.build(cell.settings, 0, PARTLY))).history.rounds[-1]
    assert metrics["pseudo_labeled"] == 100 and "pseudo_label_precision" not in metrics
