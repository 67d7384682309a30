"""Exact counts, nesting and fairness of each scenario."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import hash_of, make_cell, plan_of, scores_of, start, train
from hypothesis import given, settings
from hypothesis import strategies as st

from fedbench import Dataset, InputError, Settings, Split
from fedbench.core.errors import Impossible
from fedbench.data import scenario
from fedbench.plugins import catalog

SIZES = [60, 50, 40, 60, 30]
LABELS = np.repeat(np.arange(5), SIZES)
NUMBERED = Split(np.arange(240, dtype=np.uint8).reshape(-1, 1, 1, 1), LABELS)  # An image's pixel is its position.
DATA = Dataset(NUMBERED, NUMBERED[::3], owners=np.arange(240) % 12)

splits = st.builds(
    Settings,
    clients=st.integers(3, 8),
    partition=st.sampled_from(["balanced", "per_class", "classes"]),
    alpha=st.sampled_from([0.05, 1, 1e5]),
    min_client_size=st.just(3),
)
seeds = st.integers(0, 99)
examples = settings(max_examples=25, deadline=None, derandomize=True)


def build(base, seed, **values):
    return scenario.build(replace(base, **values), seed, DATA)


def held(built):
    return [set(shard.images.positions.tolist()) for shard in built.shards]


def labels(built):
    """Each labeled image's given label."""
    parts = [built.server_labeled] if built.server_labeled else [Split(s.data.images, s.given) for s in built.shards]
    return {image: label for part in parts for image, label in zip(part.images.ravel().tolist(), part.labels.tolist())}  # noqa: B905


def uses_every_image_once(built):
    at_server = list(labels(built)) if built.server_labeled else []
    return sorted([*np.concatenate([shard.images.positions for shard in built.shards]), *at_server]) == list(range(240))


@examples
@given(splits, seeds, st.integers(1, 29), st.sampled_from([{}, {"labels_at": "server"}, {"label_alpha": 0.1}]))
def test_labels_per_class_are_exact_and_nest(base, seed, each, place):
    few, more = (build(base, seed, labels_per_class=count, **place) for count in (each, each + 1))
    assert np.bincount(list(labels(few).values())).tolist() == [each] * 5
    assert labels(few).items() < labels(more).items() <= dict(enumerate(LABELS)).items()
    assert uses_every_image_once(few)
    assert place or held(few) == held(build(base, seed))  # The ceiling's clients hold the same images.


@examples
@given(splits, seeds, st.integers(1, 2), st.sampled_from([0.5, 1]))
def test_only_the_labeled_clients_have_labels_and_fewer_lie_within_more(base, seed, count, share):
    few, more = (build(base, seed, labeled_clients=each, labeled=share) for each in (count, count + 1))
    chosen = [{k for k, shard in enumerate(each.shards) if shard.labeled} for each in (few, more)]
    assert len(chosen[0]) == count and chosen[0] < chosen[1]
    assert few.label_count == round(share * sum(len(few.shards[k]) for k in chosen[0]))
    assert held(few) == held(build(base, seed))


@examples
@given(splits, seeds, st.integers(1, 3))
def test_labels_per_class_on_some_clients_are_exact_or_refused(base, seed, count):
    try:
        built = build(base, seed, labeled_clients=count, labels_per_class=3)
    except Impossible as error:
        whole = build(base, seed, labeled_clients=count)
        assert np.bincount(list(labels(whole).values()), minlength=5).min() < 3 and error.key == "labels_per_class"
    else:
        assert np.bincount(list(labels(built).values())).tolist() == [3] * 5
        assert sum(shard.labeled > 0 for shard in built.shards) <= count


@examples
@given(splits, seeds, st.floats(0.05, 0.5))
def test_label_alpha_keeps_the_budget_and_nests(base, seed, share):
    few, more = (build(base, seed, label_alpha=0.3, labeled=each) for each in (share, 2 * share))
    assert few.label_count == round(240 * share) and labels(few).items() <= labels(more).items()
    assert uses_every_image_once(few) and uses_every_image_once(more)


