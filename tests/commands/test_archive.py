"""The layout of the published records. The records are made up, so nothing is trained."""

import json
import shutil
from pathlib import Path

import pytest

from fedbench.commands import json_lines
from fedbench.commands.archive import Archive
from fedbench.config.plan import Planner, Selection
from fedbench.config.suite import load
from fedbench.plugins import registry
from fedbench.store import Store, write_json

SUITE = """
base: {dataset: digits, train_size: 120, clients: 3, rounds: 1}
rows: {A: {method: fedprox, mu: %s}, Floor: {method: fedavg, role: floor}}
seeds: [0, 1]
"""
RECORDS = Path("leaderboards/records")


@pytest.fixture(autouse=True)
def runs(isolated, monkeypatch):
    """The suites `s` and `t` share their floor. Each has its output folder, and `runs` has both."""
    monkeypatch.setattr(registry, "suites", lambda: {name: Path(f"{name}.yaml").absolute() for name in "st"})
    for name, mu in (("s", 0.1), ("t", 0.2)):
        Path(f"{name}.yaml").write_text(SUITE % mu)
        for slot in Planner(load(f"{name}.yaml"), Selection()).plan().slots:
            folder, cost = Store(Path("runs")).folder(slot.cell.id), {"bytes_up": 1, "bytes_down": 1, "seconds": 0.1}
            folder.start(slot.cell.describe())
            folder.write_metrics([{"loss": float("nan")}], [{"round": 1, "α": 0.1 + 0.2} | cost])
            folder.write_embedding({"of": "mu", "points": [[0.5, -1.0]], "labels": [3]})
            write_json(folder.path / "result.json", {"status": "done", "accuracy": 50.0, "ended": "2026"} | cost)
            shutil.copytree(folder.path, Path(name, "cells", slot.cell.id))


def files(folder):
    paths = [path for path in Path(folder).rglob("[!.]*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_each_cell_is_stored_once_whatever_the_order_and_merges_back_byte_for_byte(fedbench):
    fedbench("publish", "t")
    assert "records: 2. Already there: 2." in fedbench("publish", "s").out
    fedbench("publish", "runs", "--to", "at once")
    assert files(RECORDS) == files("at once/records")
    lines = {name: len(content.splitlines()) for name, content in files(RECORDS).items()}
    assert lines == {"cells/s.jsonl": 4, "cells/t.jsonl": 2, "embeddings/s.jsonl": 4, "embeddings/t.jsonl": 2}
    assert "added to back: 6." in fedbench("merge", RECORDS, "--out", "back").out
    assert files("back") == files("runs")
    fedbench("publish", RECORDS, "--to", "copy")
    assert files("copy/records") == files(RECORDS)


def test_publishing_to_cell_folders_packs_them_and_loses_nothing(fedbench):
    study = {"space": {}, "prune": False, "trials": [{"values": {}, "cell": "0-0"}]}
    write_json(Store(Path("runs")).study("0"), study)
    shutil.copytree("runs", RECORDS)
    Path("t.yaml").write_text(SUITE % 0.3)  # Two records now belong to no suite.
    assert fedbench("leaderboard", "--published").status == 0
    assert files(RECORDS) == files("runs")

    weights = Store(RECORDS).folder(min(path.name for path in Path("s/cells").iterdir())).weights
    weights.write_bytes(b"mine")
    assert "records: 0. Already there: 4." in fedbench("publish", "s").out
    assert {path.name for path in (RECORDS / "cells").iterdir()} == {"s.jsonl", "unused.jsonl", weights.parent.name}
    assert [path.name for path in (RECORDS / "studies").iterdir()] == ["unused.jsonl"]
    assert weights.read_bytes() == b"mine"
    fedbench("merge", RECORDS, "--out", "back")
    assert files("back") == files("runs")


def test_a_line_that_moves_survives_an_interruption(fedbench, monkeypatch):
    fedbench("publish", "runs")
    records, write_text, written = Archive(RECORDS), json_lines.write_text, []

    def write_once(path, text):
        if written:
            raise KeyboardInterrupt
        written.append(write_text(path, text))

    monkeypatch.setattr(json_lines, "write_text", write_once)
    with pytest.raises(KeyboardInterrupt):
        records.cells.save({each: {"s": "t", "t": "s"}[home] for each, home in records.cells.homes().items()})
    assert Archive(RECORDS).cells.lines.keys() == records.cells.lines.keys()


def test_a_damaged_line_is_named_and_nothing_is_written(fedbench):
    fedbench("publish", "s")
    path = RECORDS / "cells/s.jsonl"
    first, second, *_ = path.read_bytes().splitlines()
    line = json.loads(second)
    escaping = second.replace(line["id"].encode(), b"../x")
    edited = [json.dumps(line | part).encode() for part in ({"id": "0-0"}, {"result": {}}, {"settings": 1})]
    for damaged in (second[:-9], b"<<<<<<< HEAD", b"\xff", b"[]", escaping, *edited):
        path.write_bytes(first + b"\r\n\r\n" + damaged)
        assert f"{path}:3: this line is damaged" in fedbench("merge", RECORDS, "--out", "back").err
    before = files("leaderboards")
    assert f"{path}:3" in fedbench("publish", "t").err
    assert f"{path}:3" in fedbench("leaderboard", "--published").err
    assert files("leaderboards") == before and not Path("back").exists()

    path.write_bytes(b"\n".join([first, first, first.replace(b"50.0", b"51.0")]))
    assert f"{path}:3: {path}:1 has another record" in fedbench("merge", RECORDS).err
    path.write_bytes(first.replace(b'"format":1', b'"format":99'))
    assert f"{path}:1 has format 99" in fedbench("merge", RECORDS).err
