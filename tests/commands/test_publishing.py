import shutil
from pathlib import Path

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from fedbench.plugins import registry

PUBLISHED = Path(__file__).parents[2] / "leaderboards"
SUITE = """
base: {dataset: digits, train_size: 120, test_size: 50, clients: 3, rounds: 1}
rows: {A: {method: fedprox}, Floor: {method: fedavg, role: floor}}
columns: {X: {alpha: 1}, Y: {alpha: 2}}
seeds: [0, 1]
tune: {A: {mu: [0.01, 1]}}
figures: {Cost: {kind: cost}}
"""


def pages(folder):
    """A figure counts by the digest of its points, which FedBench writes into it."""
    files = [path for path in folder.rglob("[!.]*.*") if "records" not in path.relative_to(folder).parts]

    def content(path):
        if path.suffix != ".png":
            return path.read_text(encoding="utf-8")
        with Image.open(path) as image:
            return image.text["Comment"]

    return {path.relative_to(folder).as_posix(): content(path) for path in files}


@pytest.fixture
def no_pixels(monkeypatch):
    """Saves each figure's digest without its picture, which takes most of the time and is not compared."""

    def save(figure, file, metadata, **_):
        text = PngInfo()
        text.add_text("Comment", metadata.get("Comment", ""))
        Image.new("1", (1, 1)).save(file, "png", pnginfo=text)

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", save)


def test_the_committed_pages_are_what_the_committed_records_give(fedbench, no_pixels):
    shutil.copytree(PUBLISHED / "records", "leaderboards/records")
    assert fedbench("leaderboard", "--published").status == 0
    assert pages(Path("leaderboards")) == pages(PUBLISHED), "Run `fedbench leaderboard --published`."
    assert not list(PUBLISHED.rglob("*.pt"))
    assert {path.suffix for path in PUBLISHED.glob("records/cells/[!.]*")} == {".jsonl"}


@pytest.fixture
def built_in(monkeypatch, no_pixels):
    Path("s.yaml").write_text(SUITE)
    monkeypatch.setattr(registry, "suites", lambda: {"s": Path("s.yaml").absolute()})


def test_records_of_two_machines_are_published_and_reused_only_when_asked(fedbench, built_in):
    one_column = ("s", "--columns", "X", "--jobs", 1)
    fedbench("run", *one_column, "--set", "seeds=[0]", "--out", "here")
    fedbench("run", *one_column, "--set", "seeds=[0]", "--set", "lr=0.5", "--out", "here")  # a private experiment
    assert "records: 2. Already there: 0." in fedbench("publish", "here").out
    first = pages(Path("leaderboards"))
    assert "(s/paper/leaderboard.md) | paper | 2 of 2 | 1 of 2 | 1 of 2 | 2 of 2 |" in first["README.md"]
    assert "fedbench run s --set 'seeds=[0]' --columns X" in first["s/paper/leaderboard.md"]
    assert "4 to run" in fedbench("run", *one_column, "--dry-run").out

    assert "added to runs: 2." in fedbench("merge", "leaderboards/records").out
    assert "2 cells stored, 2 to run" in fedbench("run", *one_column).out
    fedbench("tune", *one_column, "--trials", 2)
    fedbench("run", *one_column, "--tuned")
    assert fedbench("publish", "runs", "here").status == 0
    second = pages(Path("leaderboards"))
    assert "| paper | 2 of 2 | 1 of 2 | 2 of 2 | 4 of 4 |" in second["README.md"]
    assert "| paper, tuned | 2 of 2 | 1 of 2 | 2 of 2 | 4 of 4 |" in second["README.md"]
    both = "fedbench tune s --columns X --trials 2 && fedbench run s --columns X --tuned"
    assert both in second["s/paper-tuned/leaderboard.md"]
    assert "![](tuning-1.png)" in second["s/paper-tuned/leaderboard.md"]
    assert second["s/paper/figure-1.png"] != first["s/paper/figure-1.png"]
    assert not list(Path("leaderboards").rglob("*.pt"))

    plot = Path("leaderboards/s/paper-tuned/tuning-1.png")
    drawn = plot.stat().st_mtime_ns
    assert fedbench("leaderboard", "--published").status == 0
    assert plot.stat().st_mtime_ns == drawn

    shutil.rmtree("leaderboards/s")
    assert fedbench("leaderboard", "--published").status == 0
    assert pages(Path("leaderboards")) == second
    fedbench("merge", "leaderboards/records", "--out", "fresh")
    (study,) = Path("runs/studies").iterdir()
    assert Path("fresh/studies", study.name).read_bytes() == study.read_bytes()
    assert "0 to run" in fedbench("run", *one_column, "--tuned", "--out", "fresh", "--dry-run").out


def test_a_row_that_only_tuning_sets_apart_is_not_published_untuned(fedbench, built_in):
    Path("s.yaml").write_text(SUITE.replace("rows: {", "rows: {Default: {method: fedprox}, "))
    one_cell = ("s", "--columns", "X", "--rows", "A", "--jobs", 1)
    fedbench("tune", *one_cell, "--trials", 2)
    fedbench("run", *one_cell, "--tuned")
    fedbench("run", *one_cell)
    assert fedbench("publish", "runs").status == 0
    assert [path.name for path in Path("leaderboards/s").iterdir()] == ["paper-tuned"]


