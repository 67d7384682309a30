"""Runs the missing cells of a plan."""

from contextlib import suppress
from dataclasses import dataclass, field

from rich.console import Console

from fedbench.config.plan import Plan
from fedbench.execution.session import Resources, Session
from fedbench.execution.time_limit import TimeIsUp
from fedbench.reports.mlflow.tracking import RunInfo
from fedbench.reports.words import one_line


@dataclass(frozen=True)
class Ending:
    unrecorded: dict[str, str] = field(default_factory=dict)  # cell id -> a failure that could not be stored
    unfinished: int = 0  # the number of cells for which the time limit left no time
    is_prepared: bool = False  # whether the data was ready in time
    has_saved: bool = False  # whether any cell reached a checkpoint or its end


def run(plan: Plan, resources: Resources, console: Console, dry_run: bool = False) -> Ending:
    slots = {slot.cell.id: slot for slot in plan.distinct}
    missing = {key: slot.cell for key, slot in slots.items() if not resources.store.folder(key).is_finished()}
    session = Session(plan.suite, plan.selection.scale, missing, resources, console)
    counts = f"{len(slots) - len(missing)} cells stored, {len(missing)} to run"
    console.print(f"{plan.suite.name}, {plan.selection.scale} scale: {counts}.", soft_wrap=True)
    if dry_run:
        session.announce()
        for key in missing:
            console.print(f"{key}  {one_line(slots[key].label)}", soft_wrap=True)
        return Ending()

    session.describe("run --tuned" if plan.selection.tuned else "run", plan.slots)
    with suppress(TimeIsUp), session:
        for key, slot in slots.items():
            info = RunInfo(key, key, slot.label, {"row": slot.row, "column": slot.column})
            if key in missing:
                session.submit(info, slot.cell)
            else:
                session.settle(info)
        for info in session.stops():
            session.settle(info)
    return Ending(session.unrecorded, len(session.unfinished), session.is_prepared, session.has_saved)
