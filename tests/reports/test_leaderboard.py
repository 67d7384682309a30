import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import plan_of

from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.reports import writing
from fedbench.reports.table import Table
from fedbench.store import Store

SUITE = """
base: {dataset: digits}
rows:
  A: {method: pseudo_fssl}
  B: {method: semifed}
  Floor: {method: fedavg, role: floor}
seeds: [0, 1, 2]
reported: {A: {Result: 65.43}}
"""
COSTS = {"bytes_up": 2_000_000, "bytes_down": 0, "seconds": 3.0, "train_seconds": 2.0}
STORE = Store(Path("runs"))


def store(plan, row, outcomes, code=None, rounds=()):
    """Stores an accuracy, a status or nothing for each seed of a row."""
    for slot, outcome in zip([slot for slot in plan.slots if slot.row == row], outcomes, strict=True):
        if outcome is not None:
            cell = slot.cell.describe() | ({"id": f"{slot.cell.key}-{code}", "code": code} if code else {})
            folder = STORE.folder(cell["id"])
            folder.start(cell)
            folder.write_metrics([], list(rounds))
            done = {"status": "done", "accuracy": outcome, "local_accuracy": outcome} | COSTS
            folder.finish({"status": outcome, "error": "it broke"} if isinstance(outcome, str) else done)


@pytest.fixture
def plan():
    return plan_of(Path("s.yaml"), SUITE)


def page(plan, **options):
    return writing.write(Table(plan, STORE, **options), Path("view")).read_text(encoding="utf-8")


def test_an_entry_has_mean_deviation_seeds_and_the_paired_interval(plan):
    store(plan, "A", [61, 72, 83])
    store(plan, "B", [50, 50, 50])
    store(plan, "Floor", [60, 70, 80])
    text = page(plan)
    assert "| A | **72.00 ± 11.00 (n=3)** |" in text
    assert "| A | +2.00 [-0.48, +4.48] (n=3) |" in text  # 2 ± 4.303 / √3
    assert "They were not measured here.\n\n| Method | Result |\n| :-- | --: |\n| A | 65.43 |" in text
    assert "| A | 2.0 MB / 0 B / 3 s |" in text


@pytest.mark.parametrize("ceiling", [[69, 81, None], [62, 73.9, None]])
def test_a_page_states_the_headroom_and_ranks_nothing_without_it(ceiling):
    plan = plan_of(Path("s.yaml"), SUITE.replace("rows:", "rows:\n  Top: {method: fedavg, lr: 1, role: ceiling}"))
    for row, outcomes in {"Top": ceiling, "A": [62, 73, 99], "B": [59, 69, 79], "Floor": [60, 70, 80]}.items():
        store(plan, row, outcomes)
    text, latex = page(plan), Path("view/leaderboard.tex").read_text(encoding="utf-8")
    if ceiling[0] == 69:
        assert "| Headroom in points | +10.00 [-2.71, +22.71] (n=2) |\n| A | 25% |\n| B | -10% |\n" in text
        assert "| A | **" in text and "cannot rank" not in text
    else:
        assert "| Headroom in points | +2.95 " in text and "% |" not in text
        assert "The column Result cannot rank methods" in text and "cannot rank" in latex
        assert "**" not in text and "textbf" not in latex


def test_pseudo_labels_are_shown_over_the_whole_run_and_in_the_last_round(plan):
    scores = [
        {"pseudo_labeled": 0},
        *({"pseudo_labeled": a, "pseudo_label_precision": b} for a, b in ((80, 40), (10, 85))),
    ]
    store(plan, "A", [50, None, None], rounds=scores)
    assert "| A | 30.0% labeled, 45.0% right / 10.0% labeled, 85.0% right |" in page(plan)


def test_no_seed_is_dropped_and_a_lucky_survivor_cannot_lead(plan):
    store(plan, "A", [99, "diverged", "failed"])
    store(plan, "B", [50, 50, 50])
    store(plan, "Floor", [None, 70, 80])
    text = page(plan)
    assert "| A | 99.00 (n=1, 1 diverged, 1 failed) |" in text
    assert "| Floor (floor) | 75.00 ± 7.07 (n=2, 1 pending) |" in text
    assert "A / Result / seed 1 diverged: it broke" in text
    with Path("view/results.csv").open() as file:
        statuses = [line["status"] for line in csv.DictReader(file)]
    assert statuses == ["done", "diverged", "failed", "done", "done", "done", "pending", "done", "done"]


