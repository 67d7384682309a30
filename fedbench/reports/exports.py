"""A table as lines of plain values, for the CSV files and for data frames."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fedbench.config.scores import SCORES
from fedbench.reports.entry import Summary, curve
from fedbench.store import Record

if TYPE_CHECKING:
    from fedbench.reports.table import Table

Line = dict[str, Any]

# Programs may read results.csv by position, so a new column goes after all the others.
_FIGURES = (
    "accuracy",
    "local_accuracy",
    "bytes_up",
    "bytes_down",
    "seconds",
    "train_seconds",
    "weights_hash",
    "pseudo_labeled",
    "pseudo_label_precision",
    "scored_on",
    "error",
)
_MORE_SCORES = [name for name in SCORES if name not in _FIGURES]
_CURVE_COLUMNS = (
    "row",
    "column",
    "method",
    "seed",
    "status",
    "cell",
    "round",
    "curve_accuracy",
    "curve_local_accuracy",
)


def results(table: "Table") -> list[Line]:
    """A line for each row, column and seed."""
    lines = []
    probed = ["knn_accuracy", "embedding_spread"] * any(each.cell.probe is not None for each in table.entries.values())
    probed += [f"{name}_{figure}" for name in table.readouts for figure in ("accuracy", "local_accuracy")]
    for line, cell_id, record in _cells(table):
        figures = record.figures if record and record.result else {}
        line |= {name: figures.get(name) for name in _FIGURES}
        line |= {"scale": table.plan.selection.scale, "cell": cell_id}
        line |= {name: figures.get(name) for name in ("labels", *probed)}
        lines.append(line | {name: record and record.result.get(name) for name in _MORE_SCORES})
    return lines


def curves(table: "Table") -> tuple[list[str], list[Line]]:
    """The names of the columns, and a line for each row, column, seed and round that has been run."""
    lines = [
        metrics | line | {"cell": cell_id}
        for line, cell_id, record in _cells(table)
        for metrics in (curve(record) if record else ())
    ]
    return list(dict.fromkeys([*_CURVE_COLUMNS, *(name for line in lines for name in line)])), lines


def _cells(table: "Table") -> Iterator[tuple[Line, str, Record | None]]:
    """For each row, column and seed: the start of its line, its cell's id, and its record."""
    for (row, column), entry in table.entries.items():
        for seed, cell in entry.cells.items():
            record = entry.records.get(seed)
            line = {"row": row, "column": column, "method": cell.inputs["method"], "seed": seed}
            yield line | {"status": entry.status(seed)}, record.cell["id"] if record else cell.id, record


def summaries(table: "Table") -> list[Line]:
    """A line for each row and column."""
    suite, selection, lines = table.plan.suite, table.plan.selection, []
    for (row, column), entry in table.entries.items():
        accuracy, score = entry.summary("accuracy"), entry.summary(table.score.name)
        line: Line = {"scale": selection.scale, "row": row, "column": column, "role": suite.rows[row].role}
        line |= {"seeds": len(entry.cells), "done": len(entry.done), "older_code": entry.is_outdated}
        line |= {"accuracy": _mean(accuracy), "sd": accuracy and accuracy.deviation}
        line |= {"local_accuracy": _mean(entry.summary("local_accuracy"))}
        line |= _with_interval("gain", table.gain(row, column))
        line |= {"reported": suite.reported.get(row, {}).get(column)}
        line |= {status: entry.count(status) for status in ("diverged", "failed")}
        line |= {"headroom": _mean(table.headroom(column)), "headroom_share": table.share_of_headroom(row, column)}
        line |= {name: _mean(entry.summary(name)) for name in _MORE_SCORES}
        line |= {"rank_by": table.score.name, "score": _mean(score), "score_sd": score and score.deviation}
        line |= {"mean_rank": table.standings.ranks.get(row), "mean_headroom_share": table.standings.shares.get(row)}
        if selection.versus is not None:
            line |= {"versus": selection.versus}
            line |= _with_interval("difference", table.difference(row, selection.versus, column))
        if selection.target is not None:
            reach = entry.reach(selection.target)
            line |= {"target": selection.target, "reached": len(entry.done) - len(reach.missed)}
            line |= {"rounds_to_target": _mean(reach.rounds), "bytes_to_target": _mean(reach.traffic)}
        lines.append(line)
    return lines


def _mean(summary: Summary | None) -> float | None:
    return None if summary is None else summary.mean


def _with_interval(name: str, summary: Summary | None) -> Line:
    low, high = (summary and summary.interval) or (None, None)
    return {name: _mean(summary), f"{name}_low": low, f"{name}_high": high}
