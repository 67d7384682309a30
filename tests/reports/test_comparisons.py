"""The ranked score, --versus, --target, the summary, curves.csv and the LaTeX, on made-up records."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from helpers import plan_of

from fedbench.core.errors import InputError
from fedbench.reports import page, render, writing
from fedbench.reports.latex import latex
from fedbench.reports.latex_text import escape
from fedbench.reports.table import Table
from fedbench.store import CellFolder, Record, Store

SUITE = """
base: {dataset: digits}
rows:
  A: {method: fedavg, lr: 0.1}
  B: {method: fedavg, lr: 0.2}
  C: {method: fedavg, lr: 0.3}
  Top: {method: fedavg, lr: 0.4, role: ceiling}
  Floor: {method: fedavg, role: floor}
seeds: [0, 1]
"""
COLUMNS = "columns: {X: {alpha: 1}, Y: {alpha: 2}, Z: {alpha: 3}}\n"


@pytest.fixture
def table_of(monkeypatch):
    """Builds a table from each row's outcomes, by column and then by seed: an accuracy, a status, a result or None."""

    def build(outcomes, more="", suite=SUITE, **selection):
        plan, records = plan_of(Path("s.yaml"), suite + more, **selection), {}
        for row, own in outcomes.items():
            slots = [slot for slot in plan.slots if slot.row == row]
            columns = list(dict.fromkeys(slot.column for slot in slots))
            for slot, outcome in zip(sorted(slots, key=lambda slot: columns.index(slot.column)), own, strict=True):
                if outcome is not None:
                    records[slot.cell.id] = record(slot.cell, outcome)
        monkeypatch.setattr(CellFolder, "record", lambda folder: records.get(folder.path.name))
        return Table(plan, Store(Path("runs")))

    return build


def record(cell, outcome):
    """Its curve shows 30 in round 2 and 60 in round 4, and each round sends 1 kB each way."""
    rounds = [{"round": n, "bytes_up": 1000 * n, "bytes_down": 1000 * n} for n in (1, 2, 3, 4)]
    rounds = [each | ({} if each["round"] % 2 else {"curve_accuracy": 15 * each["round"]}) for each in rounds]
    if isinstance(outcome, str):
        return Record({"id": cell.id, "code": cell.code}, [], rounds, {"status": outcome})
    result = outcome if isinstance(outcome, dict) else {"accuracy": outcome, "ece": outcome / 10, "macro_f1": 1.0}
    return Record({"id": cell.id, "code": cell.code}, [], rounds, {"status": "done"} | result)


def grids(table):
    return {grid.title: {name: texts for name, *texts in grid.body} for grid in page.compose(table).grids}


def test_new_scores_follow_the_old_columns_and_are_blank_in_older_records(table_of):
    table = table_of({"A": [50, {"accuracy": 60}]})
    writing.write(table, Path("view"))
    results = pd.read_csv("view/results.csv")
    new = ["balanced_accuracy", "macro_f1", "ece", "worst_client", "own_test_accuracy"]
    assert list(results.columns[-6:]) == ["labels", *new]
    assert results.ece.fillna(-1).tolist()[:2] == [5, -1]
    assert grids(table)["Calibration error"] == {"A": ["5.00 (1 not recorded)"]}
    assert "Balanced accuracy" not in grids(table)


def test_a_row_that_lacks_a_score_of_the_others_stays_in_its_table(table_of):
    table = table_of({"A": [50, 50], "Floor": [{"accuracy": 60}] * 2})
    assert grids(table)["Calibration error"] == {"A": ["5.00 ± 0.00"], "Floor (floor)": ["not recorded"]}
    noted = [grid.title for grid in page.compose(table).grids if "marked not recorded" in " ".join(grid.notes)]
    assert noted == ["Macro F1", "Calibration error"]


