from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import digits, make_cell

from fedbench.plugins import catalog
from fedbench.runner.run import load_scenario

OWN = """import numpy as np
from fedbench import Partition

class Own(Partition):
    def split(self, pool, clients, rng):
        return {split}

    def choose_labels(self, pool, shards, count, rng):
        return {labels}
"""
BY_BRIGHTNESS = "np.array_split(np.argsort(pool.images.mean((1, 2, 3))), clients)"


def cell_with(split=BY_BRIGHTNESS, labels="None", **values):
    Path("own.py").write_text(OWN.format(split=split, labels=labels))
    return make_cell(dataset="digits", partition="own.py", **values)


def test_an_own_split_holds_for_floor_and_ceiling_and_its_order_does_not_choose_the_labels():
    floor, ceiling = (load_scenario(cell_with(labeled=share), digits).shards for share in (0.5, 1))
    brightness = [shard.data.images.mean((1, 2, 3)) for shard in floor]
    assert brightness[0].max() <= brightness[1].min() and (np.diff(brightness[0]) < 0).any()
    assert [shard.labeled for shard in floor] == [20, 20, 20]
    assert all(
        (own.images.positions == other.images.positions).all() for own, other in zip(floor, ceiling, strict=True)
    )


def test_own_labels_get_the_suites_budget_and_the_ceiling_all_of_them():
    lowest = "np.argsort(pool.labels)[:count]"
    floor, ceiling = (load_scenario(cell_with(labels=lowest, labeled=share), digits) for share in (0.1, 1))
    assert np.concatenate([shard.given for shard in floor.shards]).tolist() == [0] * 12
    assert ceiling.label_count == 120


def test_an_edit_to_the_partition_makes_new_cells_and_no_record_names_its_folder(tmp_path):
    first = cell_with()
    first_id, described = first.id, first.describe()
    assert cell_with(split=f"{BY_BRIGHTNESS}[::-1]").id != first_id == cell_with(labels="None  # a comment").id
    assert described["inputs"]["partition"] == "own.py:Own" and str(tmp_path) not in str(described)


@pytest.mark.parametrize(
    ("split", "labels", "message"),
    [
        (
            "[range(1, 700), range(700, 1437)]",
            "None",
            "own.py:5: `split` loses 1 of the 1,437 images, such as that at position 0",
        ),
        ("[range(701), range(700, 1437)]", "None", "own.py:5: `split` repeats 1 of the 1,437 images"),
        ("[range(1437)]", "None", "own.py:5: `split` returns 1 shards, but `clients` is 2"),
        ("[pool.labels < 5, pool.labels >= 5]", "None", "own.py:5: `split` must give images as a flat array of whole"),
        ("[range(700), range(700, 1438)]", "None", "own.py:5: `split` gives positions from 700 to 1437"),
        ("None", "None", "own.py:5: `split` must return a list"),
        ("1 / 0", "None", "own.py:6: ZeroDivisionError"),
        (BY_BRIGHTNESS, "[0] * count", "own.py:8: `choose_labels` must return 144 different images"),
    ],
)
def test_a_faulty_partition_is_refused_with_both_files_lines(fedbench, split, labels, message):
    Path("own.py").write_text(OWN.format(split=split, labels=labels))
    Path("s.yaml").write_text(
        "rows: {A: {method: fedavg}}\nbase: {dataset: digits, clients: 2, labeled: 0.1, partition: own.py}"
    )
    outcome = fedbench("check", "s.yaml")
    assert (outcome.status, "s.yaml:2: " in outcome.err, message in outcome.err) == (2, True, True), outcome.err


SOURCE = """import numpy as np
import pandas as pd
from fedbench import DataSource

class Noise(DataSource):
    mirror = True

    def read(self):
        x, y = np.random.rand(40, 6, 6), pd.Series(["b", "a"] * 20, dtype=object)
        return {returned}
"""


def test_an_own_source_is_read_like_an_npz_file_and_is_the_same_in_every_command(fedbench):
    arrays = "dict(x_train=x[:30], y_train=y[:30], x_test=x[30:], y_test=y[30:], client_train=np.arange(30) % 3)"
    Path("noise.py").write_text(SOURCE.format(returned=arrays))
    first, second = (make_cell(dataset="noise.py", train_size=30, test_size=10).data for _ in range(2))
    assert first == second and (first.class_names, first.clients, first.mirror) == (("a", "b"), 3, True)

    Path("own.py").write_text(OWN.format(split=BY_BRIGHTNESS, labels="None"))
    Path("s.yaml").write_text(
        "rows: {A: {method: fedavg, dataset: noise.py, partition: own.py, clients: 2, rounds: 1}}"
    )
    assert fedbench("run", "s.yaml").status == 0
    assert pd.read_csv("runs/s/paper/results.csv").labels.tolist() == [30]


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("x, y", "noise.py:8: what `read` returns is no dataset: it is a tuple"),
        ("dict(x_train=x, y_train=y)", "noise.py:8: what `read` returns is no dataset: it lacks x_test, y_test"),
        ("open('missing.csv')", "noise.py:10: FileNotFoundError"),
    ],
)
def test_a_faulty_source_is_refused_at_its_line(fedbench, returned, message):
    Path("noise.py").write_text(SOURCE.format(returned=returned))
    catalog.forget()
    assert message in fedbench("data", "partition", "noise.py").err
