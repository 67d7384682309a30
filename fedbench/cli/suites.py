"""The commands that work on suites."""

from typing import Annotated

from typer import Argument, Exit, Option

from fedbench.cli import common
from fedbench.core.errors import InputError
from fedbench.core.files import RECORDS
from fedbench.execution.messages import DEFAULT_GPU_MODE

WORK_REMAINS = 3

Tuned = Annotated[bool, Option("--tuned", help="Use the options that `fedbench tune` found.")]
Versus = Annotated[str | None, Option(metavar="ROW", help="Add paired differences against this row.")]
Target = Annotated[
    float | None,
    Option(metavar="ACCURACY", help="Add the rounds and bytes that each row needs to reach this percentage."),
]


def run(
    suite: common.SuiteName,
    scale: common.Scale = "paper",
    assignments: common.Assignments = None,
    rows: common.Rows = None,
    columns: common.Columns = None,
    out: common.Out = common.DEFAULT_OUT,
    jobs: common.Jobs = None,
    device: common.Device = "auto",
    gpu_mode: common.GpuMode = DEFAULT_GPU_MODE,
    cluster: common.Cluster = None,
    data_dir: common.DataDir = common.DEFAULT_DATA_DIR,
    tuned: Tuned = False,
    versus: Versus = None,
    target: Target = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the missing cells and estimate their time.")] = False,
    debug: Annotated[
        bool, Option("--debug", help="Run the cells in this process, for a debugger or a profiler.")
    ] = False,
    time_limit: common.TimeLimit = None,
) -> None:
    """Run a suite's missing cells, then print its table."""
    limit = common.start_clock(time_limit)
    with common.resumable() as console:
        from fedbench.commands import actions
        from fedbench.config.plan import Selection
        from fedbench.config.suite import load
        from fedbench.execution.session import Resources
        from fedbench.store import Store

        selection = Selection(scale, assignments or (), rows or (), columns or (), versus=versus, target=target)
        resources = Resources(Store(out), data_dir, device, jobs, gpu_mode, cluster, debug, limit)
        outcome = actions.run(load(suite), selection, tuned, resources, console, dry_run)
    if outcome.work_remains:
        raise Exit(WORK_REMAINS)
    if not (dry_run or outcome.is_clean):
        raise Exit(1)


def tune(
    suite: common.SuiteName,
    trials: Annotated[int, Option(metavar="N", help="Total trials per study, counting stored ones.")] = 20,
    prune: Annotated[bool, Option("--prune", help="Stop a trial that is below the median halfway.")] = False,
    scale: common.Scale = "paper",
    assignments: common.Assignments = None,
    rows: common.Rows = None,
    columns: common.Columns = None,
    out: common.Out = common.DEFAULT_OUT,
    jobs: common.Jobs = None,
    device: common.Device = "auto",
    gpu_mode: common.GpuMode = DEFAULT_GPU_MODE,
    cluster: common.Cluster = None,
    data_dir: common.DataDir = common.DEFAULT_DATA_DIR,
    dry_run: Annotated[bool, Option("--dry-run", help="Count the missing trials and estimate their time.")] = False,
    time_limit: common.TimeLimit = None,
) -> None:
    """Search for each row's best options with Optuna, on validation data."""
    limit = common.start_clock(time_limit)
    with common.resumable() as console:
        from fedbench.commands import actions
        from fedbench.config.plan import Selection
        from fedbench.config.suite import load
        from fedbench.execution.session import Resources
        from fedbench.store import Store

        selection = Selection(scale, assignments or (), rows or (), columns or ())
        resources = Resources(Store(out), data_dir, device, jobs, gpu_mode, cluster, time_limit=limit)
        studies, work_remains = actions.tune(load(suite), selection, trials, prune, resources, console, dry_run)
    if work_remains:
        raise Exit(WORK_REMAINS)
    failed = any(study.best is None or "failed" in (trial.status for trial in study.trials) for study in studies)
    if failed and not dry_run:
        raise Exit(1)


def leaderboard(
    suites: Annotated[list[str] | None, Argument(metavar="SUITE...", help="Files, or built-in suites.")] = None,
    to: common.To = common.DEFAULT_TO,
    published: Annotated[bool, Option("--published", help="Rewrite all pages from --to's records.")] = False,
    scale: Annotated[str | None, Option(metavar="NAME", help="Default: every scale that has results.")] = None,
    assignments: common.Assignments = None,
    rows: common.Rows = None,
    columns: common.Columns = None,
    out: common.Out = common.DEFAULT_OUT,
    tuned: Tuned = False,
    versus: Versus = None,
    target: Target = None,
    data_dir: common.HiddenDataDir = common.DEFAULT_DATA_DIR,
) -> None:
    """Write Markdown, figures, CSV and LaTeX from stored results. It trains nothing."""
    from fedbench.commands import actions
    from fedbench.config.plan import Selection
    from fedbench.config.suite import load
    from fedbench.store import Store

    if published:
        from fedbench.commands import publishing
        from fedbench.reports import render

        compares = versus is not None or target is not None
        if suites or scale or assignments or rows or columns or tuned or compares or out != common.DEFAULT_OUT:
            raise InputError("--published writes every page from its own records, and takes only --to")
        render.say(f"Wrote {publishing.write_pages(Store(to / RECORDS), to)}", common.console())
        return
    if not suites:
        raise InputError("name a suite, or give --published")
    selection = Selection(
        assignments=assignments or (), rows=rows or (), columns=columns or (), versus=versus, target=target
    )
    actions.leaderboard([load(each) for each in suites], scale, selection, tuned, Store(out), to, common.console())
