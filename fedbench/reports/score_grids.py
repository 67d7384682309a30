"""A leaderboard's tables of scores: the one that it ranks, the others, and those that a paper reports."""

from collections import Counter, defaultdict
from dataclasses import replace

from fedbench.config.scores import ACCURACY, LOCAL_ACCURACY, OWN_TEST_ACCURACY, SCORES, WORST_CLIENT, Score
from fedbench.reports.entry import Entry
from fedbench.reports.grid import Grid, of_entries, spread
from fedbench.reports.table import Table

_BY_CLIENT = (LOCAL_ACCURACY, WORST_CLIENT, OWN_TEST_ACCURACY)


def ranked(table: Table) -> Grid:
    score = table.score
    caption = _caption(table, score, "mean ± sd over n seeds")
    grid = of_entries(
        table, score.title, caption, _short_caption(table, score), lambda *at: _with_seeds(table, at), marks_lost=False
    )
    bold = {(table.rows.index(row), at) for at, column in enumerate(table.columns, 1) for row in table.leaders(column)}
    caption += " Bold marks the best mean among rows with no role whose seeds all finished." if bold else ""
    return replace(grid, caption=caption, bold=frozenset(bold), is_headline=True)


def unranked(table: Table) -> list[Grid]:
    """A grid for each other score that was recorded, and then for each extra head that was probed."""
    headlines = [ACCURACY, OWN_TEST_ACCURACY] + [LOCAL_ACCURACY] * bool(_probes(table))
    grids = [
        replace(_unranked(table, score), is_headline=score in headlines, notes=gaps(table, score))
        for score in SCORES.values()
        if score != table.score and any(entry.values(score.name) for entry in table.entries.values())
    ]
    return grids + [_readout(table, name) for name in table.readouts]


def reported(table: Table) -> Grid:
    def text(row: str, column: str) -> str:
        figure = table.plan.suite.reported.get(row, {}).get(column)
        return "" if figure is None else f"{figure:g}"

    caption = "The paper's own accuracies at its full scale. They were not measured here."
    grid = of_entries(
        table, "Reported", caption, "Accuracy (%) as reported, not measured here.", text, marks_lost=False
    )
    return replace(grid, is_headline=True, is_measured=False)


def gaps(table: Table, score: Score) -> tuple[str, ...]:
    """The note for a grid in which a finished seed lacks the score."""
    if not any(_unrecorded(entry, score) for entry in table.entries.values()):
        return ()
    return (
        f"A seed marked not recorded has no `{score.name}`: either that does not apply to its data, or an earlier "
        "FedBench ran it. To run it again, delete its folder or give another --out.",
    )


def _unrecorded(entry: Entry, score: Score) -> int:
    """The number of finished seeds that lack the score."""
    return len(entry.done) - len(entry.values(score.name))


def _unranked(table: Table, score: Score) -> Grid:
    def text(row: str, column: str) -> str:
        entry = table.entries[row, column]
        own, lacking = spread(entry.summary(score.name)), _unrecorded(entry, score)
        if not lacking:
            return own
        return f"{own} ({lacking} not recorded)" if own else "not recorded"

    return of_entries(table, score.title, _caption(table, score, "mean ± sd"), _short_caption(table, score), text)


def _readout(table: Table, name: str) -> Grid:
    def text(row: str, column: str) -> str:
        both = (table.entries[row, column].summary(f"{name}_{figure}") for figure in ("accuracy", "local_accuracy"))
        return " / ".join(filter(None, map(spread, both)))

    caption = f"Accuracy / local accuracy when the probe reads {name} in place of the backbone's features."
    short_caption = f"Accuracy / local accuracy (%) of a probe on {name}{', mean ± sd' * table.has_spread}."
    return replace(of_entries(table, f"Probe on {name}", caption, short_caption, text), is_headline=True)


def _caption(table: Table, score: Score, summary: str) -> str:
    images = "their own test" if score == OWN_TEST_ACCURACY else f"the {' or '.join(table.scored_on)}"
    caption = f"{score.meaning} in percent on {images} images after the last round: {summary}."
    caption += " Lower is better." * (score.sign < 0) + " Skew makes this easier." * (score == LOCAL_ACCURACY)
    if not (probes := _probes(table)):
        return caption
    labeled = "each client's labeled images alone" if score in _BY_CLIENT else "all clients' labeled images together"
    return f"{caption} A frozen encoder is scored by {probes}, fitted on {labeled}."


def _short_caption(table: Table, score: Score) -> str:
    held_out = f" on {' or '.join(table.scored_on)} images" * (table.scored_on != ["test"])
    return f"{score.title} (%{', lower is better' * (score.sign < 0)}){held_out}{', mean ± sd' * table.has_spread}."


def _probes(table: Table) -> str:
    """Each probe, and the rows that it scores unless those are all."""
    rows: dict[str, dict[str, None]] = defaultdict(dict)
    for (row, _), entry in table.entries.items():
        if entry.cell.probe:
            rows[entry.cell.probe][row] = None
    return " or ".join(
        probe if len(names) == len(table.rows) else f"{probe} ({', '.join(names)})" for probe, names in rows.items()
    )


def _with_seeds(table: Table, place: tuple[str, str]) -> str:
    entry = table.entries[place]
    statuses = Counter(entry.status(seed) for seed in entry.cells if seed not in entry.done)
    statuses["not recorded"] = _unrecorded(entry, table.score)
    details = [f"{count} {status}" for status, count in statuses.items() if count]
    details += ["older code"] * entry.is_outdated
    details += ["not tuned"] * (place in table.plan.awaiting_tuning)
    details += ["validation"] * (len(table.scored_on) > 1 and entry.cell.settings.validation > 0)
    if (summary := entry.summary(table.score.name)) is None:
        return ", ".join(details)
    return f"{spread(summary)} ({', '.join([f'n={len(summary.values)}', *details])})"
