"""What a leaderboard says, before it is rendered for the terminal, Markdown or LaTeX."""

import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from fedbench.config.plan import Plan
from fedbench.config.suite import PAPER, Layer
from fedbench.data import summary as data_summary
from fedbench.plugins import registry
from fedbench.reports.table import MIN_HEADROOM, Entry, Summary, Table

_FOLDERS = re.compile(r"""\b(dataset|public|encoder|model|init|partition)=(['"]?).*[/\\](?=[^'"])""")
_TIMM = re.compile(r"""\bmodel=['"]?timm/[\w.-]+['"]?$""")
_FEWER_IMAGES = "a smaller form of the suite"
_SCALES = {
    PAPER: "the suite as written",
    "quick": "a small model and a short run, so these figures cannot confirm or refute a paper's",
    "smoke": "it only checks that every cell runs, and its accuracies are meaningless",
}


@dataclass(frozen=True)
class Grid:
    """A table of text. `bold` holds (row, column) positions in `body`."""

    title: str
    caption: str
    header: list[str]
    body: list[list[str]]
    bold: frozenset[tuple[int, int]] = frozenset()
    is_headline: bool = False  # whether `run` prints it
    notes: tuple[str, ...] = ()  # shown below the table


@dataclass(frozen=True)
class Page:
    title: str
    scale: str
    grids: list[Grid]  # The first is the accuracy.
    remarks: list[str]
    command: str


def compose(table: Table) -> Page:
    plan = table.plan
    scale = plan.selection.scale
    given = _without_folders(plan, plan.selection.assignments)
    changes = f" Changed by --set: {', '.join(given)}." if given else ""
    meaning = _FEWER_IMAGES if scale == "quick" and table.is_pretrained else _SCALES.get(scale)
    changes += f" Tuned: {_budgets(plan)}." if plan.tuning else ""
    if table.is_pretrained:
        changes += " Every row is pretrained, so these figures do not compare with those from random weights."
    grids = [
        replace(grid, is_headline=True) for grid in (_accuracy(table), _gain(table), _headroom(table), _tuning(table))
    ]
    grids += [_local(table), *(_readout(table, name) for name in table.readouts)]
    grids += [replace(_reported(table), is_headline=True), _pseudo_labels(table), _collapse(table), _cost(table)]
    remarks = (*_problems(table), *plan.cautions, _scaled_settings(table), plan.suite.notes, _provenance(table))
    return Page(
        title=plan.suite.title,
        scale=f"Scale: {scale}{f' ({meaning})' if meaning else ''}.{changes}",
        grids=[grid for grid in grids if grid.body],
        remarks=[remark for remark in remarks if remark],
        command=command(plan),
    )


def command(plan: Plan) -> str:
    """The command that reproduces this table. It holds no local path."""
    suite, selection = plan.suite, plan.selection
    words = [suite.name if suite.is_built_in else suite.path.name]
    words += ["--scale", selection.scale] if selection.scale != PAPER else []
    for flag, values in (
        ("--set", _without_folders(plan, selection.assignments)),
        ("--rows", selection.rows),
        ("--columns", selection.columns),
    ):
        words += [word for value in values for word in (flag, value)]
    run = shlex.join(["fedbench", "run", *words] + ["--tuned"] * bool(selection.tuned))
    if not (findings := [tuning.finding for tuning in plan.tuning.values() if tuning.finding]):
        return run
    words += ["--trials", str(max(finding.trials for finding in findings))]
    words += ["--prune"] * any(finding.pruned for finding in findings)
    return f"{shlex.join(['fedbench', 'tune', *words])} && {run}"


def _without_folders(plan: Plan, texts: Iterable[str]) -> list[str]:
    hub_names = tuple(name for slot in plan.slots for name in slot.cell.weights.values() if "/" in name)
    return [
        text if text.rstrip("'\"").endswith(hub_names) or _TIMM.search(text) else _FOLDERS.sub(r"\1=\2", text)
        for text in texts
    ]


