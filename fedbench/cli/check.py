"""The `fedbench check` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from fedbench.cli import common


def check(
    subject: Annotated[str, Argument(metavar="SUITE|METHOD", help="A suite, a method's file, or a method's name.")],
    assignments: common.Assignments = None,
    data_dir: common.DataDir = common.DEFAULT_DATA_DIR,
) -> None:
    """Validate a suite without training, or run the conformance checks on a method."""
    from fedbench.plugins import loader, registry

    if loader.split(subject) or (subject.lower() in registry.names("method") and not Path(subject).is_file()):
        _check_methods(subject)
    else:
        _check_suite(subject, assignments or [], data_dir)


def _check_suite(reference: str, assignments: list[str], data_dir: Path) -> None:
    from fedbench.config import scenarios
    from fedbench.config.plan import Planner, Selection
    from fedbench.config.suite import load
    from fedbench.data import summary
    from fedbench.plugins import catalog, registry
    from fedbench.reports.render import say

    suite, console = load(reference, registry.names("method")), common.console()
    plans = {scale: Planner(suite, Selection(scale, assignments)).plan() for scale in suite.scales}
    planned = [slot.cell for plan in plans.values() for slot in plan.distinct]
    at_hand = [cell for cell in planned if not catalog.needs_download(cell.settings.dataset, data_dir)]
    at_hand = [cell for cell in at_hand if not cell.splits_features]
    scenarios.verify(at_hand, lambda cell: catalog.load(cell.settings.dataset, data_dir, cell.settings.image_size))
    cells = ", ".join(f"{len(plan.distinct)} at {scale} scale" for scale, plan in plans.items())
    say(f"{suite.name} is valid. Rows: {len(suite.rows)}. Columns: {len(suite.columns)}. Cells: {cells}.", console)
    for name, data in dict.fromkeys(each for plan in plans.values() for each in plan.datasets):
        say(summary.contents(name, data), console)


def _check_methods(text: str) -> None:
    """Runs the conformance checks on a method, or on every method in a file if no class is named."""
    from fedbench.commands import conformance
    from fedbench.config.values import check_options
    from fedbench.plugins import loader, registry
    from fedbench.reports.render import say

    console, has_failed = common.console(), False
    for reference in registry.methods_in(text):
        check_options(reference)
        for place in registry.method(reference).label_places:
            say(loader.public_name(reference) + ", with labels at the server" * (place == "server"), console)
            for verdict, line in conformance.report(reference, place):
                console.print(f"  {verdict:6}  {line}", soft_wrap=True)
                has_failed |= verdict == "FAILED"
    if has_failed:
        raise Exit(1)
