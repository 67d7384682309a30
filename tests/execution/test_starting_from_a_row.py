import re
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import plan_of

from fedbench import InputError, load_model

SUITE = """
base: {dataset: digits, train_size: 100, test_size: 50, clients: 2, rounds: 1, labeled: 0.5}
rows:
  Last: {method: fedavg, lr: 1e-9, init: {row: Tuned}}
  Tuned: {method: fedavg, lr: 1e-9, init: {row: First}}
  First: {method: is_fedvae, latent_size: 8, lr: 0.01}
seeds: [0, 1]
tune: {Tuned: {lr: [1e-9, 1e-8]}}
"""


def cells(text=SUITE, **selection):
    return {(slot.row, slot.cell.seed): slot.cell for slot in plan_of(Path("s.yaml"), text, **selection).slots}


def test_the_rows_that_it_starts_from_run_first_with_its_seed_even_if_not_selected(fedbench):
    planned = cells()
    assert fedbench("run", "s.yaml", "--rows", "Last").status == 0
    assert "Last (from Tuned)" in Path("runs/s/paper/leaderboard.md").read_text()
    for seed in (0, 1):
        first, last = (
            load_model(planned["First", seed].id, client=0),
            load_model(planned["Last", seed].id).model.backbone,
        )
        torch.testing.assert_close(list(last.parameters()), list(first.parameters()), atol=1e-6, rtol=0)
    assert "6 cells stored, 0 to run" in fedbench("run", "s.yaml").out

    Path("runs/cells", planned["First", 0].id, "weights.pt").unlink()
    assert "has no weights" in fedbench("run", "s.yaml", "--set", "Tuned.lr=0.1").err


def test_a_trial_starts_from_a_cell_that_never_saw_its_validation_images(fedbench):
    cells()
    assert fedbench("tune", "s.yaml", "--trials", 2).status == 0
    stored = [path.read_text() for path in Path("runs/cells").glob("*/settings.json")]
    assert len(stored) == 3 and all('"validation": 0.1' in each for each in stored)


def test_if_its_source_diverges_it_fails_and_says_so(fedbench):
    cells()
    assert fedbench("run", "s.yaml", "--set", "First.lr=1e30", "--set", "seeds=[0]", "--jobs", 1).status == 1
    results = pd.read_csv("runs/s/paper/results.csv")
    assert results.status.tolist() == ["failed", "failed", "diverged"]
    assert "the row 'First', which it starts from" in results.error[1]


def test_its_id_follows_its_source_and_not_that_rows_name():
    first = cells()["Last", 0].id
    assert cells(SUITE.replace("First", "Other"))["Last", 0].id == first
    assert cells(assignments=["First.lr=0.02"])["Last", 0].id != first


def test_a_worker_needs_only_the_file_and_finds_the_same_id(tmp_path):
    cell = cells()["Last", 1]
    moved, files = cell.starting_from(tmp_path / "weights.pt").relocated(Path("far"))
    assert files == {Path(moved.settings.init): tmp_path / "weights.pt"}
    assert moved.with_values({}).id == cell.id


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "lr: 0.01",
            "init: {row: Tuned}",
            "s.yaml:6: the rows start from each other in a cycle: 'Tuned' starts from 'First' starts from 'Tuned'",
        ),
        ("row: First", "row: Frist", "s.yaml:5: unknown row 'Frist'. Did you mean 'First'?"),
        ("row: First", "rows: First", "s.yaml:5: unknown key 'rows'"),
        ("lr: 0.01", "model: cnn_pooled", "s.yaml:5: the row 'First' trains another model"),
        ("is_fedvae, latent_size: 8", "fedmatch", "s.yaml:5: the row 'First' leaves no trained backbone"),
        (
            "Last: {",
            "Last: {validation: 0.2, ",
            "s.yaml:4: the row 'Tuned' would train on this row's validation images",
        ),
    ],
)
def test_a_start_that_cannot_work_is_refused_at_its_line(old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        cells(SUITE.replace(old, new))