def _scaled_settings(table: Table) -> str:
    """A sentence on the settings that this scale overrides, since a suite's notes describe it as written."""
    plan = table.plan
    scale = plan.suite.scales[plan.selection.scale]

    def listed(layer: Layer) -> str:
        return ", ".join(_without_folders(plan, (assignments({key: given.plain()}) for key, given in layer.items())))

    parts = [listed(scale.layer)] if scale.layer else []
    parts += [f"for {row}, {listed(scale.rows[row])}" for row in table.rows if scale.rows.get(row)]
    return f"In place of the settings as written, this scale has {'; '.join(parts)}." if parts else ""


def assignments(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}={json.dumps(value)}" for key, value in values.items())


def _grid(table: Table, title: str, caption: str, text: Callable[[str, str], str], marks_lost: bool = True) -> Grid:
    """A grid of `text(row, column)` for each entry, without the rows that have nothing to show."""

    def marked(row: str, column: str) -> str:
        own = text(row, column)
        return f"{own}{_lost_seeds(table.entries[row, column])}" if own and marks_lost else own

    body = [[_row_name(table, row), *(marked(row, column) for column in table.columns)] for row in table.rows]
    return Grid(title, caption, ["Method", *table.columns], [line for line in body if any(line[1:])])


def _lost_seeds(entry: Entry, whose: str = "") -> str:
    """A note on the seeds that diverged or failed, since a mean over the remaining seeds is likely too high."""
    lost = [f"{entry.count(status)} {status}" for status in ("diverged", "failed") if entry.count(status)]
    return f" ({whose}{', '.join(lost)})" if lost else ""


def _lost_by(table: Table, column: str, *roles: str) -> str:
    """A note on the diverged or failed seeds of the floor or the ceiling, from which a difference is computed."""
    rows = {"floor": table.plan.suite.floor, "ceiling": table.plan.suite.ceiling}
    return "".join(_lost_seeds(table.entries[str(rows[role]), column], f"{role}: ") for role in roles)


def _row_name(table: Table, row: str) -> str:
    declared = table.plan.suite.rows[row]
    marks = [declared.role, "public data" if registry.method(declared.method).uses_public else None]
    loaded = {key for column in table.columns for key in table.entries[row, column].cell.weights}
    if not table.is_pretrained and any(table.entries[row, column].cell.is_pretrained for column in table.columns):
        marks.append("pretrained")
    marks += ["saved encoder"] * ("encoder" in loaded)
    marks += dict.fromkeys(
        f"from {at.row}" for column in table.columns if (at := table.entries[row, column].cell.start)
    )
    return f"{row} ({', '.join(filter(None, marks))})" if any(marks) else row


def _accuracy(table: Table) -> Grid:
    scored_on = sorted({"validation" if entry.cell.settings.validation else "test" for entry in table.entries.values()})
    caption = f"Top-1 in percent on the {' or '.join(scored_on)} images after the last round: mean ± sd over n seeds."
    if probes := _probes(table):
        caption += f" Encoders are frozen, and scored by {probes}, fitted on all clients' labeled images together."
    grid = _grid(table, "Accuracy", caption, lambda *at: _with_seeds(table, at, scored_on), marks_lost=False)
    bold = {(table.rows.index(row), at) for at, column in enumerate(table.columns, 1) for row in table.leaders(column)}
    caption += " Bold marks the best mean among rows with no role whose seeds all finished." if bold else ""
    return replace(grid, caption=caption, bold=frozenset(bold), notes=tuple(_accuracy_notes(table)))


def _accuracy_notes(table: Table) -> Iterator[str]:
    plan = table.plan
    for column in filter(table.lacks_headroom, table.columns):
        yield f"The column {column} cannot rank methods: its ceiling is under {MIN_HEADROOM} points above its floor."
    for name, data in plan.datasets:
        yield from (f"{name}: {caution}" for caution in data_summary.cautions(data))
    if plan.awaiting_tuning:
        yield "An entry marked not tuned equals another row's until you run `fedbench tune`, then `run --tuned`."
    yield from hidden_records(table)
    if left_out := [row for row in plan.suite.rows if row not in table.rows]:
        yield f"These rows of the suite are left out here: {'; '.join(left_out)}."


