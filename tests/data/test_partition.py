from dataclasses import replace

import numpy as np
import pytest
from helpers import NO_DATA_DIR

from fedbench import Settings
from fedbench.data import partition, scenario
from fedbench.plugins import catalog

LABELS = np.repeat(np.arange(10), 100)
ALPHAS = [5e-324, 1e-9, 0.001, 0.1, 1, 1e5, 1e308]


def counts(shards, labels=LABELS):
    return np.stack([np.bincount(labels[shard], minlength=10) for shard in shards])


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize("clients", [1, 3, 10, 64, 550])
def test_balanced_deals_every_sample_once_in_equal_shards(alpha, clients):
    uneven = np.repeat(np.arange(10), np.arange(1, 11) * 10)
    shards = partition.balanced(uneven, clients, alpha, np.random.default_rng(clients))
    assert sorted(np.concatenate(shards)) == list(range(550))
    assert np.ptp([len(shard) for shard in shards]) <= 1


@pytest.mark.parametrize("alpha", ALPHAS)
def test_per_class_repairs_small_clients(alpha):
    shards = partition.per_class(LABELS, 50, alpha, 10, np.random.default_rng(0))
    assert sorted(np.concatenate(shards)) == list(range(1000))
    assert min(len(shard) for shard in shards) >= 10


def test_per_class_sizes_vary_as_the_dirichlet_draw_does():
    labels = np.zeros(10_000, int)
    shares = [len(partition.per_class(labels, 4, 0.5, 1, np.random.default_rng(s))[0]) / 10_000 for s in range(400)]
    assert np.var(shares) == pytest.approx(0.25 * 0.75 / (4 * 0.5 + 1), rel=0.2)


def test_alpha_sets_the_skew():
    def draw(alpha):
        return counts(partition.balanced(LABELS, 5, alpha, np.random.default_rng(0)))

    assert np.abs(draw(1e5) - 20).max() <= 1
    assert (np.sort(draw(0.001))[:, -2:].sum(1) >= 160).all()  # Two classes make up most of each 200.


def test_largest_remainder():
    assert partition.largest_remainder(np.array([0.46, 0.27, 0.27]), 10).tolist() == [4, 3, 3]


@pytest.fixture(scope="module")
def digits():
    return catalog.load("digits", NO_DATA_DIR)


def images_of(*arrays):
    return [image.tobytes() for array in arrays for image in array]


def test_validation_public_and_clients_share_no_image(digits):
    built = scenario.build(Settings(validation=0.1, public=0.2, clients=3), 0, digits)
    parts = [built.scored.images, built.public, *(shard.data.images for shard in built.shards)]
    assert sorted(images_of(*parts)) == sorted(images_of(digits.train.images))
    assert (len(built.scored), len(built.public)) == (144, 259)
    assert np.ptp(np.bincount(built.scored.labels)) <= 1


def test_labeled_shares_nest_within_one_partition(digits):
    few, many = (scenario.build(Settings(labeled=share, alpha=0.5), 3, digits).shards for share in (0.1, 0.5))
    for small, large in zip(few, many, strict=True):
        assert np.array_equal(small.data.images, large.data.images)
        assert small.labeled in (14, 15) and large.labeled in (71, 72)


def test_position_gives_no_label_away(digits):
    labels = scenario.build(Settings(clients=1), 0, digits).shards[0].data.labels
    assert abs(np.corrcoef(labels, np.arange(len(labels)))[0, 1]) < 0.1


def test_the_test_subset_is_stratified_and_the_same_for_every_seed(digits):
    first, second = (scenario.build(Settings(test_size=100), seed, digits).scored for seed in (0, 1))
    assert np.array_equal(first.images, second.images)
    assert np.bincount(first.labels).tolist() == [10] * 10


def test_participation():
    settings = Settings(clients=10, participation=0.3)
    rounds = [scenario.participants(settings, 0, number) for number in range(1, 40)]
    assert {len(set(chosen)) for chosen in rounds} == {3}
    assert set(np.concatenate(rounds)) == set(range(10))
    assert len(scenario.participants(replace(settings, participation=0.001), 0, 1)) == 1
