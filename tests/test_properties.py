"""Seeded property tests of the partitions and the suite loader."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fedbench import InputError
from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.data import partition

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
class_sizes = st.lists(st.integers(1, 60), min_size=1, max_size=12)
alphas = st.floats(-9, 14).map(lambda power: 10.0**power)

CLEAN = """title: Mine
base:
  dataset: digits
  lr: 0.0001
  optimizer: adam
rows:
  A: {method: pseudo_fssl, tau: 0.2, model: cnn}
  B: {method: fedavg, role: floor}
grid: {alpha: [0.1, 1]}
seeds: [0, 1]
"""


def labels_of(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def covers(shards, labels):
    return sorted(np.concatenate(shards).tolist()) == list(range(len(labels)))


@seeded
@given(class_sizes, alphas, st.data())
def test_dirichlet_partitions_use_every_image_once_and_keep_their_promise(sizes, alpha, data):
    labels = labels_of(sizes)
    clients = data.draw(st.integers(1, len(labels)))
    least = data.draw(st.integers(1, len(labels) // clients))
    even = partition.balanced(labels, clients, alpha, np.random.default_rng(clients))
    uneven = partition.per_class(labels, clients, alpha, least, np.random.default_rng(clients))
    assert covers(even, labels) and covers(uneven, labels)
    assert len(even) == len(uneven) == clients
    assert max(map(len, even)) - min(map(len, even)) <= 1
    assert min(map(len, uneven)) >= least


@seeded
@given(st.integers(1, 12), st.integers(1, 20), st.data())
def test_a_partition_by_classes_gives_each_client_so_many(classes, clients, data):
    labels, each = labels_of([40] * classes), data.draw(st.integers(-(-classes // clients), classes))
    shards = partition.by_classes(labels, clients, each, np.random.default_rng(clients))
    held = np.stack([np.bincount(labels[shard], minlength=classes) for shard in shards])
    assert covers(shards, labels)
    assert ((held > 0).sum(1) == each).all()
    assert np.ptp((held > 0).sum(0)) <= 1
    assert all(np.ptp(column[column > 0]) <= 1 for column in held.T)


@seeded
@given(class_sizes, st.data())
def test_a_stratified_split_is_within_one_image_of_each_classes_share(sizes, data):
    labels = labels_of(sizes)
    size = data.draw(st.integers(0, len(labels)))
    chosen, rest = partition.stratified_split(labels, size, np.random.default_rng(size))
    assert covers([chosen, rest], labels) and len(chosen) == size
    assert np.abs(np.bincount(labels[chosen], minlength=len(sizes)) - np.array(sizes) * size / len(labels)).max() < 1


def cells(content):
    Path("s.yaml").write_bytes(content)
    return [slot.cell.id for slot in Planner(suite.load("s.yaml"), Selection()).plan().slots]


@seeded
@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["1e-4", "1.0E-4", "0.00010", ".0001"]),
    st.sampled_from([str.upper, str.title, str.lower]),
)
def test_a_suite_as_people_save_it_gives_the_clean_files_cells(encoding, newline, rate, case):
    text = CLEAN.replace("0.0001", rate)
    for name in ("digits", "pseudo_fssl", "fedavg", "adam", "cnn", "floor"):
        text = text.replace(name, case(name))
    assert cells(text.replace("\n", newline).encode(encoding)) == cells(CLEAN.encode())


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)
PLACES = ["Mine", "digits", "0.0001", "adam", "pseudo_fssl", "0.2", "cnn", "floor", "[0.1, 1]", "[0, 1]", "tau", "grid"]


@settings(seeded, max_examples=400)
@given(st.sampled_from(PLACES), values.map(json.dumps) | st.text("[]{}:,&*!|>'\"%@`#-? \n\ta1\0é", max_size=8))
def test_whatever_a_suite_holds_it_loads_or_gets_a_message(place, text):
    with suppress(InputError):
        assert cells(CLEAN.replace(place, text).encode())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("labeled: 20", "It is a share, so 20% is 0.2."),
        ("labeled: 20%", "It is a share, so 20% is 0.2."),
        ("labeled: 0,2", "Write a number with a decimal point and no commas."),
        ("lr: 0.1", "'lr' is given twice"),
    ],
)
def test_what_is_ambiguous_is_named(line, cause):
    with pytest.raises(InputError, match=rf"s\.yaml:5: .*{cause}"):
        cells(CLEAN.replace("optimizer: adam", line).encode())
