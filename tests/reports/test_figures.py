import math
from pathlib import Path

import pytest
from helpers import plan_of
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from fedbench.core.errors import InputError
from fedbench.reports import cost_figure, plotting, writing
from fedbench.reports.cost_figure import Point
from fedbench.reports.table import Summary, Table
from fedbench.store import Store

SUITE = r"""
base: {dataset: digits}
rows:
  _A $\bad$: {method: pseudo_fssl}
  Floor: {method: fedavg, role: floor}
grid: {tau: [0.1, 0.3]}
seeds: [0, 1]
figures:
"""


@pytest.fixture
def drawn(monkeypatch):
    """Draws a figure from scores of 100 τ + 2 seed, plus the round on a curve, and returns its panels."""
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: (saved.append(self), save(self, *a, **k)))

    def draw(figure, without=None, compact=True, suite=SUITE):
        plan, store = plan_of(Path("s.yaml"), f"{suite}  Picture: {figure}"), Store(Path("runs"))
        for slot in plan.distinct:
            if (slot.cell.options.get("tau"), slot.cell.seed) == without:
                continue
            folder, score = store.folder(slot.cell.id), 100 * slot.cell.options.get("tau", 0) + 2 * slot.cell.seed
            folder.start(slot.cell.describe())
            folder.write_metrics([], [{"round": n, "curve_accuracy": score + n, "loss": 1 / n} for n in (1, 2)])
            folder.finish(
                {
                    "status": "done",
                    "accuracy": score,
                    "bytes_up": 100 * slot.cell.options.get("tau", 0),
                    "bytes_down": 0,
                }
            )
        page = writing.write(Table(plan, store), Path("view"), compact=compact).read_text("utf-8")
        assert "## Picture\n\n![](figure-1.png)" in page and ("(figure-1.pdf)" in page) != compact
        return saved[-1].axes

    return draw


def test_a_sweep_shows_means_with_a_band_of_one_deviation(drawn):
    accuracy, loss, missing = drawn("{x: tau, y: [accuracy, loss, status]}")
    assert [line.get_xydata().tolist() for line in accuracy.lines] == [[[0.1, 11], [0.3, 31]], [[0.1, 1], [0.3, 1]]]
    band = accuracy.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((11 - 2**0.5, 31 + 2**0.5))
    assert loss.lines[0].get_ydata().tolist() == [0.5, 0.5]
    assert "No finished cell" in missing.texts[0].get_text()
    assert [text.get_text().strip() for text in accuracy.figure.legends[0].texts] == [r"_A $\bad$", "Floor (floor)"]


def test_the_band_of_a_percentage_stops_at_0_and_100(drawn):
    (panel,) = drawn("{x: tau}", suite=SUITE.replace("[0.1, 0.3]", "[0.1, 0.98]"))
    bands = [band.get_paths()[0].vertices[:, 1] for band in panel.collections]  # 99 ± 1.4, and the floor's 1 ± 1.4
    assert (bands[0].max(), bands[1].min()) == (100, 0)


def test_a_figure_is_drawn_again_only_if_its_file_was_replaced(drawn):
    drawn("{x: tau}")
    table, file = (
        Table(plan_of(Path("s.yaml"), SUITE + "  Picture: {x: tau}"), Store(Path("runs"))),
        Path("view/figure-1.png"),
    )
    own, written = file.read_bytes(), file.stat().st_mtime_ns
    writing.write(table, file.parent, compact=True)
    assert file.stat().st_mtime_ns == written
    file.write_bytes(b"another commit's figure")
    writing.write(table, file.parent, compact=True)
    assert file.read_bytes() == own


def test_a_sweep_over_counts_has_whole_ticks(drawn):
    (panel,) = drawn("{x: local_epochs}", suite=SUITE.replace("tau: [0.1, 0.3]", "local_epochs: [1, 2, 3]"))
    assert all(tick == int(tick) for tick in panel.get_xticks())


def test_a_cost_plot_has_a_point_for_a_row_that_sends_and_a_line_for_one_that_does_not(drawn):
    _, second = drawn("{kind: cost}")
    assert [line.get_xydata().tolist() for line in second.lines] == [[[30, 31]], [[0, 1], [1, 1]]]
    assert " Floor (floor) sends nothing" in [text.get_text() for text in second.figure.legends[0].texts]


@pytest.mark.parametrize("figure", ["{x: round}", "{kind: cost}"])
def test_a_panel_that_lacks_a_seed_says_so_and_the_legend_names_each_row_once(drawn, figure):
    whole, partial = drawn(figure, without=(0.3, 1))
    assert (whole.get_title(), partial.get_title()) == ("tau=0.1", "tau=0.3 (seeds missing)")
    assert len(whole.figure.legends[0].texts) == 2


@pytest.mark.parametrize("figure", ["{rows: [Floor]}", "{rows: [Floor], kind: cost}"])
def test_a_row_has_its_own_colour_when_a_figure_leaves_others_out(drawn, figure):
    assert [to_hex(line.get_color()) for line in drawn(figure)[0].lines] == [to_hex("C1")]


@pytest.mark.parametrize(("figure", "says"), [("{}", True), ("{y: loss}", False), ("{x: tau}", False)])
def test_an_accuracy_curve_says_that_it_may_be_scored_on_a_sample(drawn, figure, says):
    assert ("scored on a sample" in drawn(figure)[0].figure.get_suptitle()) == says