def test_label_alpha_parts_a_clients_two_class_mixes():
    def gap(**values):
        shards = build(Settings(clients=4, alpha=0.1, labeled=0.5), 0, **values).shards
        mixes = [
            [np.bincount(part, minlength=5) / len(part) for part in np.split(s.labels, [s.labeled])] for s in shards
        ]
        return np.mean([np.abs(first - second).sum() / 2 for first, second in mixes])

    assert gap(label_alpha=0.1) > 0.5 > 0.2 > gap()


@examples
@given(splits, seeds, st.floats(3, 30))
def test_imbalance_falls_exponentially_and_spares_the_test_set(base, seed, ratio):
    built, milder = (build(base, seed, imbalance=each) for each in (ratio, ratio / 2))
    counts = sum(shard.class_counts(5) for shard in built.shards)
    assert counts.tolist() == [round(60 * ratio ** (-rank / 4)) for rank in (0, 2, 3, 1, 4)]
    assert set.union(*held(built)) <= set.union(*held(milder))
    assert built.scored is DATA.test


def test_a_long_tails_labels_follow_it_on_natural_clients_too():
    built = [build(Settings(partition="natural", clients=12), seed, imbalance=10, labeled=0.25) for seed in range(20)]
    counts = np.bincount([label for each in built for label in labels(each).values()])
    assert counts[0] > 6 * counts[4]


@examples
@given(splits, seeds, st.floats(0, 0.5), st.sampled_from(["clients", "server"]))
def test_label_noise_changes_exactly_its_share_and_nests(base, seed, share, place):
    clean, few, more = (build(base, seed, labeled=0.4, labels_at=place, label_noise=p) for p in (0, share, 2 * share))
    wrong = [labels(each).items() - labels(clean).items() for each in (few, more)]
    assert len(wrong[0]) == round(share * 96) and wrong[0] <= wrong[1]
    assert labels(few).keys() == labels(clean).keys()
    assert all((shard.labels == LABELS[shard.images.positions]).all() for shard in few.shards)  # Scoring has the truth.


@examples
@given(seeds, st.integers(1, 11))
def test_fewer_natural_clients_are_whole_and_lie_within_more(seed, count):
    few, more = (held(build(Settings(partition="natural"), seed, clients=each)) for each in (count, count + 1))
    assert len(few) == count
    assert all(len(shard) == 20 and len({image % 12 for image in shard}) == 1 and shard in more for shard in few)


SCENARIOS = [
    {"labels_per_class": 2, "labeled": None},
    {"labeled_clients": 1},
    {"label_alpha": 0.1},
    {"imbalance": 5},
    {"label_noise": 0.4},
]


@pytest.mark.parametrize("values", SCENARIOS)
def test_every_row_of_a_column_gets_the_same_labels_and_hidden_ones_change_nothing(values):
    def seen(method):
        clients = start(make_cell(method, **values)).method.clients
        return [(client.images.tolist(), client.labeled.targets.tolist()) for client in clients]

    assert seen("fedavg") == seen("freematch") == seen("local") != seen("f_simclr")
    honest = train("freematch", **values)
    data = honest.evaluator.data
    shards = [
        replace(each, labels=np.append(each.labels[: each.labeled], 0 * each.labels[each.labeled :]))
        for each in data.shards
    ]
    other = start(make_cell("freematch", **values), replace(data, shards=shards))
    while not other.is_complete:
        other.advance()
    assert hash_of(other) == hash_of(honest) != hash_of(train("freematch"))


def test_wrong_labels_reach_methods_and_probes():
    for method, values in (("fedavg", {"rounds": 6}), ("linear_probe", {"encoder": "pixels"})):
        clean, wrong = (scores_of(train(method, label_noise=share, **values))["accuracy"] for share in (0, 1))
        assert wrong < 15 < 50 < clean


def cells(text):
    return {slot.row: slot.cell for slot in plan_of(Path("s.yaml"), text).slots}


def test_of_labeled_and_labels_per_class_the_later_layer_wins():
    found = cells("""
base: {dataset: digits, labeled: 0.5}
columns: {Few: {labels_per_class: 4}}
rows:
  Floor: {method: fedavg}
  Ceiling: {method: fedavg, labeled: 1.0}
  Share: {method: fedavg, labels_per_class: null}
""")
    budgets = [(cell.settings.labeled, cell.settings.labels_per_class) for cell in found.values()]
    assert budgets == [(1, 4), (1, None), (0.5, None)]


