"""The front page of the published leaderboards. The records are made up, so nothing is trained."""

from pathlib import Path

import pytest
from scipy.stats import ttest_1samp

from fedbench.config.plan import Planner, Selection
from fedbench.config.suite import from_mapping
from fedbench.reports import fieller, index, leaders, training_grids
from fedbench.reports.leaders import Scenario
from fedbench.reports.table import Table
from fedbench.store import Store

BASE = {"dataset": "digits", "train_size": 600, "clients": 3, "rounds": 1, "labeled": 0.5}
ROWS = {
    "A": {"method": "fixmatch"},
    "B": {"method": "flexmatch"},
    "C": {"method": "freematch"},
    "Floor": {"method": "fedavg", "role": "floor"},
    "Ceiling": {"method": "fedavg", "labeled": 1.0, "role": "ceiling"},
}
BOUNDS = {"Floor": [50, 51, 52], "Ceiling": [70, 72, 71]}


def table(columns, seeds=3, rows=None, older=(), out="runs", gpu_seeds=(), **base):
    """`columns` maps each column's alpha to the rows' accuracies by seed. None stands for a seed that diverged."""
    rows, store = ROWS | (rows or {}), Store(Path(out))
    content = {"base": BASE | base, "rows": rows, "seeds": list(range(seeds))}
    content["columns"] = {f"α={alpha}": {"alpha": alpha} for alpha in columns}
    plan = Planner(from_mapping(content, Path("s.yaml"), reread=False), Selection()).plan()
    for slot in plan.slots:
        accuracies = (BOUNDS | columns[slot.cell.settings.alpha]).get(slot.row, [])
        for accuracy in accuracies[slot.cell.seed :][:1]:
            code = "0" * 8 if slot.row in older else slot.cell.code
            folder = store.folder(f"{slot.cell.key}-{code}")
            folder.start(slot.cell.describe() | {"id": folder.path.name, "code": code})
            result = {"status": "diverged"} if accuracy is None else {"status": "done", "accuracy": accuracy}
            result["environment"] = {"device": "cuda" if slot.cell.seed in gpu_seeds else "cpu"}
            folder.finish(result | {"seconds": 20, "bytes_up": 1000, "bytes_down": 500})
    return Table(plan, store, accept_older_code=True)


def front_page(*arguments, **options):
    return index.markdown({"page.md": table(*arguments, **options)})


def test_fiellers_bounds_are_the_ratios_that_a_paired_test_just_rejects():
    gains, headrooms = [4.0, 7.5, 5.0, 6.1], [19.0, 23.0, 18.5, 20.0]
    for bound in fieller.interval(gains, headrooms):
        rest = [gain - bound * headroom for gain, headroom in zip(gains, headrooms, strict=True)]
        assert ttest_1samp(rest, 0).pvalue == pytest.approx(0.05)
    assert fieller.interval([0.3, 0.33, 0.36], [1, 1.1, 1.2]) == pytest.approx((0.3, 0.3))
    assert fieller.interval([1, 2], [1, 9]) is None and fieller.interval([1], [2]) is None


def test_a_leader_has_its_share_its_gain_and_its_cost():
    page = front_page({0.1: {"A": [60, 61.5, 61.5], "B": [49, 62, 50], "C": [52, 53, 54]}})
    assert (
        "non-IID | **A** | 50% [50,\xa050] | +10.0 [+8.8,\xa0+11.2] | 20\xa0s | 1.5\xa0kB |\n|  | **C** | 10% [" in page
    )
    assert "| B |" not in page and "With non-IID clients, 2 of them beat the floor." in page
    assert "the floor (Floor) has 51.0% and the ceiling (Ceiling) has 71.0%." in page


@pytest.mark.parametrize(("seeds", "time"), [([], "20 s"), ([1], "20 s (CPU and GPU)"), ([0, 1, 2], "20 s (GPU)")])
def test_a_time_from_a_gpu_says_so(seeds, time):
    measured = table({0.1: {"A": [60, 61.5, 61.5]}}, gpu_seeds=seeds)
    assert f"| {time} |" in index.markdown({"page.md": measured}).replace("\xa0", " ")
    assert training_grids.cost(measured).body[0][1].endswith(f"/ {time}")


def test_it_says_so_if_no_method_beats_the_floor_or_there_is_one_seed():
    assert "| None beats the floor. Best mean: A | " in front_page({0.1: {"A": [49, 62, 50], "B": [40, 41, 42]}})
    page = front_page({0.2: {"A": [60], "B": [40], "Ceiling": []}}, seeds=1)
    assert "(one seed) | A | no ceiling | +10.0 | " in page and "| B |" not in page and "no interval" in page
    assert "% [unbounded]" in front_page({0.3: {"A": [60, 61, 62], "Ceiling": [51, 80, 53]}})


def test_older_half_filled_and_diverged_rows_never_lead():
    column = {"A": [69, 70, 71], "B": [69, 70], "C": [69, None, 71], "D": [55, 56, 57]}
    page = front_page({0.1: column}, rows={"D": {"method": "sage"}}, older=["A"])
    assert "| **D** |" in page and "Left out: *A* and *B* (not fully run with the current code)." in page
    assert "*C* diverged with some seed" in page
    assert "No column can rank methods." in front_page({0.2: column}, older=["Floor"])


def test_means_over_columns_name_their_exceptions():
    a, b, none = [65, 66, 67], [60, 61, 62], [40, 41, 42]
    columns = {0.1: {"A": a, "B": none}, 0.2: {"A": b, "B": a}, 0.3: {"A": none, "B": none}, 1e5: {"A": none, "B": b}}
    page = front_page(columns | {0.4: {"A": a}, 0.5: {"A": a, "B": b, "Ceiling": [51, 52, 53]}})
    assert "), IID | **B** | 50% [" in page and "), non-IID | **A** | 25% [" in page
    assert "B has the best mean in *α=0.2*; no method beats the floor in *α=0.3*." in page
    assert "*α=0.4* (not fully run with the current code); *α=0.5* (under 3 points of headroom)." in page


def test_the_settings_give_the_scenario_and_the_page_with_most_methods_answers():
    one, two = ({0.1: dict.fromkeys(rows, (60, 61, 62))} for rows in ("A", "AB"))
    probe = {"method": "linear_probe", "encoder": "untrained", "role": "floor"}
    pages = {
        "narrow": table(one, out="narrow"),
        "wide": table(two),
        "validation": table({0.1: dict.fromkeys("ABC", (60, 61, 62))}, validation=0.1),
        "some clients": table(one, labeled_clients=1),
        "no labels": table(one, rows={"Floor": probe}),
        "fine-tuned": table(two, rows={"B": {"method": "fedavg", "init": {"row": "A"}}}),
    }
    answers = leaders.answers(pages)
    assert {scenario: answer.page for scenario, answer in answers.items()} == {
        Scenario.CLIENTS: "wide",
        Scenario.LABELED_CLIENTS: "some clients",
        Scenario.FINE_TUNING: "fine-tuned",
        Scenario.NO_LABELS: "no labels",
    }
    standings = answers[Scenario.FINE_TUNING].comparison.standings
    costs = {each.row: (each.cost.seconds, each.cost.traffic) for each in standings}
    assert costs == {"A": (20, 1500), "B": (40, 3000)}