def test_curves_can_give_each_row_a_panel_and_end_at_the_tables_figure(drawn):
    first, _ = drawn("{x: round, panels: rows}")
    assert [line.get_xydata().tolist() for line in first.lines] == [[[1, 12], [2, 11]], [[1, 32], [2, 31]]]


def test_a_pdf_has_a_columns_width_no_caption_no_bitmap_font_and_always_the_same_bytes(drawn):
    figure = drawn("{rows: [Floor], columns: [tau=0.1]}", compact=False)[0].figure
    first = Path("view/figure-1.pdf").read_bytes()
    assert (figure.get_suptitle(), figure.get_figwidth()) == ("", 3.15)
    assert b"/Type3" not in first and b"Date" not in first and len(first) < 40_000

    drawn("{rows: [Floor], columns: [tau=0.1]}")
    assert not list(Path("view").glob("*.pdf")) and not Path("view/curves.csv").exists()
    drawn("{rows: [Floor], columns: [tau=0.1]}", compact=False)
    assert Path("view/figure-1.pdf").read_bytes() == first


def test_points_that_would_touch_each_get_a_named_line():
    scores = {"A": (50, 1e6), "B": (50.1, 1e6), "C": (90, 1e6), "D": (70, 0), "E": (50, 1e9)}
    points = [Point(name, 0, Summary([score]), sent) for name, (score, sent) in scores.items()]
    assert cost_figure.is_crowded(points) and not cost_figure.is_crowded(points[1:])
    cost_figure.listing(panel := Figure().add_subplot(), points, "Accuracy")
    assert [text.get_text() for text in panel.get_yticklabels()] == ["D", "C", "B", "A", "E"]
    assert [line.get_xydata()[0].tolist() for line in panel.lines] == [[70, 0], [90, 1], [50.1, 2], [50, 3], [50, 4]]
    assert [text.get_text() for text in panel.texts][:3] == ["0 B", "1.0 MB", "1.0 GB"]


def test_the_heading_of_the_traffic_is_clear_of_a_tick_at_the_edge():
    cost_figure.listing(panel := Figure((3, 2)).add_subplot(), [Point("A", 0, Summary([95]), 1)], "Accuracy")
    panel.set_xlim(0, 100)
    assert panel.get_xticklabels()[-1].get_window_extent().x1 < panel.texts[-1].get_window_extent().x0


def test_a_pdf_leaves_room_on_the_page_for_a_legend_and_a_caption():
    for count in range(1, 21):
        across, _, height = plotting._on_paper(count, has_lists=False)
        assert math.ceil(count / across) * height <= 6.5  # The text of an article is 7.6 inches high.


def test_a_long_title_stays_within_a_pdf():
    with plotting.panels("", 4, Path("a.pdf")) as axes:
        for panel in axes:
            panel.set(title="CIFAR-100 α=0.1 (seeds missing)", ylabel="Precision of pseudo-labels (%)")
    assert axes[-1].get_title() == "CIFAR-100 α=0.1\n(seeds missing)"


def test_an_unsupervised_suite_shows_both_protocols_a_flat_floor_and_maps(fedbench, monkeypatch):
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: (saved.append(self), save(self, *a, **k)))
    Path("s.yaml").write_text("""
base: {dataset: digits, train_size: 100, test_size: 40, clients: 2, rounds: 3}
rows: {VAE: {method: is_fedvae}, Floor: {method: knn_probe, role: floor}}
figures: {Curves: {y: embedding_spread}, Maps: {kind: tsne}, Scores: {y: accuracy}}
""")
    outcome = fedbench("run", "s.yaml", "--jobs", 1)
    assert outcome.status == 0
    assert all(
        text in outcome.out for text in ("linear_probe (VAE) or knn_probe (Floor)", "Local accuracy", "Probe on mu")
    )
    assert ",knn_accuracy,embedding_spread,mu_accuracy," in Path("runs/s/paper/results.csv").read_text()
    (curves,), maps, (scores,) = (figure.axes for figure in saved if figure.get_suptitle())
    assert [(line.get_xdata().tolist(), line.get_linestyle()) for line in curves.lines] == [
        ([1, 2, 3], "-"),
        ([1, 3], "--"),
    ]
    assert "fitted on a sample" in scores.figure.get_suptitle()
    assert [panel.get_title() for panel in maps] == ["VAE\nmu, seed 0", "Floor\nfeatures, seed 0"]
    assert curves.get_title() == ""
    assert [(line.get_xdata().tolist(), line.get_linestyle()) for line in scores.lines] == [
        ([1, 2], "-"),
        ([2, 3], ":"),
        ([1, 2], "--"),
        ([2, 3], ":"),
    ]
    assert all(sum(len(each.get_offsets()) for each in panel.collections) == 40 for panel in maps)
    assert len(list(Path("runs/cells").glob("*/reconstructions.png"))) == 1


@pytest.mark.parametrize("figure", ["{x: alpha}", "{rows: [Flor]}", "{panels: both}", "{kind: bar}"])
def test_a_bad_figure_is_refused_at_its_line(figure):
    with pytest.raises(InputError, match=r"s\.yaml:9: unknown"):
        plan_of(Path("s.yaml"), f"{SUITE}  Picture: {figure}")
