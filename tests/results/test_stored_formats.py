"""Records that a release wrote must open, whole, in every later one. Never regenerate the files in `stored`."""

from pathlib import Path

from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.results.store import Store
from fedbench.results.table import Table

STORED = Path(__file__).parent / "stored"


def test_format_1():
    plan = Planner(suite.load(STORED / "format1/suite.yaml"), Selection()).plan()
    table = Table(plan, Store(STORED / "format1"), accept_older_code=True)
    done, diverged = table.lines()
    assert (done["status"], round(done["accuracy"], 2), done["bytes_up"]) == ("done", 19.72, 294912)
    assert (diverged["status"], diverged["error"]) == ("diverged", "in round 1, the loss of client 0 is 9.26e+13")
    assert [metrics["round"] for metrics in table.records[0].rounds] == [1, 2]
