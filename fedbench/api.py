"""The commands as Python functions. Cells run in processes of their own, so a script needs no `__main__` guard."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from fedbench.commands import actions
from fedbench.commands import clean as cleaning
from fedbench.commands import status as statuses
from fedbench.commands.terminal import console
from fedbench.config import suite as suites
from fedbench.config.plan import Selection
from fedbench.core.errors import InputError
from fedbench.core.files import DEFAULT_OUT, default_data_dir, expand_home
from fedbench.execution.messages import DEFAULT_GPU_MODE
from fedbench.execution.session import Resources
from fedbench.execution.time_limit import TimeLimit
from fedbench.plugins import dataset_cache, loader
from fedbench.store import Store

Suite = str | Path | Mapping[str, Any]
Names = str | Sequence[str]
Values = Mapping[str, Any] | Sequence[str]
Duration = str | float | timedelta


def run(
    suite: Suite,
    *,
    scale: str = "paper",
    set: Values = (),
    rows: Names = (),
    columns: Names = (),
    out: str | Path = DEFAULT_OUT,
    jobs: int | None = None,
    device: str = "auto",
    gpu_mode: str = DEFAULT_GPU_MODE,
    cluster: str | Path | None = None,
    data_dir: str | Path | None = None,
    tuned: bool = False,
    versus: str | None = None,
    target: float | None = None,
    dry_run: bool = False,
    debug: bool = False,
    time_limit: Duration | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Runs a suite's missing cells. Returns a line for each row, column and seed, as in `results.csv`.

    `suite` is a file, a built-in name, or a dict of a file's content. `set` maps KEY or ROW.KEY to a value. Bad input
    raises `InputError`. A cell that fails or diverges raises nothing, and shows in `status`. With `debug`, a failure is
    raised. `time_limit` is a text such as "50m", or seconds, and `attrs["work_remains"]` says whether it left work.
    """
    resources = _resources(out, data_dir, device, jobs, gpu_mode, cluster)
    resources = replace(resources, debug=debug, time_limit=TimeLimit.parse(time_limit))
    selection = replace(_selection(scale, set, rows, columns), versus=versus, target=target)
    outcome = actions.run(_suite(suite), selection, tuned, resources, console(quiet), dry_run)
    failures = {cell: {"status": "failed", "error": error} for cell, error in outcome.unrecorded.items()}
    lines = outcome.table.lines() if outcome.table else []
    results = pd.DataFrame([line | failures.get(line["cell"], {}) for line in lines])
    results.attrs["work_remains"] = outcome.work_remains
    return results


def tune(
    suite: Suite,
    *,
    trials: int = 20,
    prune: bool = False,
    scale: str = "paper",
    set: Values = (),
    rows: Names = (),
    columns: Names = (),
    out: str | Path = DEFAULT_OUT,
    jobs: int | None = None,
    device: str = "auto",
    gpu_mode: str = DEFAULT_GPU_MODE,
    cluster: str | Path | None = None,
    data_dir: str | Path | None = None,
    time_limit: Duration | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Searches each row's options on validation data. Returns a line for each row, column and trial."""
    resources = _resources(out, data_dir, device, jobs, gpu_mode, cluster)
    resources = replace(resources, time_limit=TimeLimit.parse(time_limit))
    selection = _selection(scale, set, rows, columns)
    studies, work_remains = actions.tune(
        _suite(suite), selection, trials, prune, resources, console(quiet), dry_run=False
    )
    results = pd.DataFrame(
        trial.values
        | {"row": row, "column": column, "trial": trial.number, "status": trial.status}
        | {"validation_accuracy": trial.score, "best": trial is study.best, "cell": trial.cell.id}
        for study in studies
        for row, column in study.places
        for trial in study.trials
    )
    results.attrs["work_remains"] = work_remains
    return results


def leaderboard(
    suite: Suite,
    *,
    to: str | Path = "leaderboards",
    scale: str | None = None,
    set: Values = (),
    rows: Names = (),
    columns: Names = (),
    out: str | Path = DEFAULT_OUT,
    tuned: bool = False,
    versus: str | None = None,
    target: float | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Writes a suite's pages from stored results. Returns a line for each scale, row and column, over the seeds."""
    selection = replace(_selection("paper", set, rows, columns), versus=versus, target=target)
    store = Store(expand_home(out))
    tables = actions.leaderboard([_suite(suite)], scale, selection, tuned, store, expand_home(to), console(quiet))
    return pd.DataFrame([line for table in tables for line in table.summaries()])


def status(
    suite: str | Path | None = None,
    *,
    out: str | Path = DEFAULT_OUT,
    data_dir: str | Path | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Shows the cells' progress, even while another process runs them. Returns a line for each entry and seed."""
    found = statuses.read(Store(expand_home(out)), _data_dir(data_dir), None if suite is None else str(suite))
    statuses.show(found, console(quiet))
    cells = _frame(found.cells, statuses.CellStatus)
    cells.attrs["disk"] = found.disk
    return cells


def clean(
    *, yes: bool = False, out: str | Path = DEFAULT_OUT, data_dir: str | Path | None = None, quiet: bool = False
) -> pd.DataFrame:
    """Returns a line for each failed cell, cell of older code and stale cache. With `yes`, it also deletes them."""
    items = cleaning.clean(Store(expand_home(out)), _data_dir(data_dir), yes)
    cleaning.show(items, console(quiet), yes)
    return _frame(items, cleaning.Item)


def _frame(lines: Sequence[object], kind: type) -> pd.DataFrame:
    return pd.DataFrame([vars(each) for each in lines], columns=[each.name for each in fields(kind)])


def _data_dir(given: str | Path | None) -> Path:
    return expand_home(given) if given else default_data_dir()


def _suite(suite: Suite) -> suites.Suite:
    if file := loader.running():
        advice = "Move the class to a file of its own, or the call under `if __name__ == '__main__':`."
        raise InputError(f"{Path(file).name} calls FedBench whenever it is loaded as a method or model. {advice}")
    return suites.from_mapping(suite, Path("suite")) if isinstance(suite, Mapping) else suites.load(expand_home(suite))


def _selection(scale: str, values: Values, rows: Names, columns: Names) -> Selection:
    if isinstance(values, Mapping):
        values = [
            f"{key}={json.dumps(value, default=suites.as_plain, ensure_ascii=False)}" for key, value in values.items()
        ]
    return Selection(scale, *([names] if isinstance(names, str) else names for names in (values, rows, columns)))  # type: ignore[arg-type]


def _resources(
    out: str | Path, data_dir: str | Path | None, device: str, jobs: int | None, mode: str, cluster: str | Path | None
) -> Resources:
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    data_dir = _data_dir(data_dir)
    dataset_cache.keep_in(data_dir)
    return Resources(Store(expand_home(out)), data_dir, str(device), jobs, mode, str(cluster) if cluster else None)
