"""Runs the missing cells of a plan."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from fedbench.config.plan import Plan, Slot
from fedbench.data import catalog
from fedbench.execution import devices, estimate
from fedbench.execution.estimate import Forecast, in_words
from fedbench.execution.pool import Pool
from fedbench.execution.progress import Display
from fedbench.results.store import Store
from fedbench.results.tracking import Mirror

LONG_RUN_SECONDS = 12 * 3600


@dataclass(frozen=True)
class Resources:
    store: Store
    data_dir: Path
    device: str = "auto"
    jobs: int | None = None

    def workers(self, slots: Sequence[Slot]) -> list[str]:
        threads = max((slot.cell.settings.threads for slot in slots), default=1)
        return devices.for_workers(self.device, self.jobs, threads)[: len(slots)]


def run(plan: Plan, resources: Resources, console: Console, dry_run: bool = False) -> None:
    store = resources.store
    missing = [slot for slot in plan.distinct if not store.folder(slot.cell.id).is_finished()]
    workers = resources.workers(missing)
    stored = len(plan.distinct) - len(missing)
    console.print(f"{plan.suite.name}, {plan.selection.scale} scale: {stored} cells stored, {len(missing)} to run.")
    if not dry_run:
        fetch_data(missing, resources.data_dir, console)

    forecast = Forecast(max(1, len(workers)))
    for slot in missing:
        forecast.add(slot.cell.id, estimate.cell_seconds(slot.cell, workers[0]))
    if missing:
        _announce(plan, forecast.seconds_left, workers, console)
    if dry_run:
        for slot in missing:
            console.print(f"{slot.cell.id}  {slot.label}", soft_wrap=True)
        return

    slots = {slot.cell.id: slot for slot in missing}
    with (
        Mirror(store, plan.suite.name, plan.selection.scale, console) as mirror,
        Pool(workers, store, resources.data_dir) as pool,
        Display(console, forecast, len(missing)) as display,
    ):
        for slot in plan.distinct:
            if slot.cell.id in slots:
                pool.submit(slot.cell)
            else:
                mirror.sync(slot)
        for cell, update in pool.updates():
            slot = slots[cell.id]
            forecast.advance(cell.id, update.share_done, time.monotonic())
            if update.new_metrics:
                mirror.sync(slot)
            if update.ended and (record := store.folder(cell.id).record()):
                display.end(slot.label, record)
            else:
                display.advance(slot.label, update.share_done)


def fetch_data(slots: Sequence[Slot], data_dir: Path, console: Console) -> None:
    """Downloads and verifies all that the cells need, so that a missing dataset stops the command before training."""
    references = [slot.cell.settings.dataset for slot in slots]
    references += [str(slot.cell.settings.public) for slot in slots if slot.cell.public_data]
    for reference in dict.fromkeys(references):
        if catalog.needs_download(reference, data_dir):
            console.print(f"Downloading {reference} to {data_dir}.", soft_wrap=True)
        catalog.load(reference, data_dir)


def _announce(plan: Plan, seconds: float, workers: list[str], console: Console) -> None:
    hardware = f"{len(workers)} worker{'s' * (len(workers) > 1)} on {', '.join(dict.fromkeys(workers))}"
    console.print(f"Estimated time: about {in_words(seconds)}, with {hardware}.", soft_wrap=True)
    if seconds > LONG_RUN_SECONDS:
        has_quick = "quick" in plan.suite.scales and plan.selection.scale != "quick"
        advice = " For a smaller table that finishes far sooner, add --scale quick." if has_quick else ""
        resume = "You can stop at any time: the same command continues from the last round."
        console.print(f"That is long on this hardware.{advice} {resume}", style="yellow", soft_wrap=True)
