import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import claims
import pytest
import refresh_docs
from evidence import FAILS, HOLDS, UNDECIDED, Comparison, Measurement, Source, judge, measure

from fedbench.config.scores import ACCURACY
from fedbench.config.suite import load
from fedbench.reports.table import Entry, Summary, Table
from fedbench.store import Record

ROOT = Path(__file__).parents[2]
A_MINUS_B = Comparison(Source("s", "A"), Source("s", "B"))


def table(column="Result", ceiling=None, tune="", **rows):
    """Each row lists an accuracy for each seed, or None for a diverged one. A curve rises from half of it."""

    def record(accuracy):
        if accuracy is None:
            return Record({"code": ""}, [], [], {"status": "diverged"})
        rounds = [{"curve_accuracy": accuracy / 2}, {}, {"curve_accuracy": accuracy}]
        return Record({"code": ""}, [], rounds, {"status": "done", "accuracy": accuracy})

    made, cells = object.__new__(Table), {0: SimpleNamespace(code="")}
    made.entries = {(row, column): Entry(cells, dict(enumerate(map(record, seeds)))) for row, seeds in rows.items()}
    made.rows, made.plan = list(rows), SimpleNamespace(suite=SimpleNamespace(floor="B", ceiling=ceiling, tune=tune))
    made.score = ACCURACY
    return made


def test_the_docs_tables_are_what_the_published_records_give():
    for path, text in refresh_docs.refreshed().items():
        assert "| --- |" in text.partition("<!-- generated: ")[2].partition("<!-- end -->")[0]
        assert text == path.read_text(encoding="utf-8"), "Run `python scripts/refresh_docs.py`."


def test_each_of_the_34_reported_accuracies_has_a_line():
    page = (ROOT / "docs/reproduction.md").read_text(encoding="utf-8")
    accuracies = "".join(re.findall(r"<!-- generated: reported in .*?<!-- end -->", page, re.DOTALL))
    shown = re.findall(r"^\| [^|]+ \| ([\d.]+) \|", accuracies, re.MULTILINE)
    assert len(shown) == 34
    assert {"65.43", "37.294", "38.57", "33.49"} < set(shown)


def test_every_comparison_names_entries_that_its_suite_has():
    listed = [*claims.THESIS_ABLATIONS.values(), *claims.IS_FEDVAE_ABLATIONS.values()]
    for paper in (claims.THESIS, claims.IS_FEDVAE):
        own = [each for claim in paper.claims for each in claim.comparisons.values()]
        listed += [reading(each) for each in own for reading in paper.readings.values()]
    sources = {source for each in listed for source in each.sources}
    suites = {name: load(name) for name in {source.suite for source in sources}}
    for source in sources:
        assert source.row in suites[source.suite].rows
        assert source.column in suites[source.suite].columns


def test_an_ablation_is_credited_with_one_change():
    suite = load("ablation_pseudo_fssl")
    for change in claims.THESIS_ABLATIONS.keys() & suite.rows.keys():
        rows = (suite.rows[source.row] for source in claims.THESIS_ABLATIONS[change].sources)
        one, other = ({"method": row.method} | {key: each.value for key, each in row.layer.items()} for row in rows)
        assert sum(one.get(key) != other.get(key) for key in one | other) == 1, change


def test_a_difference_is_paired_by_seed():
    measured = measure({"s/quick": table(A=[11, 52, 93], B=[10, 50, 90])}, A_MINUS_B)
    assert measured.text("+") == "+2.00 [-0.48, +4.48] (n=3)"  # t = 4.303, and the differences have an sd of 1
    assert measure({"s/quick": table(A=[11, 52, 93], B=[10])}, A_MINUS_B).text("+") == "+1.00 (n=1)"


def test_a_tuned_page_serves_an_untuned_comparison_only_if_neither_row_is_tuned():
    others_tuned, own_tuned = ({"s/quick-tuned": table(A=[11], B=[10], C=[12], tune=row)} for row in "CB")
    assert measure(others_tuned, A_MINUS_B).text("+") == "+1.00 (n=1)"
    assert measure(own_tuned, A_MINUS_B).text() == "not run"
    assert measure(own_tuned, replace(A_MINUS_B, tuned=True)).text("+") == "+1.00 (n=1)"


def test_a_curve_counts_by_its_mean_over_the_evaluated_rounds():
    comparison = Comparison(Source("s", "A"), metric="curve_accuracy")
    assert measure({"s/quick": table(A=[40])}, comparison).summary.values == [30]


def test_the_largest_scale_that_has_both_entries_is_taken():
    quick = table(A=[2, 2, 2], B=[1, 1, 1])
    assert measure({"s/quick": quick, "s/paper": table(A=[5], B=[9])}, A_MINUS_B).text("+") == "-4.00 (n=1)"
    assert measure({"s/quick": quick, "s/paper": table(A=[5], B=[])}, A_MINUS_B).scale == "quick"
    assert measure({"s/quick": quick, "s/paper": table("Other", A=[5], B=[9])}, A_MINUS_B).scale == "quick"


