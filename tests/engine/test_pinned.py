"""Fails when a change alters results. If the change is in the harness and meant, raise ENGINE_VERSION and pin again."""

from dataclasses import asdict, replace

import pytest
from helpers import finish, make_cell, start, train

from fedbench import Settings
from fedbench.cell import ENGINE_VERSION

PINNED_VERSION = 2
# The second round's training loss. The tolerance allows for another kind of CPU.
PINNED_LOSSES = {
    "f_byol": -0.4361,
    "f_simclr": 2.5504,
    "f_simsiam": -0.017106,
    "f_specloss": -1.0758,
    "fedaux": 1.9212,
    "fedavg": 1.7724,
    "fedema": 2.2432,
    "fedmatch": 47.0413,
    "fedprox": 1.7753,
    "fixmatch": 3.1301,
    "is_fedvae": 1.8822,
    "local": 1.4174,
    "orchestra": 18.054,
    "proxyfl": 7.0496,
    "pseudo_fssl": 2.0484,
    "pure_fssl": 2.0948,
    "sage": 3.2942,
    "semifed": 1.8498,
    "semifl": 4.112,
    "server_only": 1.8597,
}


PINNED_SETTINGS = {
    "adam": ({"weight_decay": 0.1, "lr": 0.01, "participation": 0.4, "partition": "per_class"}, 2.4528),
    "momentum": ({"optimizer": "sgd", "lr": 0.2, "momentum": 0.9, "weight_decay": 0.05, "validation": 0.1}, 1.8731),
    "resnet18": ({"model": "resnet18", "optimizer": "sgd", "lr": 1e-4, "clients": 1, "batch_size": 60}, 2.4758),
}


@pytest.mark.parametrize("method", PINNED_LOSSES)
def test_methods(method):
    metrics = train(method, optimizer="sgd", lr=0.3, alpha=0.5).history.rounds[-1]
    loss = metrics["server_loss" if method == "server_only" else "loss"]
    assert (ENGINE_VERSION, loss) == (PINNED_VERSION, pytest.approx(PINNED_LOSSES[method], rel=2e-3))


@pytest.mark.parametrize("case", PINNED_SETTINGS)
def test_settings_on_mirrored_images(case):
    values, pinned = PINNED_SETTINGS[case]
    cell = make_cell(alpha=0.5, **values)
    run = finish(start(replace(cell, data=replace(cell.data, mirror=True))))
    assert (ENGINE_VERSION, run.history.rounds[-1]["loss"]) == (PINNED_VERSION, pytest.approx(pinned, rel=2e-3))


def test_defaults_which_a_cells_key_leaves_out():
    pinned = {
        "dataset": "",
        "train_size": None,
        "test_size": None,
        "validation": 0.0,
        "public": None,
        "public_size": None,
        "clients": 10,
        "partition": "balanced",
        "alpha": 100000.0,
        "min_client_size": 10,
        "labeled": 1.0,
        "participation": 1.0,
        "model": "cnn",
        "rounds": 10,
        "local_epochs": 1,
        "batch_size": 64,
        "optimizer": "adam",
        "lr": 0.001,
        "momentum": 0.0,
        "weight_decay": 0.0,
        "augment": True,
        "eval_every": 1,
        "image_size": None,
        "init": None,
        "labels_at": "clients",
        "classes_per_client": 2,
        "server_epochs": 5,
        "server_batch_size": 250,
        "probe": "linear_probe",
        "nesterov": False,
        "schedule": "constant",
        "clip_norm": None,
        "precision": "float32",
        "threads": 1,
    }
    assert pinned.items() <= asdict(Settings()).items()
