"""An ordinary file gives the clean file's data, or a message that names the cause."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from torch.nn import functional as F

from fedbench import UNLABELED, InputError
from fedbench.data import summary
from fedbench.plugins import catalog

IMAGES = np.random.default_rng(0).integers(256, size=(12, 6, 8, 3), dtype=np.uint8)
LABELS = np.arange(12) % 3
GREY = IMAGES[..., 0]


def load(name):
    catalog.forget()
    return catalog.load(str(Path(name).absolute()), Path())


def said(name):
    catalog.forget()
    return summary.contents(name, catalog.describe(str(Path(name).absolute())))


def arrays(x=IMAGES, y=LABELS, names=("x_train", "y_train", "x_test", "y_test"), **more):
    np.savez("a.npz", **dict(zip(names, (x[:9], y[:9], x[9:], y[9:]), strict=True)) | more)
    return load("a.npz")


def folder(images=IMAGES, train="train/{y}/{i}.png", test="test/{y}/{i}.png", save=None):
    for index, (image, label) in enumerate(zip(images, LABELS, strict=True)):
        path = Path("p", (train if index < 9 else test).format(y=label, i=index, z=index // 3 % 2))
        path.parent.mkdir(parents=True, exist_ok=True)
        (save or (lambda image, path: Image.fromarray(image).save(path, "PNG")))(image, path)
    return load("p")


def png_of_48_bits(image, path):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in image)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", image.shape[1], image.shape[0], 16, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b""))


def turned(image, path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(image)).save(path, exif=exif)


def deep(images, bits):
    return np.rint(images / 255 * (2**bits - 1)).astype(np.uint16)


@pytest.mark.parametrize(
    "saved",
    [
        {"x": (IMAGES / 255 * 1.0000002).astype(np.float32)},
        {"x": IMAGES * 1.0000002 - 1e-5},
        {"x": deep(IMAGES, 12)},
        {"x": deep(IMAGES, 16)},
        {"x": deep(IMAGES, 12).astype(np.float32)},
        {"x": np.where(IMAGES == 255, 260, IMAGES.astype(np.int16))},
        {"x": np.concatenate([IMAGES, np.full_like(IMAGES[..., :1], 255)], -1)},
        {"y": np.eye(3)[LABELS]},
        {"y": np.char.encode(np.array(["a", "é", "猫"])[LABELS], "utf-8")},
        {"names": ("X_train", "Y_train", "X_test", "Y_test")},
        {"names": ("x_train", "y_train", "x_val", "y_val")},
        {
            "names": ("train_images", "train_labels", "test_images", "test_labels"),
            "val_images": GREY,
            "y": LABELS[:, None],
        },
    ],
)
def test_arrays_give_the_clean_files_data(saved):
    assert arrays(**saved).fingerprint == arrays().fingerprint


def test_the_overshoot_of_a_bicubic_resize_is_clipped():
    strokes = torch.zeros(12, 1, 8, 8)
    strokes[..., 2:6, 3:5] = 1
    resized = F.interpolate(strokes, size=28, mode="bicubic").numpy()
    assert resized.min() < -0.1 and resized.max() > 1.1
    assert arrays(resized).fingerprint == arrays(resized.clip(0, 1)).fingerprint


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"x": IMAGES / 16}, "run from 0 to 15.9375; save them unnormalized"),
        ({"x": IMAGES / 255 - 0.2}, "save them unnormalized"),
        ({"y": LABELS.astype(object)}, r"y_train holds Python objects.*astype"),
        ({"y": np.array([b"\xe9", b"a", b"b"])[LABELS]}, "y_train holds bytes that are not UTF-8"),
        ({"y": np.ones((12, 3))}, "not one-hot"),
        ({"y": np.array(["Cat", "cat ", "dog"])[LABELS]}, "'Cat' and 'cat ' differ only in case or spacing"),
        ({"y": np.where(np.arange(12) == 11, -1, LABELS)}, "y_test has images without a label"),
        ({"names": ("x", "y", "a", "b")}, "To make a split"),
        (
            {"client_train": np.zeros(9), "x_unlabeled": IMAGES},
            "client_unlabeled must name a client for each of the 12",
        ),
    ],
)
def test_arrays_that_cannot_be_read_name_the_cause(saved, message):
    with pytest.raises(InputError, match=message):
        arrays(**saved)


@pytest.mark.parametrize(
    ("images", "saved"),
    [
        (GREY, {"images": deep(GREY, 12)}),
        (GREY, {"images": deep(GREY, 16)}),
        (IMAGES, {"images": deep(IMAGES, 12), "save": png_of_48_bits}),
        (IMAGES, {"save": turned}),
        (GREY, {"images": GREY, "save": turned, "train": "train/{y}/{i}.tif", "test": "test/{y}/{i}.tif"}),
        (IMAGES, {"train": "train/{y}/{i}", "test": "test/{y}/{i}.png_large"}),
        (IMAGES, {"test": "Valid/{y}/{i}.png"}),
        (IMAGES, {"train": "train/{y}/images/{i}.png"}),
        (IMAGES, {"train": "train/{y}/images/{i}.png", "test": "val/{y}/images/{i}.png"}),
        (IMAGES, {"train": "train/all/{y}/{i}.png"}),
        (IMAGES, {"train": "archive/train/{y}/{i}.png", "test": "archive/test/{y}/{i}.png"}),
    ],
)
def test_a_folder_gives_the_clean_files_data(images, saved):
    assert folder(**saved).fingerprint == arrays(images).fingerprint


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"train": "train/{y}/{z}x/{i}.png", "test": "test/{y}/{z}{y}x/{i}.png"}, "is ambiguous"),
        ({"train": "train/{y}/{z}x/{i}.png"}, "either '0' or '0x' could be the class"),
        ({"train": "train/a{y}/{i}.png", "test": "test/A{y}/{i}.png"}, "'A0' and 'a0' differ only in case"),
        ({"train": "{y}/{i}.png", "test": "{y}/{i}.png"}, "To make a split"),
        ({"test": "train/{y}/{i}.png"}, "To make a split"),
        ({"test": "test/unlabeled/{i}.png"}, "has no labels to score"),
    ],
)
def test_an_ambiguous_folder_names_the_cause(saved, message):
    with pytest.raises(InputError, match=message):
        folder(**saved)


def test_every_way_to_give_unlabeled_images_gives_the_same_data():
    hidden = np.where((np.arange(12) // 3) == 1, UNLABELED, LABELS)
    expected = arrays(y=hidden)
    assert (expected.classes, (expected.train.labels == UNLABELED).sum()) == (3, 3)
    known = np.flatnonzero(hidden[:9] >= 0)
    folder()
    Path("p/train/Unlabelled/more").mkdir(parents=True)
    for index in (3, 4, 5):
        Path(f"p/train/{index % 3}/{index}.png").rename(f"p/train/Unlabelled/more/{index}.png")
    others = [
        load("p"),
        arrays(y=np.where(hidden < 0, "unlabeled", LABELS.astype(str))),
        arrays(y=hidden.astype(np.uint8)),
        arrays(y=np.where(hidden < 0, np.nan, LABELS)),
        arrays(y=np.where(hidden < 0, np.nan, LABELS).astype(str)),
        arrays(y=np.eye(3)[LABELS] * (hidden >= 0)[:, None]),
        arrays(x_train=IMAGES[known], y_train=LABELS[known], x_unlabeled=IMAGES[3:6]),
    ]
    assert {each.fingerprint for each in others} == {expected.fingerprint}


def test_what_was_found_and_what_was_left_out_is_said(fedbench):
    owners = np.array(["north", "south", "south"] * 3)
    more = {"client_train": owners, "x_unlabeled": IMAGES[9:11], "client_unlabeled": ["east"] * 2, "ages": LABELS}
    arrays(y=np.where(np.arange(12) == 11, 0, LABELS), **more)
    assert said("a.npz") == (
        "a.npz: 11 training (2 of them without a label) and 3 test images of 3x6x8, 3 classes, 3 clients. "
        "Classes: 0, 1, 2. Clients: east, north, south. These arrays are not used: ages. "
        "These classes have no test image: 2. 2 of its 3 test images are also training images."
    )
    Path("s.yaml").write_text("rows: {A: {method: fixmatch, dataset: a.npz, rounds: 1}}")
    for command in ("check", "run"):
        outcome = fedbench(command, "s.yaml")
        assert (outcome.status, said("a.npz") in outcome.out) == (0, True)
    assert "2 of its 3 test images are also training" in Path("runs/s/paper/leaderboard.md").read_text("utf-8")

    folder()
    Path("p/train/0/notes.txt").write_text("no image")
    Path("p/val").mkdir()
    assert "are not used: val." in said("p") and "not used: 1, such as notes.txt." in said("p")