@pytest.mark.parametrize(("top", "verdict"), [([14, 14, 14], HOLDS), ([12, 13, 13], UNDECIDED), ([], UNDECIDED)])
def test_no_verdict_rests_on_a_column_without_headroom(top, verdict):
    measured = measure({"s/quick": table(ceiling="Top", Top=top, A=[15, 15.1, 15.2], B=[10, 10, 10])}, A_MINUS_B)
    assert (measured.lies_within(0), "no headroom" in measured.text()) == (verdict, verdict == UNDECIDED)


def test_a_diverged_seed_is_shown_and_withholds_the_verdict():
    measured = measure({"s/quick": table(A=[60, None, 60.1], B=[10, 10, 10])}, A_MINUS_B)
    assert measured.text().endswith("(n=2, 1 diverged)")
    assert measured.summary.interval[0] > 0
    assert measured.lies_within(0) == UNDECIDED
    assert measure({"s/quick": table(A=[None], B=[10])}, A_MINUS_B).text() == "1 diverged"


@pytest.mark.parametrize(
    ("values", "bounds", "verdict"),
    [
        ([5, 6, 7], (0,), HOLDS),
        ([1, 2, 3], (0,), UNDECIDED),
        ([1, 2, 3], (-1,), HOLDS),
        ([-5, -6, -7], (0,), FAILS),
        ([0, 0, 0], (0,), UNDECIDED),  # Equal runs: the difference between the rows never came into play.
        ([50], (0,), UNDECIDED),
        ([49.9, 50, 50.1], (48, 52), HOLDS),
        ([51.9, 52, 52.1], (48, 52), UNDECIDED),
        ([59.9, 60, 60.1], (48, 52), FAILS),
    ],
)
def test_a_verdict_follows_from_the_interval(values, bounds, verdict):
    assert Measurement(Summary(values)).lies_within(*bounds) == verdict


def test_a_claim_needs_all_its_comparisons_at_the_largest_scale():
    above, around, below = (Measurement(Summary([x - 1, x, x + 1]), "s/quick") for x in (9, 0, -9))
    assert judge([above, above], 0)[:2] == (HOLDS, "quick")
    assert judge([above, around], 0)[0] == judge([above, Measurement()], 0)[0] == UNDECIDED
    assert judge([above, around, below], 0)[0] == FAILS
    assert judge([Measurement(above.summary, "s/paper"), below], 0) == (UNDECIDED, "paper", {HOLDS: 1, UNDECIDED: 1})


@pytest.mark.parametrize(("scale", "verdict"), [("quick", "none"), ("paper", HOLDS)])
def test_a_reported_accuracy_is_judged_only_at_paper_scale_and_never_semifeds(scale, verdict):
    rows = {row: [] for row in load("table4_3").rows} | {"FedAux": [52.8, 52.9, 53], "SemiFed": [52.5, 52.6, 52.7]}
    lines = refresh_docs.accuracies({f"table4_3/{scale}": table("IID", **rows)}, "table4_3").splitlines()
    verdicts = {line.split(" | ")[0][2:]: line.split(" | ")[-1][:-2] for line in lines}
    assert (verdicts["FedAux, IID"], verdicts["SemiFed, IID"]) == (verdict, "none")


def test_each_reading_of_a_reported_accuracy_has_its_verdict():
    rows = {row: [] for row in load("table4_3").rows} | {"FedAvg": [80, 80.1, 80.2], "Labels only": [50, 50.1, 50.2]}
    lines = refresh_docs.accuracies({"table4_3/paper": table("IID", **rows)}, "table4_3").splitlines()
    assert next(line for line in lines if line.startswith("| FedAvg, IID")).endswith(f"| {FAILS} / {HOLDS} |")


def test_one_seed_at_paper_scale_gives_a_distance_and_no_verdict():
    rows = {row: [] for row in load("table4_3").rows} | {"FedAvg": [80], "Labels only": [50]}
    lines = refresh_docs.accuracies({"table4_3/paper": table("IID", **rows)}, "table4_3").splitlines()
    line = next(line for line in lines if line.startswith("| FedAvg, IID"))
    assert line.endswith("| none, +29.72 away / none, -0.28 away |")


def test_a_change_that_has_not_been_run_is_named_below_the_table():
    listed = {"Run": A_MINUS_B, "Other": Comparison(Source("s", "C"), Source("s", "B"))}
    text = refresh_docs.differences({"s/quick": table(A=[2], B=[1])}, listed, {"Gain": lambda each: each})
    assert "| Run | +1.00 (n=1) |" in text and text.endswith("|\n\nThese rows have not been run: Other.")
