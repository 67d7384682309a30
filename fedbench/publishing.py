"""The published leaderboards: records of the built-in suites, and the pages that those give."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fedbench import registry
from fedbench.config import suite as suites
from fedbench.config import tuned
from fedbench.config.plan import Planner, Selection
from fedbench.errors import InputError
from fedbench.files import RECORDS, write_text
from fedbench.results import index, merge, views
from fedbench.results.store import FINISHED, Store
from fedbench.results.table import Table
from fedbench.tuning import planning, report
from fedbench.tuning.study import Study

_UNPUBLISHED_SUITES, _UNPUBLISHED_SCALES = ("quickstart",), ("smoke",)


def add(origin: Store, folder: Path) -> Counter[str]:
    """Takes only the built-in suites' cells, and no weights, so a user's other work stays private."""
    records, ids = Store(folder / RECORDS), []
    for planner in _planners():
        studies = _finished_studies(planner, origin)
        merge.studies(origin, records, (study.id for study in studies))
        ids += [trial.cell.id for study in studies for trial in study.trials]
    counts = merge.cells(origin, records, ids, with_weights=False)

    for planner in _planners():
        if studies := _finished_studies(planner, records):  # So the values are the studies', and never a hand's.
            tuned.write(report.findings(studies, planner), records.views(planner.suite.name, planner.selection.scale))
    tables = (Table(planner.plan(), origin, accept_older_code=True) for planner in _with_tuned(records))
    ids = [record.cell["id"] for table in tables for record in table.records]
    return counts + merge.cells(origin, records, ids, with_weights=False)


def write_pages(records: Store, folder: Path) -> Path:
    """Returns the index. It trains nothing, and reads no dataset."""
    if (folder / "README.md").exists() and not index.is_index((folder / "README.md").read_bytes()):
        raise InputError(
            f"{folder / 'README.md'} is no index of leaderboards, and would be replaced. Give another --to."
        )
    pages = {}
    for place, planner, table in _published(records):
        studies = _finished_studies(planner, records) if planner.selection.tuned else []
        plots = report.draw(studies, planner.selection.scale, folder / place)
        titled = {f"Study: {study.name}": plot.name for study, plot in zip(studies, plots, strict=True)}
        pages[views.write(table, folder / place, titled).relative_to(folder).as_posix()] = table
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
        if table and not _misstates_tuning(table):
            yield f"{planner.suite.name}/{selection.scale}{'-tuned' * bool(selection.tuned)}", planner, table


def _misstates_tuning(table: Table) -> bool:
    """Whether the page, or one of its rows, would be an untuned one again under a name that says otherwise."""
    if table.plan.selection.tuned and not table.plan.tuning:  # The columns sweep the tuned key.
        return True
    # Untuned, a row such as "τ tuned" repeats the row that it is to be compared with.
    twins = [
        (row, column)
        for (row, column), entry in table.entries.items()
        if sum(table.entries[other, column].cell.id == entry.cell.id for other in table.rows) > 1
    ]
    return any(row in table.plan.suite.tune and (row, column) not in table.plan.tuning for row, column in twins)


def _planners() -> Iterator[Planner]:
    for suite in (suites.load(path) for name, path in registry.suites().items() if name not in _UNPUBLISHED_SUITES):
        yield from (Planner(suite, Selection(scale)) for scale in suite.scales if scale not in _UNPUBLISHED_SCALES)


def _with_tuned(records: Store) -> Iterator[Planner]:
    for planner in _planners():
        yield planner
        folder = records.views(planner.suite.name, planner.selection.scale)
        if (folder / "tuned.yaml").exists():
            yield Planner(planner.suite, replace(planner.selection, tuned=folder))


def _finished_studies(planner: Planner, store: Store) -> list[Study]:
    found = []
    for study in planning.studies(planner, prune=False) if planner.suite.tune else ():
        for _ in study.stored_trials(store):
            if trial := study.next_trial(store):
                study.judge(trial, store.folder(trial.cell.id).record(), has_run=False)
        found += [study] if study.best and all(trial.status in FINISHED for trial in study.trials) else []
    return found


def _measured(planner: Planner, records: Store) -> Table | None:
    """The columns in which a ranked row has a record, and the seeds up to the last that has. No row is left out."""
    whole, suite = Table(planner.plan(), records, accept_older_code=True), planner.suite
    ranked = [(column, entry) for (row, column), entry in whole.entries.items() if suite.rows[row].role is None]
    columns = [name for name in whole.columns if any(entry.records for column, entry in ranked if column == name)]
    if not columns:
        return None
    entries = [entry for (_, column), entry in whole.entries.items() if column in columns]
    seeds = planner.seeds[: 1 + max(planner.seeds.index(seed) for entry in entries for seed in entry.records)]
    selection = replace(
        planner.selection,
        assignments=[f"seeds={seeds}"] if seeds != planner.seeds else [],
        columns=columns if columns != whole.columns else [],
    )
    return Table(Planner(suite, selection).plan(), records, accept_older_code=True)