def test_the_lowest_calibration_error_leads_and_it_has_no_headroom(table_of):
    outcomes = {"A": [50, 52], "B": [70, 70], "C": [1, {"accuracy": 1}], "Top": [61, 61], "Floor": [60, 60]}
    table = table_of(outcomes, "rank_by: ECE", versus="B")
    shown, main = grids(table), page.compose(table).grids[0]
    assert (main.title, table.leaders("Result")) == ("Calibration error", ["A"])
    assert shown[main.title]["C"] == ["0.10 (n=1, 1 not recorded)"] and "has no `ece`" in " ".join(main.notes)
    assert shown["Difference to the floor"]["A"][0][:5] == "-0.90" and shown["Versus B"]["A"][0][:5] == "-1.90"
    assert "Headroom" not in shown and shown["Accuracy"]["A"] == ["51.00 ± 1.41"]
    first = table.summaries()[0]
    assert (first["rank_by"], first["score"], first["accuracy"], first["headroom"]) == ("ece", 5.1, 51, None)


def test_the_headroom_is_that_of_the_ranked_score(table_of):
    table = table_of({"A": [50, 50], "B": [70, 70], "Top": [90, 90], "Floor": [10, 10]}, "rank_by: macro_f1")
    assert table.lacks_headroom("Result") and not table.leaders("Result")


@pytest.mark.parametrize(
    ("more", "selection", "message"),
    [
        ("rank_by: f1", {}, r"s\.yaml:10: unknown score 'f1'\. Valid: accuracy, local_accuracy, .*macro_f1"),
        ("rank_by: [ece]", {}, r"s\.yaml:10: "),
        ("rank_by: own_test_accuracy", {}, "needs `partition: natural`"),
        ("", {"versus": "Flor"}, "--versus: unknown row 'Flor'. Did you mean 'Floor'"),
        ("", {"versus": "A", "rows": ["B", "C"]}, "'A' is not selected"),
        ("", {"versus": "A", "rows": ["A"]}, "no other row"),
        *(("", {"target": bad}, "--target must be") for bad in (-1, 100.5, float("nan"), "80", True)),
    ],
)
def test_bad_input_is_refused_at_planning(more, selection, message):
    with pytest.raises(InputError, match=message):
        plan_of(Path("s.yaml"), SUITE + more, **selection)


def test_versus_pairs_by_seed(table_of):
    table = table_of({"A": [61, 73], "B": [60, 70], "C": [None, 75]}, versus="B", target=0)
    assert grids(table)["Versus B"] == {"A": ["+2.00 [-10.71, +14.71] (n=2)"], "C": ["+5.00 (n=1)"]}
    assert table.summaries()[0]["difference_high"] == pytest.approx(14.706, abs=1e-3)
    assert page.compose(table).command == "fedbench run s.yaml --versus B --target 0"
    unpaired = table_of({"A": [61, None], "B": ["diverged", 70]}, versus="B")
    assert grids(unpaired)["Versus B"] == {"A": ["no pair"]}


def test_a_target_names_the_rows_and_seeds_that_never_reach_it(table_of):
    outcomes = {"A": [50, 80], "B": [80, 49], "C": [40, 40], "Top": [55, "diverged"]}
    table = table_of(outcomes, target=50)
    assert grids(table)["Cost of reaching 50% accuracy"] == {
        "A": ["4.0 / 8.0 kB (n=2)"],
        "B": ["4.0 / 8.0 kB (n=1, never in seed 1)"],
        "C": ["never reached"],
        "Top (ceiling)": ["4.0 / 8.0 kB (n=1) (1 diverged)"],
    }
    lines = [(each["reached"], each["rounds_to_target"], each["bytes_to_target"]) for each in table.summaries()]
    assert lines[1:3] == [(1, 4, 8000), (0, None, None)]
    assert table_of(outcomes, target=30).summaries()[2]["rounds_to_target"] == 2


def test_curves_have_a_line_for_each_round_and_end_at_the_result(table_of):
    writing.write(table_of({"A": [55, "diverged"]}), Path("view"))
    curves = pd.read_csv("view/curves.csv")
    assert curves["round"].tolist() == [1, 2, 3, 4] * 2 and curves.status.tolist() == ["done"] * 4 + ["diverged"] * 4
    assert curves.curve_accuracy.dropna().tolist() == [30, 55, 30, 60]


BOUNDS = {"Top": [90, 90, 90, 90, 51, 51], "Floor": [50] * 6}  # The column Z lacks headroom.


