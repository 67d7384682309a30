"""What `run`, `tune` and `leaderboard` do, for the command line and for Python alike."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from fedbench.config import tuned as tuned_values
from fedbench.config.plan import Plan, Planner, Selection
from fedbench.config.suite import Suite
from fedbench.core import packages
from fedbench.core.errors import InputError
from fedbench.core.files import RECORDS
from fedbench.data import summary
from fedbench.execution import coordinator
from fedbench.execution.in_process import like_a_worker
from fedbench.execution.session import Resources
from fedbench.execution.time_limit import TimeIsUp, until
from fedbench.plugins import registry
from fedbench.reports import page, render, writing
from fedbench.reports.table import Table
from fedbench.store import Store

if TYPE_CHECKING:
    from fedbench.tuning.study import Study

_CONTINUE = "The same command continues from the checkpoints."


@dataclass
class Outcome:
    table: Table | None = None  # None if the time was up before the records were read
    unrecorded: dict[str, str] = field(default_factory=dict)  # cell id -> a failure that could not be stored
    work_remains: bool = False  # because of the time limit

    @property
    def is_clean(self) -> bool:
        records = self.table.records if self.table else []
        return not self.unrecorded and all(record.status == "done" for record in records)


def run(
    suite: Suite, selection: Selection, tuned: bool, resources: Resources, console: Console, dry_run: bool
) -> Outcome:
    store, limit, outcome = resources.store, resources.time_limit, Outcome()
    folder = store.reports(suite.name, selection.scale)
    try:
        with like_a_worker() if resources.debug else nullcontext(), until(resources.deadline):
            plan = Planner(suite, replace(selection, tuned=folder if tuned else None)).plan()
            _check_tuned(plan)
            for notice in _own_data(plan) + plan.notices + plan.cautions:
                render.say(notice, console)
            ending = coordinator.run(plan, resources, console, dry_run)
    except TimeIsUp:
        render.say("The time limit was reached before any cell could start. Give a longer one.", console)
        return Outcome(work_remains=True)

    outcome.unrecorded, outcome.work_remains = ending.unrecorded, ending.unfinished > 0
    try:
        with until(limit.reports_end if limit else None):
            outcome.table = Table(plan, store)
            if not dry_run:
                _report(outcome.table, ending.unrecorded, store, folder, console)
    except TimeIsUp:
        outcome.work_remains = True
        render.say("The time limit left no time to write all the reports. The same command writes them.", console)
    if ending.unfinished:
        render.say(f"Stopped for the time limit. Cells left: {ending.unfinished}. {_CONTINUE}", console)
        if not ending.is_prepared:
            render.say("All the time went into preparing the data. Any features extracted so far are kept.", console)
        elif not ending.has_saved:
            render.say("No cell reached a checkpoint. If that happens again, the limit is too short.", console)
    return outcome


def _report(table: Table, unrecorded: dict[str, str], store: Store, folder: Path, console: Console) -> None:
    shown = page.compose(table)
    for line in ("", shown.title, shown.scale):
        render.say(line, console)
    for grid in shown.grids:
        if grid.is_headline:
            render.show(grid, console)
    console.print()
    if failed := list(dict.fromkeys([*(r.cell["id"] for r in table.records if r.status == "failed"), *unrecorded])):
        where = store.folder(failed[0]).path
        render.say(f"Cells that failed: {len(failed)}. The same command retries them. See {where}", console)
    render.say(f"The full leaderboard is in {writing.write(table, folder)}", console)


def _check_tuned(plan: Plan) -> None:
    """Refuses a tuned table with an untuned row, which would be at an unfair disadvantage."""
    if plan.untuned:
        row, column = plan.untuned[0]
        remedy = "Run `fedbench tune` on it, or select the others with --rows and --columns."
        raise InputError(f"--tuned: the row '{row}' is not tuned in the column '{column}'. {remedy}")


def _own_data(plan: Plan) -> list[str]:
    return [summary.contents(name, data) for name, data in plan.datasets if name not in registry.named_sources()]


def tune(
    suite: Suite, selection: Selection, trials: int, prune: bool, resources: Resources, console: Console, dry_run: bool
) -> "tuple[list[Study], bool]":
    """Returns the studies, and whether work remains because of the time limit."""
    packages.require("optuna", "`tune`")
    from fedbench.tuning import planning  # Optuna is slow to import.
    from fedbench.tuning.tuner import MAX_TRIALS, Tuner

    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"--trials must be from 1 to {MAX_TRIALS:,}, not {trials}")
    limit, studies = resources.time_limit, []
    try:
        with until(resources.deadline):
            planner = Planner(suite, selection)
            studies = planning.studies(planner, prune)
            _announce_studies(studies, planner, prune, console)
            Tuner(studies, trials, resources).run(planner, console, dry_run)
        if not dry_run:
            with until(limit.reports_end if limit else None):
                _report_studies(studies, planner, resources.store, console)
    except TimeIsUp:
        render.say(f"Stopped for the time limit. {_CONTINUE}", console)
        return studies, True
    return studies, False


def _announce_studies(studies: "list[Study]", planner: Planner, prune: bool, console: Console) -> None:
    for notice in planner.notices():
        render.say(notice, console)
    if untuned := [row for row in planner.rows if row not in planner.suite.tune]:
        render.say(f"Not tuned: {', '.join(untuned)}. To tune a row, name it under `tune`.", console)
    if prune and any(study.pause_round is None for study in studies):
        render.say("--prune has no effect on runs with no evaluation in their first half.", console)


def _report_studies(studies: "list[Study]", planner: Planner, store: Store, console: Console) -> None:
    from fedbench.tuning import report

    folder = store.reports(planner.suite.name, planner.selection.scale)
    written = [tuned_values.write(report.findings(studies, planner), folder)]
    written += report.draw(studies, planner.selection.scale, folder)
    render.show(report.grid(studies), console)
    console.print()
    render.say(f"Wrote {', '.join(str(path) for path in written)}", console)
    report.copy_to_optuna(studies, store)


def leaderboard(
    suites: Sequence[Suite],
    scale: str | None,
    selection: Selection,
    tuned: bool,
    store: Store,
    to: Path,
    console: Console,
) -> list[Table]:
    """Writes each suite's leaderboard and returns the tables.

    If `scale` is None, it covers every scale that has results.
    """
    tables = []
    for suite in suites:
        scales = [scale] if scale else list(suite.scales)
        if tuned:  # If no scale is tuned, planning the first raises an error that says what to run.
            scales = [name for name in scales if (store.reports(suite.name, name) / "tuned.yaml").exists()] or scales
        found = []
        for name in scales:
            own = replace(selection, scale=name, tuned=store.reports(suite.name, name) if tuned else None)
            found.append(Table(Planner(suite, own).plan(), store, accept_older_code=True))
        found = [table for table in found if table.old_defaults or any(record.result for record in table.records)]
        if not found:
            raise InputError(
                f"{store.root} has no results for {suite.name}{f' at {scale} scale' if scale else ''}. "
                "Run it first, or repeat here the --out and --set of the run."
            )
        tables += found
    if (to / RECORDS / "cells").is_dir():
        render.say(f"{to} holds the published pages, so yours go to {store.root}.", console)
        store.ensure_writable()
        to = store.root
    for table in tables:
        written = writing.write(table, to / table.plan.suite.name / (table.plan.selection.scale + "-tuned" * tuned))
        for line in (*page.hidden_records(table), f"Wrote {written}"):
            render.say(line, console)
    return tables