def hidden_records(table: Table) -> Iterator[str]:
    for row, values in table.old_defaults.items():
        flags = shlex.join(word for key, own in values.items() for word in ("--set", f"{row}.{key}={_plain(own)}"))
        yield f"{row} has records from before its defaults changed. To see them, give `fedbench leaderboard` {flags}."


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _probes(table: Table) -> str:
    """The probe that scores the rows, and which rows if there are several."""
    rows: dict[str, dict[str, None]] = defaultdict(dict)
    for (row, _), entry in table.entries.items():
        if entry.cell.probe:
            rows[entry.cell.probe][row] = None
    return " or ".join(f"{probe} ({', '.join(names)})" if len(rows) > 1 else probe for probe, names in rows.items())


def _with_seeds(table: Table, place: tuple[str, str], scored_on: list[str]) -> str:
    entry = table.entries[place]
    statuses = Counter(entry.status(seed) for seed in entry.cells)
    done = statuses.pop("done", 0)
    details = [f"{count} {status}" for status, count in statuses.items()]
    details += ["older code"] * entry.is_outdated
    details += ["not tuned"] * (place in table.plan.awaiting_tuning)
    details += ["validation"] * (len(scored_on) > 1 and entry.cell.settings.validation > 0)
    summary = entry.summary("accuracy")
    return f"{_spread(summary)} ({', '.join([f'n={done}', *details])})" if summary else ", ".join(details)


def _spread(summary: Summary | None) -> str:
    if summary is None:
        return ""
    return f"{summary.mean:.2f}" + ("" if summary.deviation is None else f" ± {summary.deviation:.2f}")


def _gain(table: Table) -> Grid:
    def text(row: str, column: str) -> str:
        gain = table.gain(row, column)
        return _difference(gain) + _lost_by(table, column, "floor") if gain else ""

    caption = f"Points above {table.plan.suite.floor}, paired by seed, with a 95% interval given two or more seeds."
    return _grid(table, "Difference to the floor", caption, text)


def _difference(summary: Summary | None) -> str:
    if summary is None:
        return ""
    interval = " [{:+.2f}, {:+.2f}]".format(*summary.interval) if summary.interval else ""
    return f"{summary.mean:+.2f}{interval} (n={len(summary.values)})"


def _headroom(table: Table) -> Grid:
    def text(row: str, column: str) -> str:
        share = table.share_of_headroom(row, column)
        return "" if share is None or row == suite.ceiling else f"{round(share)}%"

    suite = table.plan.suite
    caption = (
        f"The headroom is {suite.ceiling} minus {suite.floor}, paired by seed. Each row shows the share it gains: "
    )
    caption += f"0% is the floor, and 100% the ceiling. No share is shown for a headroom under {MIN_HEADROOM} points."
    grid = _grid(table, "Headroom", caption, text)
    points = [
        _difference(headroom) + _lost_by(table, column, "floor", "ceiling")
        if (headroom := table.headroom(column))
        else ""
        for column in table.columns
    ]
    return replace(grid, body=[["Headroom in points", *points], *grid.body] if any(points) else [])


def _budgets(plan: Plan) -> str:
    rows: dict[str, dict[str, None]] = defaultdict(dict)
    for (row, _), tuning in plan.tuning.items():
        rows[f"{tuning.finding.trials} trials a study" if tuning.finding else "by hand"][row] = None
    return "; ".join(f"{', '.join(names)} ({budget})" for budget, names in rows.items())


def _tuning(table: Table) -> Grid:
    def text(row: str, column: str) -> str:
        if (tuning := table.plan.tuning.get((row, column))) is None:
            return ""
        if (finding := tuning.finding) is None:
            return f"{assignments(tuning.values)} (edited by hand)"
        details = [f"best of {finding.trials} trials on {finding.validation_images:,} validation labels"]
        details += [f"in the column {finding.tuned_on}"] * bool(finding.tuned_on and finding.tuned_on != column)
        details += [f"{finding.pruned} pruned"] * bool(finding.pruned)
        details += ["under other settings or code"] * tuning.is_stale
        return f"{assignments(tuning.values)} ({', '.join(details)})"

    caption = "Chosen on validation labels. Untuned entries did not use those labels, and keep the suite's values."
    return _grid(table, "Tuned options", caption, text, marks_lost=False)


