import gzip
import hashlib
import struct
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import torchvision
from helpers import NO_DATA_DIR, make_cell

from fedbench import read_npz
from fedbench.core.errors import InputError
from fedbench.plugins import catalog, registry


@pytest.fixture(scope="module")
def digits():
    return catalog.load("digits", NO_DATA_DIR)


def save(path, dataset, **changes):
    """As a user would: (N, H, W), and in an order of their own."""
    rng = np.random.default_rng(0)
    train, test = (split[rng.permutation(len(split))] for split in (dataset.train, dataset.test))
    arrays = {
        "x_train": train.images[:, 0],
        "y_train": train.labels,
        "x_test": test.images[:, 0],
        "y_test": test.labels,
    }
    arrays = {key: changes.get(key[0], changes.get(key, np.asarray))(array) for key, array in arrays.items()}
    np.savez(path, **{key: array for key, array in arrays.items() if array is not None})
    return Path(path)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"x": lambda x: x[..., None]},
        {"x": lambda x: x[:, None].astype(np.int64)},
        {"x": lambda x: x / 255},
        {"x": lambda x: x.astype(np.float32)},
        {"y": lambda y: y[:, None].astype(np.uint8) + 1},
        {"y": lambda y: y.astype(str)},
    ],
)
def test_order_layout_and_types_do_not_change_a_dataset(digits, changes):
    assert read_npz(save("mine.npz", digits, **changes)).canonical().fingerprint == digits.fingerprint


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_test": lambda y: None}, "it lacks y_test"),
        ({"y_train": lambda y: y[1:]}, "one label for each of 1437 images"),
        ({"y_train": lambda y: y - 2}, "whole numbers from 0"),
        ({"y_test": lambda y: y + 1}, "y_test has the label 10"),
        ({"y_train": lambda y: y.astype(object)}, "y_train holds Python objects"),
        ({"x": lambda x: x.reshape(len(x), -1)}, "x_train has shape (1437, 64)"),
        ({"x": lambda x: (x - 100.0) / 50}, "save them unnormalized"),
        ({"x": lambda x: x * np.nan}, "x_train run from nan"),
        ({"x_test": lambda x: x / 255}, "scale both alike"),
    ],
)
def test_a_bad_npz_gets_its_cause(digits, changes, message):
    with pytest.raises(InputError) as error:
        read_npz(save("mine.npz", digits, **changes))
    assert message in str(error.value)


def test_a_cell_follows_the_contents_of_its_file(digits):
    first, moved = (make_cell(dataset=str(save(name, digits))) for name in ("a.npz", "b.npz"))
    changed = make_cell(dataset=str(save("a.npz", digits, x=lambda x: 255 - x)))
    assert first.id == moved.id != changed.id
    assert first.describe()["names"] == {"dataset": "a.npz"}


def test_import_is_verified_and_safe_to_repeat(digits, fedbench):
    save("good.npz", digits)
    save("wrong.npz", digits, y_train=lambda y: np.roll(y, 1))
    assert [fedbench("data", "import", "digits", "good.npz").status for _ in range(2)] == [0, 0]
    refused = fedbench("data", "import", "digits", "wrong.npz")
    assert (refused.status, "wrong.npz is not digits" in refused.err) == (2, True)
    assert read_npz(Path("data/imported/digits.npz")).fingerprint == digits.fingerprint


@pytest.fixture
def mirror(digits, tmp_path, monkeypatch):
    """Serves the digits in MNIST's format on loopback, and points torchvision and the fingerprint at them."""
    folder, resources = tmp_path / "mirror", []
    folder.mkdir()
    for prefix, split in (("train", digits.train), ("t10k", digits.test)):
        images = struct.pack(">4i", 2051, len(split), 8, 8) + split.images.tobytes()
        labels = struct.pack(">2i", 2049, len(split)) + split.labels.astype(np.uint8).tobytes()
        for name, content in ((f"{prefix}-images-idx3-ubyte.gz", images), (f"{prefix}-labels-idx1-ubyte.gz", labels)):
            (folder / name).write_bytes(gzip.compress(content))
            resources.append((name, hashlib.md5((folder / name).read_bytes()).hexdigest()))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    source = type(registry.named_sources()["mnist"])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(torchvision.datasets.MNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
    monkeypatch.setattr(torchvision.datasets.MNIST, "resources", resources)
    monkeypatch.setattr(source, "description", replace(source.description, fingerprint=digits.fingerprint))
    yield server
    server.shutdown()
    server.server_close()


def test_first_use_downloads(mirror, digits, tmp_path):
    assert catalog.needs_download("mnist", tmp_path)
    assert catalog.load("mnist", tmp_path).fingerprint == digits.fingerprint
    assert not catalog.needs_download("mnist", tmp_path)


@pytest.mark.parametrize("position", [0, 100])
def test_a_damaged_copy_is_refused(mirror, tmp_path, position):
    registry.named_sources()["mnist"].read(tmp_path, download=True)
    path = tmp_path / "MNIST/raw/train-images-idx3-ubyte"
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="Delete it"):
        catalog.load("mnist", tmp_path)


def test_no_network_stops_before_training_and_says_how_to_import(mirror, fedbench):
    mirror.shutdown()
    mirror.server_close()
    outcome = fedbench("run", "quickstart", "--set", "dataset=mnist")
    assert outcome.status == 2
    assert "fedbench data import mnist FILE.npz" in outcome.err
    assert not Path("runs/cells").exists()
