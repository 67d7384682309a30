from pathlib import Path

import numpy as np
import pytest
from helpers import NO_DATA_DIR, plan_of
from PIL import Image

import fedbench as api
from fedbench import InputError
from fedbench.data import scenario
from fedbench.plugins import catalog


def put(path, colour=(200, 0, 0), size=(12, 8), mode="RGB", **options):
    path = Path("data", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path, **options)


def two_classes():
    for path in ("train/a/1.png", "train/b/1.png", "test/a/1.png"):
        put(path)


def load(image_size=None):
    catalog.forget()
    return catalog.load(str(Path("data").absolute()), NO_DATA_DIR, image_size)


def cell_of(values):
    return plan_of(Path("s.yaml"), f"rows: {{A: {{method: fedavg, dataset: data, {values}}}}}").slots[0].cell


def test_a_folder_as_people_keep_it():
    put("Train/猫/1.JPG", size=(120, 80))
    put("Train/猫/2.bmp", 90, mode="L")
    put("Train/猫/3.webp", lossless=True)
    put("Train/caf\u00e9/clear.png", (0, 0, 0, 0), mode="RGBA")
    put("Train/caf\u00e9/deep.tif", 32896, mode="I;16")
    put("test/cafe\u0301/1.gif")
    put("val/猫/1.png")
    put("cover.png")
    for stray in (".DS_Store", "Train/猫/._1.JPG", "Train/猫/Thumbs.db", "Train/labels.csv", "Train/.cache/x.png"):
        Path("data", stray).parent.mkdir(exist_ok=True)
        Path("data", stray).write_text("stray")
    dataset = load()
    assert (dataset.class_names, dataset.shape, dataset.owners) == (("caf\u00e9", "猫"), (3, 8, 12), None)
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == ([0, 0, 1, 1, 1], [0])
    expected = [[128] * 3, [255] * 3, [90] * 3, [200, 0, 0], [200, 0, 0]]
    assert np.abs(dataset.train.images[:, :, 4, 4].astype(int) - expected).max() <= 2


def test_grey_stays_grey_photos_stand_upright_and_large_ones_shrink():
    exif = Image.Exif()
    exif[274] = 6
    for path in ("train/a/1.jpg", "train/b/1.jpg", "test/a/1.jpg"):
        put(path, 7, (900, 450), "L", exif=exif)
    assert (load().shape, load(image_size=20).shape) == ((1, 224, 112), (1, 20, 10))


@pytest.mark.parametrize("layout", ["train/{client}/{label}", "{client}/train/{label}"])
def test_a_folder_for_each_client_gives_a_natural_partition(layout):
    for client, label, count in (("north", "a", 5), ("north", "b", 2), ("south", "b", 9)):
        for number in range(count):
            put(f"{layout.format(client=client, label=label)}/{number}.png", (number, 100 * (client == "south"), 0))
    put("test/b/1.png")
    cell = cell_of("rounds: 1")
    shards = scenario.build(cell.settings, 0, load()).shards
    assert [(np.bincount(each.labels).tolist(), set(each.data.images[:, 1, 0, 0])) for each in shards] == [
        ([5, 2], {0}),
        ([0, 9], {100}),
    ]
    assert api.run("s.yaml", quiet=True).status.tolist() == ["done"]
    assert cell_of("partition: balanced, clients: 4, alpha: 1").settings.clients == 4
    for values in ("clients: 3", "alpha: 0.1"):
        with pytest.raises(InputError, match="natural clients; to partition it anew"):
            cell_of(values)


def test_another_dataset_within_the_folder_is_left_out_and_a_client_without_train_is_refused():
    two_classes()
    put("backup/test/a/9.png")
    assert len(load().test) == 1
    Path("data/north").mkdir()
    Path("data/train").rename("data/north/train")
    put("south/a/1.png")
    with pytest.raises(InputError, match="south has no `train`"):
        load()


def test_a_changed_image_makes_a_new_cell():
    two_classes()
    before = cell_of("clients: 1").id
    put("train/a/1.png", (1, 2, 3))
    assert cell_of("clients: 1").id != before


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("data/train/a/2.jpg").write_text("<html>"), r"2\.jpg cannot be read as an image"),
        (lambda: Path("data/train/a/2.heic").touch(), "this format is not read"),
        (lambda: Path("data/test").rename("data/other"), "no images under `test`"),
        (lambda: put("test/c/1.png"), "c is a class that has no training image"),
        (lambda: put("train/1.png"), "does not lie directly in a class's folder"),
        (lambda: put("train/a/more/1.png"), "one folder deeper"),
        (lambda: put("train/a/2.tif", 0.5, mode="F"), "floating-point"),
        (lambda: Path("data/train/a/2.pgm").write_text("P5 9000 9000 255 "), "past the limit of 80,000,000"),
    ],
)
def test_a_bad_folder_is_refused_with_the_cause(spoil, message):
    two_classes()
    spoil()
    with pytest.raises(InputError, match=message):
        load()


def test_too_many_decoded_bytes_are_refused_before_any_is_decoded():
    two_classes()
    for number in range(400):
        Path(f"data/train/a/{number}.ppm").write_text("P6 4096 4096 255 ")
    with pytest.raises(InputError, match=r"limit of 16 GiB\. Give a smaller `image_size`"):
        load(image_size=4096)
