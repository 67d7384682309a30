"""Records that a release wrote must open, whole, in every later one. Never regenerate the files in `stored`."""

import shlex
from pathlib import Path

import pandas as pd

import fedbench as api
from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.reports.table import Table
from fedbench.store import Store

STORED = Path(__file__).parent / "stored"
OLD_READING = ["cross_entropy=masked", "distance=unit", "reconstruction_weight=1"]


def table_of(release, *assignments):
    plan = Planner(suite.load(STORED / release / "suite.yaml"), Selection(assignments=assignments)).plan()
    return Table(plan, Store(STORED / release), accept_older_code=True)


def test_records_of_0_1_0():
    table = table_of("format1", *OLD_READING)
    done, diverged = table.lines()
    assert (done["status"], round(done["accuracy"], 2), done["bytes_up"]) == ("done", 19.72, 294912)
    assert (diverged["status"], diverged["error"]) == ("diverged", "in round 1, the loss of client 0 is 9.26e+13")
    assert [metrics["round"] for metrics in table.records[0].rounds] == [1, 2]


def test_records_of_0_2_0():
    table, then = table_of("0.2.0", *OLD_READING), pd.read_csv(STORED / "0.2.0/results.csv")
    now = pd.DataFrame(table.lines())[then.columns].dropna(axis=1, how="all")
    pd.testing.assert_frame_equal(now, then.dropna(axis=1, how="all"), check_dtype=False)
    current = {row for (row, _), entry in table.entries.items() if not entry.is_outdated}
    assert current == {"FixMatch", "VAE", "Floor"}


def test_an_old_reading_is_never_shown_as_the_new_one_and_the_page_says_how_to_see_it(fedbench):
    where = (STORED / "0.2.0/suite.yaml", "--out", STORED / "0.2.0")
    shown = api.leaderboard(where[0], out=where[2], quiet=True).set_index("row").done
    assert set(shown.index[shown == 0]) == {"Pseudo", "No autoencoder"}

    hints = [line for line in fedbench("leaderboard", *where).out.splitlines() if "before its defaults changed" in line]
    flags = [word for hint in hints for word in shlex.split(hint.partition("`fedbench leaderboard`")[2][:-1])]
    assert fedbench("leaderboard", *where, *flags).status == 0
    assert set(pd.read_csv("leaderboards/suite/paper/results.csv").status) == {"done"}