def test_every_table_and_export_marks_a_diverged_seed(plan):
    store(plan, "A", [99, "diverged", 98])
    store(plan, "B", [50, 50, 50])
    store(plan, "Floor", ["diverged", 70, 80])
    measured = [line for line in page(plan).splitlines() if line.startswith("| A |") and "65.43" not in line]
    assert len(measured) == 4 and all("1 diverged" in line for line in measured)
    assert "(n=2) (floor: 1 diverged) |" in page(plan)
    assert [line["diverged"] for line in Table(plan, STORE).summaries()] == [1, 0, 1]


def test_only_publishing_writes_where_published_records_lie(plan, fedbench):
    store(plan, "A", [1, 2, 3])
    Path("leaderboards/records/cells").mkdir(parents=True)
    assert "Wrote runs/s/paper/leaderboard.md" in fedbench("leaderboard", "s.yaml").out
    assert "only `publish` may change" in fedbench("run", "s.yaml", "--out", "leaderboards").err
    assert [path.name for path in Path("leaderboards").iterdir()] == ["records"]


def test_older_code_is_marked_and_never_mixed_with_newer(plan):
    store(plan, "A", [10, 10, 10], code="older")
    store(plan, "B", [10, 10, 10], code="older")
    store(plan, "B", [50, None, None])
    text = page(plan, accept_older_code=True)
    assert "| A | 10.00 ± 0.00 (n=3, older code) |" in text
    assert "| B | 50.00 (n=1, 2 pending) |" in text
    assert "| A | 3 pending |" in page(plan)


def test_looking_for_older_records_lists_the_folder_once(monkeypatch):
    plan = plan_of(Path("s.yaml"), SUITE.replace("[0, 1, 2]", str(list(range(30)))))
    store(plan, "A", [10] * 30, code="older")
    reads, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: reads.append(path) or read_bytes(path))
    monkeypatch.setattr(Store, "cell_ids", lambda store, ids=Store.cell_ids: reads.append("listing") or ids(store))
    assert len(Table(plan, Store(Path("runs")), accept_older_code=True).records) == 30
    assert reads.count("listing") == 1
    assert len(reads) < 5 * len(plan.slots)


def test_a_users_text_stays_text():
    plan = plan_of(Path("s.yaml"), 'rows: {"=a|<b>*_c_ 5% {d} [e](f)": {method: fedavg, dataset: digits}}')
    store(plan, plan.slots[0].row, [50])
    assert r"| =a\|&lt;b&gt;\*\_c\_ 5% {d} [e\](f) |" in page(plan)
    assert "\n'=a|<b>" in Path("view/results.csv").read_text()
    assert r"=a\textbar{}\textless{}b\textgreater{}{*}\_c\_ 5\% \{d\}" in Path("view/leaderboard.tex").read_text()


def test_names_stay_text_in_the_terminal_and_make_no_paths(fedbench):
    name = r'"../[bold]\e[2J =cmd|<script>"'
    Path("...yaml").write_text(
        f"title: {name}\nrows: {{{name}: {{method: fedavg, dataset: digits}}}}\ncolumns: {{{name}: }}"
    )
    store(Planner(suite.load("...yaml"), Selection()).plan(), "../[bold]\x1b[2J =cmd|<script>", [50])
    outcome = fedbench("run", "...yaml")
    assert outcome.out.count("../[bold] [2J =cmd|<script>") == 3
    assert "\x1b" not in outcome.out + Path("runs/suite/paper/results.csv").read_text()
    assert {path.name for path in Path().iterdir()} == {"...yaml", "runs"}


def test_a_page_names_no_folder_of_this_machine(tmp_path):
    np.savez("mine.npz", x_train=np.ones((20, 4, 4)), y_train=np.arange(20), x_test=np.ones((1, 4, 4)), y_test=[0])
    text = page(plan_of(tmp_path / "s.yaml", SUITE, assignments=[f"dataset={tmp_path}/mine.npz"]))
    assert "fedbench run s.yaml --set dataset=mine.npz" in text
    assert str(tmp_path) not in text


def test_the_command_writes_each_scale_that_has_results(plan, fedbench):
    assert "has no results for s" in fedbench("leaderboard", "s.yaml").err
    store(plan, "A", [1, 2, 3])
    assert fedbench("leaderboard", "s.yaml", "--to", "pages").status == 0
    assert {path.name for path in Path("pages/s/paper").iterdir()} == {
        "curves.csv",
        "leaderboard.md",
        "leaderboard.tex",
        "results.csv",
    }
