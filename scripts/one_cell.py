"""A cell of a built-in suite, for the scripts that look inside a method while it trains."""

from fedbench.config.plan import Planner, Selection
from fedbench.config.suite import load
from fedbench.core.files import default_data_dir
from fedbench.plugins import catalog
from fedbench.runner.run import CellRun, load_scenario
from fedbench.training.runtime import Runtime


def start(suite: str, selection: Selection) -> CellRun:
    """The selection's first cell, before its first stage. Nothing of it is stored."""
    cell = Planner(load(suite), selection).plan().slots[0].cell
    names = {data: name for name, data in cell.datasets.items()}
    return CellRun(cell, load_scenario(cell, lambda data: catalog.load(names[data], default_data_dir())), Runtime())
