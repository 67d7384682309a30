"""The published leaderboards: records of the built-in suites, and the pages generated from them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from fedbench.commands import merge, study_plots
from fedbench.commands.archive import Archive
from fedbench.config import suite as suites
from fedbench.config import tuned
from fedbench.config.plan import Plan, Planner, Selection
from fedbench.core.errors import InputError
from fedbench.core.files import RECORDS, write_text
from fedbench.plugins import registry
from fedbench.reports import index, writing
from fedbench.reports.table import Table
from fedbench.store import FINISHED, Store
from fedbench.tuning import planning, report
from fedbench.tuning.study import Study

_UNPUBLISHED_SUITES, _UNPUBLISHED_SCALES = ("quickstart",), ("smoke",)


@dataclass
class _ScaledSuite:
    """A built-in suite at one scale. Planning is slow, so each of its plans is made once."""

    planner: Planner
    records: Archive

    @property
    def name(self) -> str:
        return self.planner.suite.name

    @property
    def tuned_folder(self) -> Path:
        return self.records.reports(self.name, self.planner.selection.scale)

    @cached_property
    def plans(self) -> list[Plan]:
        """The untuned plan, and then the tuned one if there are tuned values. They must be final by now."""
        planners = [self.planner]
        if (self.tuned_folder / "tuned.yaml").exists():
            planners.append(Planner(self.planner.suite, replace(self.planner.selection, tuned=self.tuned_folder)))
        return [planner.plan() for planner in planners]

    @cached_property
    def tables(self) -> list[Table]:
        """The table of each plan. The records must be complete by now."""
        return [Table(plan, self.records, accept_older_code=True) for plan in self.plans]

    @cached_property
    def pages(self) -> dict[str, Table]:
        """The tables that are published, by their folder."""
        folder = f"{self.name}/{self.planner.selection.scale}"
        untuned, *others = map(_measured, self.tables)
        found = {f"{folder}-tuned": table for table in others if table}
        if not untuned or any(_is_part_of(untuned, table) for table in found.values()):
            return found
        return {folder: untuned} | found

    @cached_property
    def _studies(self) -> list[Study]:
        return planning.studies(self.planner, prune=False) if self.planner.suite.tune else []

    def finished_studies(self, store: Store) -> list[Study]:
        found = []
        for study in (replace(each, trials=[]) for each in self._studies):
            for _ in study.stored_trials(store):
                if trial := study.next_trial(store):
                    study.update_from(trial, store.folder(trial.cell.id).record(), has_run=False)
            found += [study] if study.best and all(trial.status in FINISHED for trial in study.trials) else []
        return found


def publish(origins: Sequence[Store], folder: Path) -> tuple[Counter[str], Path]:
    """Copies records into the published leaderboards and writes the pages. Returns the counts and the index's path.

    It takes only the built-in suites' cells and no weights, so a user's other work stays private.
    """
    _check_index(folder)
    (folder / RECORDS).mkdir(parents=True, exist_ok=True)
    with FileLock(folder / RECORDS / ".lock"):  # Of two commands that rewrite a file, one's records would be lost.
        records = Archive(folder / RECORDS)
        built_in = _built_in(records)
        counts = _add_studies(origins, built_in, records) + _add_tables(origins, built_in, records)
        return counts, _write_pages(built_in, folder)


def write_pages(records: Store, folder: Path) -> Path:
    """Writes every page and returns the path of the index. It trains nothing, and reads no dataset."""
    _check_index(folder)
    return _write_pages(_built_in(Archive(records.root)), folder)


def tables(folder: Path) -> dict[str, Table]:
    """The table of each page of the published leaderboards, by its folder, such as `tau/quick-tuned`."""
    return {place: table for each in _built_in(Archive(folder / RECORDS)) for place, table in each.pages.items()}


def _built_in(records: Archive) -> list[_ScaledSuite]:
    # Loading a suite clears the caches that planning fills, so all are loaded first.
    loaded = [suites.load(path) for name, path in registry.suites().items() if name not in _UNPUBLISHED_SUITES]
    return [
        _ScaledSuite(Planner(suite, Selection(scale)), records)
        for suite in loaded
        for scale in suite.scales
        if scale not in _UNPUBLISHED_SCALES
    ]


def _add_studies(origins: Sequence[Store], built_in: list[_ScaledSuite], records: Archive) -> Counter[str]:
    counts: Counter[str] = Counter()
    for origin in origins:
        studies = [study for each in built_in for study in each.finished_studies(origin)]
        merge.studies(origin, records, (study.id for study in studies))
        counts += merge.cells(origin, records, (trial.cell.id for study in studies for trial in study.trials))
    finished = [(each, studies) for each in built_in if (studies := each.finished_studies(records))]
    if finished:
        records.save(studies={study.id: each.name for each, studies in reversed(finished) for study in studies})
    for each, studies in finished:  # Published values come from the studies, never from a file edited by hand.
        tuned.write(report.findings(studies, each.planner), each.tuned_folder)
    return counts


def _add_tables(origins: Sequence[Store], built_in: list[_ScaledSuite], records: Archive) -> Counter[str]:
    counts: Counter[str] = Counter()
    for origin in origins:
        theirs = (Table(plan, origin, accept_older_code=True) for each in built_in for plan in each.plans)
        counts += merge.cells(origin, records, (cell_id for table in theirs for cell_id in _ids(table)))
    # A cell that several suites share is stored with the first whose page shows it, or else with the first.
    users = [table for each in built_in for table in each.pages.values()]
    users += [table for each in built_in for table in each.tables]
    records.save(cells={cell_id: table.plan.suite.name for table in reversed(users) for cell_id in _ids(table)})
    return counts


def _ids(table: Table) -> set[str]:
    return {record.cell["id"] for record in table.records}


def _check_index(folder: Path) -> None:
    if (folder / "README.md").exists() and not index.is_index((folder / "README.md").read_bytes()):
        raise InputError(
            f"{folder / 'README.md'} is not a leaderboard index, and would be replaced. Give another --to."
        )


def _write_pages(built_in: list[_ScaledSuite], folder: Path) -> Path:
    pages = {}
    for each in built_in:
        for place, table in each.pages.items():
            studies = each.finished_studies(each.records) if table.plan.selection.tuned else []
            plots = study_plots.draw(studies, table.plan.selection.scale, folder / place)
            pages[writing.write(table, folder / place, plots, compact=True).relative_to(folder).as_posix()] = table
    if not pages:
        raise InputError(f"{folder / RECORDS} holds no record of a built-in suite")
    front = folder / "README.md"
    listed = front.read_text(encoding="utf-8") if front.exists() else ""
    for page in folder.glob("*/*/leaderboard.md"):
        if (path := page.relative_to(folder).as_posix()) not in pages and f"]({path})" in listed:
            _withdraw(page.parent)
    write_text(front, index.markdown(pages))
    return front


def _withdraw(page: Path) -> None:
    """Deletes a page that the records no longer give. Any file of the user's stays, with the folder."""
    for pattern in (*writing.COMPACT_FILES, *study_plots.FILES):
        for file in page.glob(pattern):
            file.unlink()
    with suppress(OSError):
        page.rmdir()
        page.parent.rmdir()


