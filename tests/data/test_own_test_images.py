"""Clients with test images of their own. Each image's first pixel tells its client."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import NO_DATA_DIR, finish, make_cell, scores_of, start
from PIL import Image

from fedbench import InputError
from fedbench.core.settings import Settings
from fedbench.data import scenario, shared
from fedbench.data.npz import from_arrays
from fedbench.execution import features
from fedbench.plugins import catalog, dataset_cache

NAMES = np.array(["east", "north", "south", "west", ""])
NATURAL = Settings(partition="natural", clients=4)


def arrays(**changes):
    """Four clients. The last has no test image, and some test images are nobody's."""
    found, rng = {}, np.random.default_rng(0)
    for part, clients in (("train", np.arange(48) % 4), ("test", np.array([0, 1, 2, 4] * 6))):
        images, labels = rng.integers(0, 60, (len(clients), 4, 4), np.uint8), np.arange(len(clients)) // 4 % 2
        images[:, 0, 0], images[:, 1] = clients, 200 * labels[:, None]
        found |= {f"x_{part}": images, f"y_{part}": labels, f"client_{part}": NAMES[clients]}
    return {name: array for name, array in (found | changes).items() if array is not None}


def dataset_of(**changes):
    return from_arrays(arrays(**changes)).canonical()


def load(name):
    catalog.forget()
    return catalog.load(str(Path(name).absolute()), NO_DATA_DIR)


def marks(images):
    return images[:, 0, 0, 0].astype(int)


@pytest.mark.parametrize("values", [{}, {"test_size": 10}, {"clients": 2}, {"clients": 3, "test_size": 13}])
@pytest.mark.parametrize("seed", [0, 1])
def test_each_client_keeps_its_test_images(values, seed):
    built = scenario.build(replace(NATURAL, **values), seed, dataset_of())
    shard_of = {marks(shard.data.images)[0]: number for number, shard in enumerate(built.shards)}
    assert built.scored_owners.tolist() == [shard_of.get(mark, -1) for mark in marks(built.scored.images)]


@pytest.mark.parametrize("values", [{"validation": 0.25}, {"partition": "balanced"}])
def test_they_are_not_used_on_validation_images_or_under_another_partition(values):
    assert scenario.build(replace(NATURAL, **values), 0, dataset_of()).scored_owners is None


def test_the_fingerprint_counts_them_but_not_their_order_or_spelling():
    assert dataset_of(client_test=None).fingerprint == "f48a4fce7da74bd0"
    assert dataset_of(client_test=None).fingerprint == dataset_of(client_test=np.full(24, -1)).fingerprint
    assert dataset_of(client_test=None).fingerprint != dataset_of().fingerprint

    twins = arrays(x_test=np.full((24, 4, 4), 99, np.uint8))
    backwards = {name: array[::-1] for name, array in twins.items()}
    as_validation = {name.replace("test", "val"): array for name, array in twins.items()}
    numbered = twins | {"client_train": np.arange(48) % 4, "client_test": np.array([[0.0], [1], [2], [-1]] * 6)}
    assert len({from_arrays(each).canonical().fingerprint for each in (twins, backwards, as_validation, numbered)}) == 1


def test_they_survive_the_cache_and_the_workers_file(monkeypatch):
    monkeypatch.setattr(dataset_cache, "SLOW_SECONDS", 0)
    monkeypatch.setattr(dataset_cache, "_CLOCK_SLACK_NS", 0)
    np.savez("a.npz", **arrays())
    first = load("a.npz")
    monkeypatch.setattr(catalog, "_read_file", lambda *_: pytest.fail("The cache was not used."))
    data = catalog.describe(str(Path("a.npz").absolute()))
    shared.write(load("a.npz"), shared.file_of(data, Path()))
    assert shared.loader(Path())(data).fingerprint == first.fingerprint == dataset_of().fingerprint


@pytest.mark.parametrize("method", ["fedavg", "knn_probe"])
def test_a_cell_scores_each_client_on_them(method):
    labels = arrays()["y_test"]
    np.savez("a.npz", **arrays(y_test=np.where(np.arange(24) % 4 == 1, 1 - labels, labels)))  # North's are wrong.
    values = {"dataset": "a.npz", "clients": 4, "train_size": None, "test_size": 20, "labeled": 1}
    own = {"rounds": 12, "augment": False} if method == "fedavg" else {"encoder": "pixels", "rounds": 1}
    cell, dataset = make_cell(method, **values | own), load("a.npz")
    scores = scores_of(finish(start(cell, scenario.build(cell.settings, 0, dataset))))
    assert scores["client_own_test_accuracy"] == [100, 0, 100, None]
    assert scores["own_test_accuracy"] == pytest.approx(200 / 3)
    assert len(features.used_images(cell, dataset, None)[0]) == 48 + 20


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"client_test": NAMES[:3]}, r"each of the 24 images of x_test, but it has shape \(3,\)"),
        ({"client_test": ["North"] * 24}, "names the client 'North', which has no training image. Give -1"),
        ({"client_train": None}, "client_test needs client_train"),
    ],
)
def test_bad_input_is_refused_with_the_cause(changes, message):
    np.savez("a.npz", **arrays(**changes))
    with pytest.raises(InputError, match=message):
        load("a.npz")


def save_folders(given):
    for part in ("train", "test"):
        rows = zip(*(given[f"{kind}_{part}"] for kind in ("x", "y", "client")), strict=True)
        for number, (image, label, client) in enumerate(rows):
            (folder := Path("p", client, part, str(label))).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{number}.png")


@pytest.mark.parametrize("changes", [{}, {"client_test": ["north"] * 24}, {"client_test": [""] * 24}])
def test_a_clients_test_folder_is_the_counterpart(changes):
    save_folders(arrays(**changes))
    assert load("p").fingerprint == dataset_of(**changes).fingerprint


def test_the_test_folder_of_a_client_without_training_images_is_nobodys_and_that_is_said():
    save_folders(arrays(client_test=["north", "new"] * 12))
    assert load("p").fingerprint == dataset_of(client_test=["north", ""] * 12).fingerprint
    assert load("p").notes == ("These folders have no training image, so their test images are no client's own: new.",)
