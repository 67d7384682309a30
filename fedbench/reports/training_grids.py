"""A leaderboard's tables on how training went: pseudo-labels, collapse and cost."""

from fedbench.reports.entry import device_note
from fedbench.reports.grid import Grid, of_entries, size
from fedbench.reports.table import Table


def pseudo_labels(table: Table) -> Grid:
    def scores(share: float, precision: float | None) -> str:
        return f"{share:.1f}% labeled" + ("" if precision is None else f", {precision:.1f}% right")

    def text(row: str, column: str) -> str:
        entry = table.entries[row, column]
        whole_run, last_round = entry.pseudo_labels(slice(None)), entry.pseudo_labels(slice(-1, None))
        return " / ".join(scores(*each) for each in (whole_run, last_round) if each)

    caption = "Over the whole run / in the last round, out of the unlabeled images."
    return of_entries(table, "Pseudo-labels", caption, "Pseudo-labels over the whole run / in the last round.", text)


def collapse(table: Table) -> Grid:
    def text(row: str, column: str) -> str:
        knn, spread = (table.entries[row, column].summary(name) for name in ("knn_accuracy", "embedding_spread"))
        return f"{knn.mean:.1f} / {spread.mean:.2f}" if knn and spread else ""

    caption = "kNN accuracy / embedding spread, on the learning curve's images. A spread near 0 means collapse."
    return of_entries(table, "Signs of collapse", caption, "kNN accuracy (%) / embedding spread.", text)


def cost(table: Table) -> Grid:
    def text(row: str, column: str) -> str:
        entry = table.entries[row, column]
        up, down, time = map(entry.summary, ("bytes_up", "bytes_down", "seconds"))
        if not (up and down and time):
            return ""
        return f"{size(up.mean)} / {size(down.mean)} / {time.mean:,.0f} s{device_note(entry.done.values())}"

    caption = "Bytes up / bytes down / time of one cell, as a mean over seeds."
    if any(entry.cell.start for entry in table.entries.values()):
        caption += " A row that starts from another does not count that row's cost."
    return of_entries(table, "Cost", caption, "Mean bytes up / bytes down / time of a run.", text)
