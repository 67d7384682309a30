"""The commands that work on suites."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fedbench.cli import common
from fedbench.errors import InputError

Tuned = Annotated[bool, Option("--tuned", help="Use the options that `fedbench tune` found.")]


def run(
    suite: common.SuiteName,
    scale: common.Scale = "paper",
    assignments: common.Assignments = None,
    rows: common.Rows = None,
    columns: common.Columns = None,
    out: common.Out = common.DEFAULT_OUT,
    jobs: common.Jobs = None,
    device: common.Device = "auto",
    data_dir: common.DataDir = common.DEFAULT_DATA_DIR,
    tuned: Tuned = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the missing cells and estimate their time.")] = False,
) -> None:
    """Run a suite's missing cells, then print its table."""
    from fedbench.config.plan import Planner, Selection
    from fedbench.config.suite import load
    from fedbench.execution import coordinator
    from fedbench.execution.session import Resources
    from fedbench.results import page, render, views
    from fedbench.results.store import Store
    from fedbench.results.table import Table

    console, store = common.console(), Store(out)
    loaded = load(suite)
    folder = store.views(loaded.name, scale)
    plan = Planner(
        loaded, Selection(scale, assignments or (), rows or (), columns or (), folder if tuned else None)
    ).plan()
    for notice in plan.notices + plan.unpaired:
        console.print(notice, soft_wrap=True)
    with common.resumable(console):
        coordinator.run(plan, Resources(store, data_dir, device, jobs), console, dry_run)
    if dry_run:
        return

    table = Table(plan, store)
    written = views.write(table, folder)
    summary = page.compose(table)
    console.print(f"\n{summary.title}\n{summary.scale}", soft_wrap=True)
    for grid in summary.grids:
        if grid.is_headline:
            render.show(grid, console)
    console.print(f"\nThe full leaderboard is in {written}", soft_wrap=True)
    if failed := [record.cell["id"] for record in table.records if record.status == "failed"]:
        where = store.folder(failed[0]).path
        console.print(f"Cells that failed: {len(failed)}. The same command retries them. See {where}", soft_wrap=True)
    if failed or any(record.status == "diverged" for record in table.records):
        raise Exit(1)


def leaderboard(
    suites: Annotated[list[str], Argument(metavar="SUITE...", help="Suite files, or names of built-in suites.")],
    to: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Where the pages go.")] = Path("leaderboards"),
    scale: Annotated[str | None, Option(metavar="NAME", help="Default: every scale that has results.")] = None,
    assignments: common.Assignments = None,
    rows: common.Rows = None,
    columns: common.Columns = None,
    out: common.Out = common.DEFAULT_OUT,
    tuned: Tuned = False,
    data_dir: common.UnusedDataDir = None,
) -> None:
    """Write Markdown, figures, CSV and LaTeX from stored results. It trains nothing."""
    from fedbench.config.plan import Planner, Selection
    from fedbench.config.suite import load
    from fedbench.results import views
    from fedbench.results.store import Store
    from fedbench.results.table import Table

    store, tables = Store(out), []
    for suite in [load(reference) for reference in suites]:
        scales = [scale] if scale else list(suite.scales)
        if tuned:  # If no scale is tuned, planning the first one says what to run.
            scales = [name for name in scales if (store.views(suite.name, name) / "tuned.yaml").exists()] or scales
        found = []
        for name in scales:
            tuned_in = store.views(suite.name, name) if tuned else None
            plan = Planner(suite, Selection(name, assignments or (), rows or (), columns or (), tuned_in)).plan()
            found.append(Table(plan, store, accept_older_code=True))
        found = [table for table in found if any(record.result for record in table.records)]
        if not found:
            raise InputError(
                f"{out} has no results for {suite.name}{f' at {scale} scale' if scale else ''}. "
                "Run it first, or repeat here the --out and --set of the run."
            )
        tables += found
    for table in tables:
        written = views.write(table, to / table.plan.suite.name / (table.plan.selection.scale + "-tuned" * tuned))
        common.console().print(f"Wrote {written}", soft_wrap=True)


def check(
    suite: common.SuiteName, assignments: common.Assignments = None, data_dir: common.UnusedDataDir = None
) -> None:
    """Validate a suite at all its scales. It trains and downloads nothing."""
    from fedbench.config.plan import Planner, Selection
    from fedbench.config.suite import load

    loaded = load(suite)
    plans = {scale: Planner(loaded, Selection(scale, assignments or ())).plan() for scale in loaded.scales}
    cells = ", ".join(f"{len(plan.distinct)} at {scale} scale" for scale, plan in plans.items())
    size = f"Rows: {len(loaded.rows)}. Columns: {len(loaded.columns)}. Cells: {cells}."
    common.console().print(f"{loaded.name} is valid. {size}", soft_wrap=True)