def test_a_superseded_page_is_deleted_but_no_file_of_the_users(fedbench, built_in):
    one_cell = ("s", "--columns", "X", "--rows", "A", "--set", "seeds=[0]", "--jobs", 1)
    fedbench("tune", "s", "--columns", "X", "--trials", 2, "--jobs", 1)
    fedbench("run", *one_cell, "--tuned")
    fedbench("publish", "runs")
    old = Path("leaderboards/s/paper-tuned")
    assert {"figure-1.png", "tuning-1.png"} < pages(old).keys()
    shutil.copytree(old, "leaderboards/s/mine")
    (old / "notes.txt").write_text("mine")
    Path("s.yaml").write_text(SUITE.replace("rounds: 1", "rounds: 2") + "scales: {quick: {rounds: 1}}")
    assert fedbench("publish", "runs").status == 0
    assert [path.name for path in old.iterdir()] == ["notes.txt"]
    assert pages(Path("leaderboards/s/mine")).keys() == pages(Path("leaderboards/s/quick-tuned")).keys()


def test_a_page_leaves_out_and_names_the_rows_that_are_not_run_or_not_tuned(fedbench, built_in):
    Path("s.yaml").write_text(SUITE.replace("rows: {", "rows: {Default: {method: fedprox}, Alone: {method: local}, "))
    ran = fedbench("run", "s", "--columns", "X", "--set", "seeds=[0]", "--rows", "Default", "--rows", "A", "--jobs", 1)
    assert "(n=1, not tuned)" in ran.out
    fedbench("publish", "runs")
    page = pages(Path("leaderboards"))["s/paper/leaderboard.md"]
    assert "| Default |" in page and "| A |" not in page
    assert "left out here: Alone; A; Floor." in page


def test_a_study_whose_row_has_not_run_yet_withdraws_no_page(fedbench, built_in):
    Path("s.yaml").write_text(SUITE.replace("rows: {", "rows: {Alone: {method: local}, "))
    fedbench("run", "s", "--columns", "X", "--set", "seeds=[0]", "--rows", "Alone", "--jobs", 1)
    fedbench("tune", "s", "--columns", "X", "--trials", 2, "--jobs", 1)
    assert fedbench("publish", "runs").status == 0
    assert "| Alone |" in pages(Path("leaderboards"))["s/paper/leaderboard.md"]


def test_a_sweep_of_the_tuned_key_is_published_once(fedbench, built_in):
    Path("s.yaml").write_text(SUITE.replace("alpha: 1}", "mu: 0.1}").replace("alpha: 2}", "mu: 0.2}"))
    fedbench("tune", "s", "--trials", 2, "--jobs", 1)
    fedbench("run", "s", "--set", "seeds=[0]", "--jobs", 1)
    assert fedbench("publish", "runs").status == 0
    assert list(Path("leaderboards/records").rglob("tuned.yaml"))
    assert [path.name for path in Path("leaderboards/s").iterdir()] == ["paper"]


def test_a_page_states_what_its_scale_changes(fedbench, built_in):
    Path("s.yaml").write_text(SUITE + "scales: {quick: {train_size: 60, model: cnn, rows: {A: {mu: 0.5}}}}")
    for scale in ("paper", "quick"):
        fedbench("run", "s", "--scale", scale, "--columns", "X", "--set", "seeds=[0]", "--jobs", 1)
    fedbench("publish", "runs")
    written = pages(Path("leaderboards"))
    assert 'this scale has train_size=60, model="cnn"; for A, mu=0.5.' in written["s/quick/leaderboard.md"]
    assert "this scale has" not in written["s/paper/leaderboard.md"]


def test_publishing_takes_records_of_older_code_and_spares_another_readme(fedbench, built_in, monkeypatch):
    fedbench("run", "s", "--columns", "X", "--set", "seeds=[0]", "--jobs", 1)
    monkeypatch.setattr("fedbench.plugins.versions.code", lambda *_: "0" * 8)
    assert "records: 2." in fedbench("publish", "runs").out
    assert "older code" in Path("leaderboards/s/paper/leaderboard.md").read_text(encoding="utf-8")
    Path("README.md").write_text("mine")
    assert "would be replaced" in fedbench("publish", "runs", "--to", ".").err
    assert Path("README.md").read_text() == "mine"


def test_a_merge_replaces_no_finished_cell_and_refuses_what_is_no_record(fedbench, built_in):
    fedbench("run", "s", "--rows", "A", "--columns", "X", "--set", "seeds=[0]")
    shutil.copytree("runs", "other")
    (own,), (other,) = (list(Path(name, "cells").iterdir()) for name in ("runs", "other"))
    before = (own / "result.json").read_text()
    (other / "result.json").write_text(before.replace('"accuracy": ', '"accuracy": -'))
    assert "Already there: 1" in fedbench("merge", "other").out
    assert (own / "result.json").read_text() == before
    fedbench("merge", "other", "--out", "third")
    assert Path("third/cells", own.name, "weights.pt").exists()

    (own / "weights.pt").unlink()
    Path("other/cells/.DS_Store").write_bytes(b"\0")
    assert "Already there: 1" in fedbench("merge", "other").out
    assert (own / "weights.pt").read_bytes() == (other / "weights.pt").read_bytes()

    other.rename(other.with_name("0-0"))
    assert "the record of another cell" in fedbench("merge", "other").err
    assert "is no output folder" in fedbench("merge", "absent").err
    assert "holds no record" in fedbench("leaderboard", "--published").err
