"""`status` and `clean`."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from helpers import digits, make_cell

import fedbench as api
from fedbench.commands.older_code import StoredCells
from fedbench.execution.manifest import Entry, Manifest, Progress, Publisher
from fedbench.plugins import dataset_cache
from fedbench.store import Store

STORE = Store(Path("runs"))
MINE = "from fedbench.methods.supervised.fedavg import FedAvg\nclass Mine(FedAvg):\n    edit = %d\n"
BASE = {"dataset": "digits", "train_size": 40, "test_size": 20, "clients": 2, "rounds": 1}
RELEASE = version("fedbench-ssl")
LONG_AGO = "2020-01-01T00:00:00+00:00"


def stored(seed=0, status="done", code=None, release=RELEASE, ended=None):
    """Stores a record without training. With a `code`, it is from other code."""
    cell = make_cell(seed=seed, rounds=10).describe()
    cell |= {"code": code, "id": f"{cell['key']}-{code}"} if code else {}
    folder = STORE.folder(cell["id"])
    folder.start(cell)
    folder.write_metrics([], [{"round": number, "seconds": 100 + 60 * number} for number in (1, 2, 3)])
    if status == "paused":
        folder.checkpoint.write_bytes(b"state")
    else:
        result = {"format": 1, "status": status, "ended": ended or "2021-01-01T00:00:00+00:00"}
        (folder.path / "result.json").write_text(json.dumps(result | {"environment": {"fedbench": release}}))
    return cell["id"]


@contextmanager
def command(cells, running=(), row="A", release=RELEASE):
    STORE.ensure_writable()
    entries = [Entry(row, "Result", seed, cell, 10) for seed, cell in enumerate(cells)]
    manifest = Manifest("s", "paper", "run", release, entries=entries, seconds=dict.fromkeys(cells, 1000))
    with Publisher(STORE, manifest, lambda: Progress(dict.fromkeys(running, 0.3), seconds_left=7200)):
        yield


def listed(**keywords):
    return {each.path.name: each.kind for each in api.clean(quiet=True, **keywords).itertuples()}


@pytest.fixture
def unedited(monkeypatch):
    monkeypatch.setattr(StoredCells, "_is_unedited", True)


def test_status_gives_every_state_and_takes_no_lock_of_a_cell(fedbench):
    states = ["done", "diverged", "failed", "paused", "paused"]
    cells = [*(stored(seed, state) for seed, state in enumerate(states)), "not-begun"]
    merged = stored(seed=9)
    with command(cells, running=[cells[4]], row="[b]old\x1b[0m"):
        found, shown = api.status("s.yaml", quiet=True), fedbench("status").out
    assert found.state.tolist() == ["done", "diverged", "failed", "paused", "running", "waiting"]
    assert found["round"].tolist() == [10, 3, 3, 3, 3, 0] and found.seconds_left.tolist()[3:] == [420, 420, 1000]
    assert all(part in shown for part in ("run (running)", "about 2 hours", "[b]old [0m", merged, "checkpoints 10 B"))
    assert not list(Path("runs/cells").glob("*/.lock")) and not STORE.folder("not-begun").path.exists()
    assert "running" not in api.status(quiet=True).state.tolist()

    (STORE.folder(cells[0]).path / "result.json").write_text("{")
    assert api.status(quiet=True).state[0] == "damaged"
    assert "Did you mean 's'" in fedbench("status", "ss").err
    assert "holds no cells" in fedbench("status", "--out", "elsewhere").err


def test_a_killed_command_is_not_running_and_status_imports_nothing_heavy():
    cell = stored(status="paused")
    holder = f"""
import pathlib
from fedbench.execution.manifest import *
manifest = Manifest("s", "paper", "run", "0.3.0", entries=[Entry("A", "Result", 0, "{cell}", 10)])
with Publisher(Store(pathlib.Path("runs")), manifest, lambda: Progress({{"{cell}": 0.3}})):
    input("ready\\n")