def test_the_summary_shares_tied_ranks_and_leaves_out_columns_that_cannot_rank(table_of):
    outcomes = {"A": [70.1, 70.3, 60, 60, 0, 0], "B": [70.2, 70.2, 80, 80, 0, 0], "C": [54, 54, 70, 70, 99, 99]}
    table = table_of(outcomes | BOUNDS, COLUMNS)
    assert grids(table)["Summary"] == {"B": ["1.25", "63%"], "A": ["2.25", "38%"], "C": ["2.50", "30%"]}
    assert [table.summaries()[0][name] for name in ("mean_rank", "mean_headroom_share")] == pytest.approx([2.25, 37.75])
    assert "Summary" not in grids(table_of({"A": [1, 1], "B": [2, 2]}))


def test_in_the_summary_divergence_ranks_last_and_an_incomplete_row_not_at_all(table_of):
    outcomes = {"A": [99, "diverged", 90, 90, 0, 0], "B": [60, 60, 60, 60, 0, 0], "C": [99, 99, 99, None, 0, 0]}
    summary = grids(table_of(outcomes | BOUNDS, COLUMNS))["Summary"]
    assert [texts[0] for texts in summary.values()] == ["1.50 (1 diverged)", "1.50", "incomplete in 1 of 2"]


def test_a_pretrained_row_is_not_ranked_with_the_others(table_of, monkeypatch):
    monkeypatch.setattr("fedbench.cell.Cell.is_pretrained", property(lambda cell: cell.settings.lr == 0.3))
    summary = grids(table_of({"A": [60] * 6, "B": [70] * 6, "C": [99] * 6}, COLUMNS))["Summary"]
    assert summary == {"B": ["1.00"], "A": ["2.00"], "C (pretrained)": ["not ranked"]}


def test_the_latex_has_every_table_with_a_label_and_says_the_seeds_once(table_of):
    table = table_of({"A": [60] * 6, "B": [40] * 6} | BOUNDS, COLUMNS, versus="A", target=50)
    text = latex(shown := page.compose(table), table)
    labels = re.findall(r"\\label\{(.+)\}", text)
    assert len(set(labels)) == len(shown.grids) == text.count("2~seeds.") == 8 and labels[0] == "tab:s-paper-accuracy"
    assert "n=2" not in text and "$-$10.00" in text


@pytest.mark.parametrize("second", [None, 61])
def test_a_caption_promises_deviations_and_intervals_only_if_there_are_two_seeds(table_of, second):
    table = table_of({"A": [60, second], "Floor": [40, second]})
    captions = "".join(re.findall(r"\\caption.+", latex(page.compose(table), table)))
    assert ("sd" in captions, "intervals" in captions, "One seed" not in captions) == (bool(second),) * 3


def test_a_table_with_room_has_the_usual_gaps_and_its_notes_set_code_as_code(table_of):
    table = table_of({"A": [{"accuracy": 60}] * 2}, "rank_by: macro_f1")
    text = latex(page.compose(table), table)
    assert r"\tabcolsep}{6pt}" in text and r"has no \texttt{macro\_f1}:" in text


def test_many_plots_of_studies_are_linked(table_of):
    plots = [render.Picture(f"Study {number}", f"tuning-{number}.png") for number in range(5)]
    shown = page.compose(table_of({}))
    assert render.markdown(shown, [], plots[:4]).count("![]") == 4
    assert "![]" not in render.markdown(shown, [], plots) and "(tuning-4.png)" in render.markdown(shown, [], plots)


GREEK = "αβγδεζηθικλμνξοπρςστυφχψω ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ άέήίόύώΐΆ ϵϑϕϖϱµ"


def test_every_greek_letter_has_a_command():
    assert escape(GREEK).isascii()
    assert escape("ά² --x") == r"$\acute{\alpha}$\textsuperscript{2} -{}-x"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_wide_table_with_any_names_fits_a_two_column_article(table_of):
    name = f"[{GREEK}] 5% & é 中"
    suite = SUITE.replace("  A:", f'  "{name}":') + f'title: "{name}"\ngrid: {{alpha: {list(range(1, 14))}}}'
    table = table_of({name: [60, 61] * 13, "B": [50, "diverged"] * 13, "Floor": [1, 9] * 13}, suite=suite, versus=name)
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}"
    Path("a.tex").write_text(f"{start}\n{latex(page.compose(table), table)}\\end{{document}}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "-draftmode", "a.tex"], capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout and b"too large" not in done.stdout
