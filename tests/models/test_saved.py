"""Saved encoders, as a probe's row loads them."""

import os
from pathlib import Path

import pytest
import torch
import torchvision
from helpers import digits, make_cell, start

from fedbench.core.errors import InputError
from fedbench.models import BACKBONES, saved
from fedbench.models.base import standardize
from fedbench.plugins import registry
from fedbench.runner.run import run_cell
from fedbench.store import CellFolder
from fedbench.training.runtime import Runtime


def result_of(cell, name):
    run_cell(cell, CellFolder(Path(name)), digits, Runtime())
    return CellFolder(Path(name)).record().result


@pytest.mark.parametrize("method", ["f_simclr", "is_fedvae"])
def test_a_cells_weights_score_what_the_cell_scored(method):
    trained = result_of(make_cell(method), "trained")
    probed = result_of(make_cell("linear_probe", encoder="trained/weights.pt"), "probed")
    assert (probed["accuracy"], probed["local_accuracy"]) == (trained["accuracy"], trained["local_accuracy"])


def test_a_backbone_is_found_inside_a_training_checkpoint_and_counts_by_content():
    classifier = start(make_cell(seed=3)).predictors()[0]
    torch.save({"epoch": 3, "state_dict": classifier.state_dict()}, "a.pt")
    Path("b.pt").write_bytes(Path("a.pt").read_bytes())
    cell = make_cell("knn_probe", encoder="a.pt")
    torch.testing.assert_close(start(cell).predictors()[0].state_dict(), classifier.backbone.state_dict())
    assert cell.id == make_cell("knn_probe", encoder="b.pt").id
    assert str(Path.cwd()) not in str(cell.describe())

    torch.save(start(make_cell(seed=4)).predictors()[0].state_dict(), "a.pt")
    assert make_cell("knn_probe", encoder="a.pt").id != cell.id
    assert "has changed since" in result_of(cell, "stale")["error"]


def test_torchvisions_resnet18_loads():
    theirs, ours = torchvision.models.resnet18().eval(), BACKBONES["resnet18"]((3, 32, 32)).eval()
    torch.save(theirs.state_dict(), "resnet.pth")
    saved.read(Path("resnet.pth")).load_into(ours)
    theirs.fc, images = torch.nn.Identity(), torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(ours(images), theirs(standardize(images)), rtol=1e-4, atol=1e-4)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def flipped(content):
    return content[: len(content) // 2] + bytes([content[len(content) // 2] ^ 1]) + content[len(content) // 2 + 1 :]


def backbone(name="cnn", shape=(1, 8, 8)):
    return BACKBONES[name](shape).state_dict()


@pytest.mark.parametrize(
    ("content", "damage", "cause"),
    [
        (backbone, lambda content: content[:-200], "is damaged"),
        (backbone, flipped, "is damaged.*checksum"),
        (backbone, lambda content: b"", "is damaged"),
        (backbone, lambda content: b"some text", "is damaged"),
        (lambda: {"weights": Trap()}, bytes, "holds Python objects"),
        (lambda: torch.zeros(3), bytes, "holds no named tensors"),
        (lambda: backbone("resnet9"), bytes, "of another model: it lacks layers.0.weight"),
        (lambda: backbone("cnn_pooled"), bytes, "of another model: it also has layers.9.weight"),
        (lambda: backbone(shape=(3, 8, 8)), bytes, r"layers.0.weight is \(32, 3, 3, 3\), where \(32, 1, 3, 3\)"),
        (lambda: {name: tensor / 0 for name, tensor in backbone().items()}, bytes, "not finite"),
        (lambda: {"online": backbone(), "target": backbone()}, bytes, "several such models"),
        (lambda: {"models": [backbone()] * 2, "model_of_client": [0, 1]}, bytes, "each of 2 clients, not 3"),
    ],
)
def test_a_bad_file_is_refused_before_training(content, damage, cause):
    torch.save(content(), "bad.pt")
    Path("bad.pt").write_bytes(damage(Path("bad.pt").read_bytes()))
    with pytest.raises(InputError, match=cause):
        make_cell("linear_probe", encoder="bad.pt")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("encoder", "cause"), [("pixel", "does not exist. Give untrained, pixels"), (".", "directory")]
)
def test_a_missing_file_is_refused(encoder, cause):
    with pytest.raises(InputError, match=cause):
        make_cell("linear_probe", encoder=encoder)


@pytest.mark.parametrize("prefix", ["", "network.", "module.network.", "backbone.network.", "encoder.0."])
def test_torchvisions_resnet_loads_under_any_prefix(prefix):
    theirs, ours = torchvision.models.resnet18(), registry.backbone("resnet18", (3, 32, 32))
    state = {prefix + name: tensor for name, tensor in theirs.state_dict().items()}
    saved.SavedWeights("theirs", [state], None).load_into(ours)
    assert torch.equal(ours.network.conv1.weight, theirs.conv1.weight)
