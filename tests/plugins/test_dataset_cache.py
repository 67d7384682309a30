import os
from pathlib import Path

import numpy as np
import pytest
from fedbench.datasets import image_files
from PIL import Image

from fedbench.plugins import catalog, dataset_cache


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full((8, 8, 3), value, np.uint8)).save(path)


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads a small folder as a new command would, and returns its description and whether files were decoded."""
    for number, place in enumerate(
        ["train/A/cat", "train/A/dog", "train/B/cat", "train/B/dog", "test/cat", "test/dog"]
    ):
        save(tmp_path / "pets" / place / "1.bmp", 10 * number)
    (tmp_path / "pets/train/A/cat/notes.txt").write_text("a stray")
    monkeypatch.setattr(dataset_cache, "SLOW_SECONDS", 0)
    monkeypatch.setattr(dataset_cache, "_CLOCK_SLACK_NS", 0)
    decode, calls = image_files.decode, []
    monkeypatch.setattr(image_files, "decode", lambda *given: calls.append(given) or decode(*given))

    def call(image_size=None):
        catalog.forget()
        calls.clear()
        return catalog.describe(str(tmp_path / "pets"), image_size), bool(calls)

    return call


def test_a_slow_folder_is_decoded_once_and_keeps_its_names_and_notes(read):
    first, second = read(), read()
    assert (first[1], second) == (True, (first[0], False))
    assert (first[0].client_names, first[0].class_names, len(first[0].notes)) == (("A", "B"), ("cat", "dog"), 1)
    assert read(4)[0].shape == (3, 4, 4)


def keep_size_and_time(path):
    before = path.stat()
    save(path, 99)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        keep_size_and_time,
        Path.unlink,
        lambda path: save(path.with_name("2.bmp"), 99),
        lambda path: path.rename(path.parents[1] / "cat/2.bmp"),
    ],
)
def test_any_change_to_a_file_is_seen_and_replaces_the_entry(read, change, tmp_path):
    before, _ = read()
    change(tmp_path / "pets/train/A/dog/1.bmp")
    assert read()[0].fingerprint != before.fingerprint
    assert len(list(dataset_cache.folder().iterdir())) == 1


@pytest.mark.parametrize(
    "damage", [lambda data: data[:500], lambda data: b"", lambda data: data.replace(b"\n" * 9, b"x" * 9)]
)
def test_a_damaged_entry_is_rebuilt(read, damage):
    before, _ = read()
    (entry,) = dataset_cache.folder().iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [read(), read()] == [(before, True), (before, False)]


def test_a_quick_dataset_leaves_no_copy_and_an_unwritable_cache_costs_only_time(read, monkeypatch, tmp_path):
    monkeypatch.setattr(dataset_cache, "SLOW_SECONDS", 60)
    before, _ = read()
    assert not dataset_cache.folder().exists()
    monkeypatch.setattr(dataset_cache, "SLOW_SECONDS", 0)
    (tmp_path / "data").write_text("a file where the folder should be")
    assert read() == (before, True)


def test_the_cache_follows_data_dir(read, fedbench, tmp_path):
    assert fedbench("data", "partition", "pets", "--data-dir", "elsewhere").status == 0
    assert len(list((tmp_path / "elsewhere/cache").iterdir())) == 1
    assert not (tmp_path / "data").exists()