def _reported(table: Table) -> Grid:
    def text(row: str, column: str) -> str:
        figure = table.plan.suite.reported.get(row, {}).get(column)
        return "" if figure is None else f"{figure:g}"

    caption = "The paper's own accuracies at its full scale. They were not measured here."
    return _grid(table, "Reported", caption, text, marks_lost=False)


def _local(table: Table) -> Grid:
    caption = "Mean over clients of per-class accuracy, weighted by the client's class mix. Skew makes this easier."
    caption += " The probe is fitted on that client's labeled images alone." if _probes(table) else ""
    grid = _grid(table, "Local accuracy", caption, lambda *at: _spread(table.entries[at].summary("local_accuracy")))
    return replace(grid, is_headline=bool(_probes(table)))


def _readout(table: Table, name: str) -> Grid:
    def text(row: str, column: str) -> str:
        both = (table.entries[row, column].summary(f"{name}_{figure}") for figure in ("accuracy", "local_accuracy"))
        return " / ".join(filter(None, map(_spread, both)))

    caption = f"Accuracy / local accuracy when the probe reads {name} in place of the backbone's features."
    return replace(_grid(table, f"Probe on {name}", caption, text), is_headline=True)


def _collapse(table: Table) -> Grid:
    def text(row: str, column: str) -> str:
        knn, spread = (table.entries[row, column].summary(name) for name in ("knn_accuracy", "embedding_spread"))
        return f"{knn.mean:.1f} / {spread.mean:.2f}" if knn and spread else ""

    caption = "kNN accuracy / embedding spread, on the learning curve's images. A spread near 0 means collapse."
    return _grid(table, "Signs of collapse", caption, text)


def _pseudo_labels(table: Table) -> Grid:
    def scores(share: float, precision: float | None) -> str:
        return f"{share:.1f}% labeled" + ("" if precision is None else f", {precision:.1f}% right")

    def text(row: str, column: str) -> str:
        entry = table.entries[row, column]
        whole_run, last_round = entry.pseudo_labels(slice(None)), entry.pseudo_labels(slice(-1, None))
        return " / ".join(scores(*each) for each in (whole_run, last_round) if each)

    return _grid(table, "Pseudo-labels", "Over the whole run / in the last round, out of the unlabeled images.", text)


def _cost(table: Table) -> Grid:
    def text(row: str, column: str) -> str:
        up, down, time = (table.entries[row, column].summary(name) for name in ("bytes_up", "bytes_down", "seconds"))
        return f"{_size(up.mean)} / {_size(down.mean)} / {time.mean:,.0f} s" if up and down and time else ""

    caption = "Bytes up / bytes down / time of one cell, as a mean over seeds."
    if any(entry.cell.start for entry in table.entries.values()):
        caption += " A row that starts from another does not count that row's cost."
    return _grid(table, "Cost", caption, text)


def _size(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count:.0f} B"


def _problems(table: Table) -> list[str]:
    return [
        f"{row} / {column} / seed {seed} {record.status}: {record.result['error']}"
        for (row, column), entry in table.entries.items()
        for seed, record in entry.records.items()
        if "error" in record.result
    ]


def _provenance(table: Table) -> str:
    environments = [record.result["environment"] for record in table.records if "environment" in record.result]
    machines = sorted({"{hardware} with torch {torch} and FedBench {fedbench}".format(**each) for each in environments})
    reduced = sorted({entry.cell.settings.precision for entry in table.entries.values()} - {"float32"})
    precision = f" Some or all cells trained in {' or '.join(reduced)}." * bool(reduced)
    return f"Measured on {'; '.join(machines)}.{precision}" if machines else ""