def _is_part_of(untuned: Table, tuned_table: Table) -> bool:
    """Whether an untuned table is only a subset of the tuned one.

    It then has none of the rows that are tuned, or only those whose studies kept the suite's values.
    """
    return untuned.plan.suite.tune.keys().isdisjoint(untuned.rows) or _ids(untuned) < _ids(tuned_table)


def _measured(whole: Table) -> Table | None:
    """The table cut down to what has been measured, or None if nothing has.

    It keeps the columns in which a ranked row has a record, and the rows that have a record in those columns. The list
    of seeds ends at the last seed with a record.
    """
    plan, suite = whole.plan, whole.plan.suite
    stored = {
        place: entry for place, entry in whole.entries.items() if entry.records and place not in plan.awaiting_tuning
    }
    ranked = {column for row, column in stored if suite.rows[row].role is None}
    columns = [column for column in whole.columns if column in ranked]
    shown = {(row, column): entry for (row, column), entry in stored.items() if column in ranked}
    rows = [row for row in whole.rows if any((row, column) in shown for column in columns)]
    if not shown or (plan.selection.tuned and plan.tuning.keys().isdisjoint(shown)):
        return None
    all_seeds = suite.seeds_at(plan.selection.scale)
    seeds = all_seeds[: 1 + max(all_seeds.index(seed) for entry in shown.values() for seed in entry.records)]
    if (seeds, rows, columns) == (all_seeds, whole.rows, whole.columns):
        return whole
    selection = replace(
        plan.selection,
        assignments=[f"seeds={seeds}"] if seeds != all_seeds else [],
        rows=rows if rows != whole.rows else [],
        columns=columns if columns != whole.columns else [],
    )
    return Table(Planner(suite, selection).plan(), whole.store, accept_older_code=True)