def test_outside_a_row_a_name_that_is_also_an_option_means_the_option():
    Path("own.py").write_text("""
from dataclasses import dataclass
from fedbench import option
from fedbench.methods.supervised.fedavg import FedAvg

class Own(FedAvg):
    @dataclass(frozen=True)
    class Options:
        norm: str = option("l2", "")
        label_noise: float = option(0.0, "")
""")
    found = cells(
        "base: {dataset: digits, norm: l1, label_noise: 0.3}\nrows: {Own: {method: own.py}, Floor: {method: fedavg}}"
    )
    assert found["Own"].options == {"norm": "l1", "label_noise": 0.3}
    assert {(cell.settings.norm, cell.settings.label_noise) for cell in found.values()} == {("batch", 0)}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("labels_per_class: 140", "s.yaml:3: labels_per_class is 140, but the class 8 has 139 images in the pool"),
        ("labels_per_class: 200", "s.yaml:3: 200 labels for each of 10 classes are 2,000, but the pool has 1,437"),
        ("labels_per_class: 30, imbalance: 10", "s.yaml:3: labels_per_class is 30, but the class 8 has 15 images"),
        ("labels_per_class: 4, labeled: 0.5", "s.yaml:3: `labeled` and `labels_per_class` both set"),
        ("labeled_clients: 11", "s.yaml:3: labeled_clients is 11, but `clients` is 10"),
        ("labeled_clients: 1, labeled: 0.001", "s.yaml:3: a labeled share of 0.001 leaves 14"),
        ("labeled_clients: 2, label_alpha: 1", "s.yaml:3: `labeled` is a share of the labeled clients' shards"),
        ("method: semifl, labels_at: server, labeled: 0.1, labeled_clients: 1", "s.yaml:3: labeled_clients says where"),
        ("method: rscfed", "s.yaml:2: rscfed cannot run: it is for some labeled clients among unlabeled ones"),
        ("method: fedaux, public: 0.2, labeled_clients: 3", "s.yaml:2: fedaux cannot run: its clients train on labels"),
        ("method: l_dawa, server_optimizer: adam", "s.yaml:3: the row 'A' cannot run: l_dawa has a server rule"),
        ("partition: iid", "s.yaml:3: partition must be balanced or per_class or classes or natural, or a Python"),
    ],
)
def test_an_impossible_scenario_stops_before_training_with_its_line(fedbench, values, message):
    method = "" if "method" in values else "method: fedavg, "
    Path("s.yaml").write_text(f"rows:\n  A:\n    {{dataset: digits, {method}{values}}}")
    outcome = fedbench("check", "s.yaml")
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_run_refuses_what_only_the_data_shows_before_any_cell(fedbench):
    Path("s.yaml").write_text(
        "base: {dataset: digits}\nrows: {A: {method: fedavg}, B: {method: fedavg, labels_per_class: 140}}"
    )
    outcome = fedbench("run", "s.yaml")
    assert (outcome.status, "s.yaml:2: labels_per_class is 140" in outcome.err) == (2, True)
    assert not Path("runs/cells").exists()


def test_data_partition_shows_where_the_labels_lie(fedbench):
    shown = fedbench("data", "partition", "digits", "--set", "labeled_clients=1", "--set", "labels_per_class=2").out
    (line,) = [line.split() for line in shown.partition("Holder")[2].splitlines() if line[:3].strip().isdigit()]
    assert line[1:] == ["20", "10", *["2"] * 10]


def test_group_norm_replaces_every_batch_norm_of_a_built_in_model():
    kinds = {
        type(layer).__name__ for layer in start(make_cell(model="resnet18", norm="group")).predictors()[0].modules()
    }
    assert "GroupNorm" in kinds and "BatchNorm2d" not in kinds
    assert scores_of(train(norm="group", rounds=8))["accuracy"] > 50


def test_mnists_writers_need_their_own_file(tmp_path):
    assert catalog.describe("mnist_writers").clients == 539
    assert make_cell(dataset="mnist_writers", clients=20).settings.partition == "natural"
    with pytest.raises(InputError, match="the dataset has 539 natural clients"):
        make_cell(dataset="mnist_writers", clients=540)
    assert catalog.needs_download("mnist_writers", tmp_path)