"""
    with subprocess.Popen([sys.executable, "-c", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert api.status(quiet=True).state.tolist() == ["running"]
        process.kill()
    words = [sys.executable, "-X", "importtime", "-m", "fedbench", "status"]
    shown = subprocess.run(words, capture_output=True, text=True, check=True)
    assert " paused " in shown.stdout and "(ended)" in shown.stdout
    assert not {"torch", "numpy", "pandas"} & set(shown.stderr.split())


def test_among_many_cells_status_shows_those_that_need_attention(fedbench):
    with command([*(f"waiting-{number}" for number in range(5000)), failed := stored(status="failed")]):
        shown = fedbench("status").out
        assert len(shown.splitlines()) < 12 and failed in shown and "Not shown: 5,000." in shown
        assert fedbench("status", "--all").out.count("runs/cells/") == 5001


def test_a_later_command_replaces_only_the_entries_that_it_selects():
    first, other, changed = stored(0), stored(1), stored(2)
    for cells, row in (([first], "A"), ([other, "not-begun"], "B"), ([changed], "A")):
        with command(cells, row=row):
            pass
    assert api.status("s", quiet=True)[["row", "cell"]].values.tolist() == [["A", changed], ["B", other]]
    assert len(list(Path("runs/.commands").iterdir())) == 2


def test_clean_deletes_only_with_yes_and_only_what_is_surely_failed_or_older(fedbench, unedited):
    unwanted = {
        stored(0, "failed"): "failed",
        stored(1, code="00000000", release="0.2.0"): "older code",
        stored(2, code="00000000", ended=LONG_AGO): "older code",  # The present code has since run it.
    }
    for seed, keywords in enumerate([{}, {"release": "0.2.0"}, {"status": "diverged"}, {"status": "paused"}], 2):
        stored(seed, **keywords)
    stored(2, code="11111111", release="0.10.0", ended=LONG_AGO)
    stored(2, code="22222222", ended="2022-01-01T00:00:00+00:00")  # perhaps from a later commit
    stored(6, code="00000000")
    with command([stored(7, "failed")], release="9.0.0"):
        pass
    (STORE.folder(stored(8, "failed")).path / "my notes.txt").touch()
    (STORE.folder(stored(9, "failed")).path / "result.json").write_text('{"format": 2, "status": "failed"}')
    Path("runs/cells/mine").mkdir()
    before = set(STORE.cell_ids())

    assert listed() == unwanted and "Nothing was deleted" in fedbench("clean").out
    assert set(STORE.cell_ids()) == before
    assert "Deleted: " in fedbench("clean", "--yes").out
    assert set(STORE.cell_ids()) == before - unwanted.keys()


def test_clean_keeps_what_a_command_holds_and_what_an_edit_of_the_built_in_code_makes_look_older(monkeypatch):
    monkeypatch.setattr(StoredCells, "_is_unedited", False)
    stored(code="00000000", release="0.2.0")
    to_retry, locked = stored(1, "failed"), stored(2, "failed")
    with command([to_retry]), STORE.folder(locked).lock():
        assert listed(yes=True) == {}
    assert listed().keys() == {to_retry, locked}


def test_clean_follows_a_users_files_and_the_rows_that_start_from_them(unedited):
    Path("mine.py").write_text(MINE % 0)
    rows = {"Mine": {"method": "mine.py"}, "Next": {"method": "fedavg", "init": {"row": "Mine"}}}
    source, follower = api.run({"base": BASE, "rows": rows}, debug=True, quiet=True).cell
    assert listed() == {}
    Path("mine.py").write_text(MINE % 1)
    assert listed() == {source: "older code", follower: "older code"}

    shutil.copytree("runs/cells", "merged/cells")
    assert listed(out="merged") == {}
    with command([follower]):
        assert listed() == {}
    Path("mine.py").rename("moved.py")
    assert listed() == {}


def test_clean_finds_stale_caches_and_refuses_published_records(fedbench, monkeypatch):
    monkeypatch.setattr(dataset_cache, "SLOW_SECONDS", 0)
    monkeypatch.setattr(dataset_cache, "_CLOCK_SLACK_NS", 0)
    for name in ("kept", "gone", "changed"):
        Path(name).touch()
        os.utime(name, (0, 0))
        dataset_cache.cached(Path(name), None, [], lambda: digits(None))
    Path("gone").unlink()
    for entry in Path("data/cache").iterdir():
        os.utime(entry, (100, 100))
    Path("changed").touch()
    np.savez("data/cache/mine.npz", about='{"source": "gone"}')
    Path("runs/.shared-left").mkdir(parents=True)
    Path("runs/.shared-left/.lock").touch()
    assert list(listed(yes=True).values()) == ["stale cache"] * 3
    assert len(list(Path("data/cache").iterdir())) == 2 and listed() == {}

    published = Path(__file__).parents[2] / "leaderboards"
    assert all("published" in fedbench("clean", "--out", each).err for each in (published, published / "records"))
