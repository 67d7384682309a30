"""Runs the missing cells of a plan."""

from rich.console import Console

from fedbench.config.plan import Plan
from fedbench.execution.session import Resources, Session
from fedbench.reports.mlflow.tracking import RunInfo
from fedbench.reports.render import one_line


def run(plan: Plan, resources: Resources, console: Console, dry_run: bool = False) -> dict[str, str]:
    """Returns the failures that could not be stored, by cell id."""
    slots = {slot.cell.id: slot for slot in plan.distinct}
    missing = {key: slot.cell for key, slot in slots.items() if not resources.store.folder(key).is_finished()}
    session = Session(plan.suite, plan.selection.scale, missing, resources, console)
    counts = f"{len(slots) - len(missing)} cells stored, {len(missing)} to run"
    console.print(f"{plan.suite.name}, {plan.selection.scale} scale: {counts}.", soft_wrap=True)
    if dry_run:
        session.announce()
        for key in missing:
            console.print(f"{key}  {one_line(slots[key].label)}", soft_wrap=True)
        return {}

    with session:
        for key, slot in slots.items():
            info = RunInfo(key, key, slot.label, {"row": slot.row, "column": slot.column})
            if key in missing:
                session.submit(info, slot.cell)
            else:
                session.settle(info)
        for info in session.stops():
            session.settle(info)
    return session.unrecorded
