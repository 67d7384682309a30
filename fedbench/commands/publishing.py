"""The published leaderboards: records of the built-in suites, and the pages generated from them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fedbench.commands import merge
from fedbench.config import suite as suites
from fedbench.config import tuned
from fedbench.config.plan import Planner, Selection
from fedbench.core.errors import InputError
from fedbench.core.files import RECORDS, write_text
from fedbench.plugins import registry
from fedbench.reports import index, writing
from fedbench.reports.table import Table
from fedbench.store import FINISHED, Store
from fedbench.tuning import planning, report
from fedbench.tuning.study import Study

_UNPUBLISHED_SUITES, _UNPUBLISHED_SCALES = ("quickstart",), ("smoke",)


def add(origin: Store, folder: Path) -> Counter[str]:
    """Copies records into the published leaderboards.

    It takes only the built-in suites' cells and no weights, so a user's other work stays private.
    """
    records, ids = Store(folder / RECORDS), []
    for planner in _planners():
        studies = _finished_studies(planner, origin)
        merge.studies(origin, records, (study.id for study in studies))
        ids += [trial.cell.id for study in studies for trial in study.trials]
    counts = merge.cells(origin, records, ids, with_weights=False)

    for planner in _planners():
        # Published values come from the studies, never from a file edited by hand.
        if studies := _finished_studies(planner, records):
            tuned.write(report.findings(studies, planner), records.reports(planner.suite.name, planner.selection.scale))
    tables = (Table(planner.plan(), origin, accept_older_code=True) for planner in _with_tuned(records))
    ids = [record.cell["id"] for table in tables for record in table.records]
    return counts + merge.cells(origin, records, ids, with_weights=False)


def write_pages(records: Store, folder: Path) -> Path:
    """Writes every page and returns the path of the index. It trains nothing, and reads no dataset."""
    if (folder / "README.md").exists() and not index.is_index((folder / "README.md").read_bytes()):
        raise InputError(
            f"{folder / 'README.md'} is not a leaderboard index, and would be replaced. Give another --to."
        )
    pages = {}
    for place, planner, table in _published(records):
        studies = _finished_studies(planner, records) if planner.selection.tuned else []
        plots = report.draw(studies, planner.selection.scale, folder / place)
        titled = {f"Study: {study.name}": plot.name for study, plot in zip(studies, plots, strict=True)}
        pages[writing.write(table, folder / place, titled).relative_to(folder).as_posix()] = table
    if not pages:
        raise InputError(f"{records.root} holds no record of a built-in suite")
    write_text(folder / "README.md", index.markdown(pages))
    return folder / "README.md"


def tables(records: Store) -> dict[str, Table]:
    """Each page's table, by its folder, such as `tau/quick-tuned`."""
    return {place: table for place, _, table in _published(records)}


def _published(records: Store) -> Iterator[tuple[str, Planner, Table]]:
    for planner in _with_tuned(records):
        table, selection = _measured(planner, records), planner.selection
        if table and not _is_part_of_tuned_page(table, records):
            yield f"{planner.suite.name}/{selection.scale}{'-tuned' * bool(selection.tuned)}", planner, table


def _is_part_of_tuned_page(table: Table, records: Store) -> bool:
    """Whether an untuned table is only a subset of the tuned page, because it has none of the rows that are tuned."""
    suite, selection = table.plan.suite, table.plan.selection
    return suite.tune.keys().isdisjoint(table.rows) and _is_tuned(records.reports(suite.name, selection.scale))


def _is_tuned(folder: Path) -> bool:
    return (folder / "tuned.yaml").exists()


def _planners() -> Iterator[Planner]:
    for suite in (suites.load(path) for name, path in registry.suites().items() if name not in _UNPUBLISHED_SUITES):
        yield from (Planner(suite, Selection(scale)) for scale in suite.scales if scale not in _UNPUBLISHED_SCALES)


def _with_tuned(records: Store) -> Iterator[Planner]:
    for planner in _planners():
        yield planner
        folder = records.reports(planner.suite.name, planner.selection.scale)
        if _is_tuned(folder):
            yield Planner(planner.suite, replace(planner.selection, tuned=folder))


def _finished_studies(planner: Planner, store: Store) -> list[Study]:
    found = []
    for study in planning.studies(planner, prune=False) if planner.suite.tune else ():
        for _ in study.stored_trials(store):
            if trial := study.next_trial(store):
                study.update_from(trial, store.folder(trial.cell.id).record(), has_run=False)
        found += [study] if study.best and all(trial.status in FINISHED for trial in study.trials) else []
    return found


def _measured(planner: Planner, records: Store) -> Table | None:
    """The table cut down to what has been measured, or None if nothing has.

    It keeps the columns in which a ranked row has a record, and the rows that have a record in those columns. The list
    of seeds ends at the last seed with a record.
    """
    whole, suite = Table(planner.plan(), records, accept_older_code=True), planner.suite
    stored = {
        place: entry
        for place, entry in whole.entries.items()
        if entry.records and place not in whole.plan.awaiting_tuning
    }
    ranked = {column for row, column in stored if suite.rows[row].role is None}
    columns = [column for column in whole.columns if column in ranked]
    shown = {(row, column): entry for (row, column), entry in stored.items() if column in ranked}
    rows = [row for row in whole.rows if any((row, column) in shown for column in columns)]
    if not shown or (planner.selection.tuned and whole.plan.tuning.keys().isdisjoint(shown)):
        return None
    seeds = planner.seeds[: 1 + max(planner.seeds.index(seed) for entry in shown.values() for seed in entry.records)]
    selection = replace(
        planner.selection,
        assignments=[f"seeds={seeds}"] if seeds != planner.seeds else [],
        rows=rows if rows != whole.rows else [],
        columns=columns if columns != whole.columns else [],
    )
    return Table(Planner(suite, selection).plan(), records, accept_older_code=True)
