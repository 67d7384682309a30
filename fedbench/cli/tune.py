"""The `fedbench tune` command."""

from typing import Annotated

from typer import Exit, Option

from fedbench.cli import common

MAX_TRIALS = 1000  # The sampler's time grows with the cube of the trials.


def tune(
    suite: common.SuiteName,
    trials: Annotated[int, Option(metavar="N", min=1, max=MAX_TRIALS, help="Trials of each study, in all.")] = 20,
    prune: Annotated[bool, Option("--prune", help="Stop a trial that is below the median halfway.")] = False,
    scale: common.Scale = "paper",
    assignments: common.Assignments = None,
    rows: common.Rows = None,
    columns: common.Columns = None,
    out: common.Out = common.DEFAULT_OUT,
    jobs: common.Jobs = None,
    device: common.Device = "auto",
    data_dir: common.DataDir = common.DEFAULT_DATA_DIR,
    dry_run: Annotated[bool, Option("--dry-run", help="Count the missing trials and estimate their time.")] = False,
) -> None:
    """Search for each row's best options with Optuna, on validation data."""
    from fedbench.config import tuned
    from fedbench.config.plan import Planner, Selection
    from fedbench.config.suite import load
    from fedbench.execution.session import Resources
    from fedbench.results import render
    from fedbench.results.store import Store
    from fedbench.tuning import planning, report
    from fedbench.tuning.tuner import Tuner

    console, store = common.console(), Store(out)
    planner = Planner(load(suite), Selection(scale, assignments or (), rows or (), columns or ()))
    studies = planning.studies(planner, prune)
    for notice in planner.notices():
        console.print(notice, soft_wrap=True)
    if untuned := [row for row in planner.rows if row not in planner.suite.tune]:
        console.print(f"Not tuned: {', '.join(untuned)}. To tune a row, name it under `tune`.", soft_wrap=True)
    if prune and any(study.pause_round is None for study in studies):
        console.print("--prune cannot act where the first half of a run has no evaluation.", soft_wrap=True)
    with common.resumable(console):
        Tuner(studies, trials, Resources(store, data_dir, device, jobs)).run(planner, console, dry_run)
    if dry_run:
        return

    folder = store.views(planner.suite.name, scale)
    written = [tuned.write(report.findings(studies, planner), folder), *report.draw(studies, scale, folder)]
    render.show(report.grid(studies), console)
    console.print(f"\nWrote {', '.join(str(path) for path in written)}", soft_wrap=True)
    report.copy_to_optuna(studies, store)
    if any(study.best is None or "failed" in (trial.status for trial in study.trials) for study in studies):
        raise Exit(1)
