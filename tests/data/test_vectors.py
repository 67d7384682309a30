from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import finish, scores_of, start, vector_cell, vectors_file

from fedbench import AugmentRng, Contrastive, InputError, RandAugment, load_model, plain, run, weak
from fedbench.plugins import catalog, registry
from fedbench.runner.run import load_scenario


@pytest.mark.parametrize("method", [name for name, method in registry.methods().items() if not method.needs_pixels])
def test_every_method_trains_on_vectors(method):
    model = {} if registry.method(method).uses_labels else {"model": "mlp"}
    # Their teacher is the global model, and a tiny run accepts its labels while they are still random.
    weight = {"consistency_weight": 0.1} if method in ("sage", "proxyfl") else {}
    cell = vector_cell(method, lr=0.01, rounds=4, eval_every=4, local_epochs=3, **model, **weight)
    trained = finish(start(cell, load_scenario(cell, lambda _: catalog.load(vectors_file(), None))))
    assert scores_of(trained)["accuracy"] > 30


@pytest.mark.parametrize(("view", "share"), [(plain, 0), (weak, 0.08), (RandAugment(), 0.4), (Contrastive(), 0.4)])
def test_a_view_of_a_vector_drops_its_share_and_keeps_the_mean(view, share):
    viewed = view(torch.ones(200, 100), AugmentRng(torch.Generator().manual_seed(0), dropout=0.4))
    assert ((viewed == 0).float().mean(), viewed.mean()) == (pytest.approx(share, abs=0.01), pytest.approx(1, abs=0.02))


def test_the_pipeline_scales_new_vectors_as_the_dataset_was():
    rows = {"A": {"method": "fedncm", "dataset": vectors_file(), "rounds": 1}}
    (result,) = run({"rows": rows}, quiet=True).itertuples()
    model, stored = load_model(result.cell), np.load(vectors_file())
    assert 100 * np.mean(model.classify(1000 * stored["x_test"]) == stored["y_test"].astype(str)) == pytest.approx(
        result.accuracy
    )
    with pytest.raises(InputError, match=r"takes vectors \(N, 64\)"):
        model(torch.zeros(2, 63))


@pytest.mark.parametrize(
    ("method", "values", "message"),
    [
        ("orchestra", {"model": "mlp"}, "orchestra needs pixels"),
        ("f_simclr", {}, "give `model: mlp`"),
        ("fedavg", {"model": "cnn"}, "has vectors, which cnn does not take"),
        ("fedavg", {"features": "timm/resnet18"}, "already holds vectors"),
        ("fedaux", {"public": "digits"}, "the public data has the shape"),
    ],
)
def test_what_needs_pixels_is_refused(method, values, message):
    with pytest.raises(InputError, match=message):
        vector_cell(method, **values)


@pytest.mark.parametrize(
    ("train", "message"),
    [
        (np.array([[1, 2], [np.nan, 0]]), "x_train holds NaN or infinity, first in the vector at position 1"),
        (np.array([np.ones(2), np.ones(3)], dtype=object), "vectors of one size"),
        (np.ones((2, 3)), r"x_train has shape \(2, 3\) but x_test has shape \(2, 2\)"),
        (np.ones((2, 2), np.uint8), "Give flattened images their height and width"),
    ],
)
def test_faulty_vectors_are_refused(train, message):
    np.savez("own.npz", x_train=train, y_train=[0, 1], x_test=np.ones((2, 2)), y_test=[0, 1])
    with pytest.raises(InputError, match=message):
        catalog.load(str(Path("own.npz").absolute()), None)
