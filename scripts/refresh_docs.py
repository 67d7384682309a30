"""Rewrites the marked tables of the README and docs/reproduction.md from the published records."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import claims
from claims import Claim, Paper, Reading
from evidence import FAILS, HOLDS, SCALES, UNDECIDED, Comparison, Measurement, Source, Tables, judge, measure

from fedbench.commands import publishing
from fedbench.config.suite import PAPER, load
from fedbench.core.files import write_text
from fedbench.reports import grid
from fedbench.reports.table import Table

ROOT = Path(__file__).parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs/reproduction.md")
HEADLINE = "pretrained/quick-tuned"
HEADLINE_COLUMNS = " 4 α=0.1"  # the end of their names
HEADLINE_ROWS = 8  # the best of the ranked rows

_TALLY = {HOLDS: "for", FAILS: "against", UNDECIDED: "open"}
_BLOCK = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def refreshed() -> dict[Path, str]:
    blocks = _blocks(publishing.tables(ROOT / "leaderboards"))
    return {
        path: _BLOCK.sub(lambda found: f"{found[1]}\n{blocks[found[2]]}\n\n{found[3]}", path.read_text("utf-8"))
        for path in PAGES
    }


def _blocks(tables: Tables) -> dict[str, str]:
    return {
        "headline": headline(tables[HEADLINE]),
        "thesis verdicts": verdicts(tables, claims.THESIS),
        "IS-FedVAE verdicts": verdicts(tables, claims.IS_FEDVAE),
        "thesis claims": comparisons(tables, claims.THESIS),
        "IS-FedVAE claims": comparisons(tables, claims.IS_FEDVAE),
        "thesis ablations": differences(tables, claims.THESIS_ABLATIONS, {"Gain": lambda each: each}),
        "IS-FedVAE ablations": differences(tables, claims.IS_FEDVAE_ABLATIONS, claims.IS_FEDVAE.readings),
    } | {f"reported in {suite}": accuracies(tables, suite) for suite in claims.REPORTED_TABLES}


def headline(table: Table) -> str:
    ranks, suite = table.standings.ranks, table.plan.suite
    rows = [*sorted(ranks, key=ranks.__getitem__)[:HEADLINE_ROWS], *filter(None, [suite.floor, suite.ceiling])]
    columns = [column for column in table.columns if column.endswith(HEADLINE_COLUMNS)]

    def entry(row: str, column: str) -> str:
        own = table.entries[row, column]
        text = grid.spread(own.summary("accuracy")) + grid.lost_seeds(own)
        return f"**{text}**" if row in table.leaders(column) else text

    header = ["Method", *(column.removesuffix(HEADLINE_COLUMNS) for column in columns)]
    return _table(header, ([grid.row_name(table, row), *(entry(row, column) for column in columns)] for row in rows))


def verdicts(tables: Tables, paper: Paper) -> str:
    def verdict(claim: Claim, name: str) -> str:
        if (reading := paper.readings_of(claim).get(name)) is None:
            return "not tested"
        measured = [measure(tables, reading(each)) for each in claim.comparisons.values()]
        overall, scale, counts = judge(measured, claim.bound)
        tally = [f"{counts[kind]} {word}" for kind, word in _TALLY.items() if counts[kind]]
        code = ", older code" * any(each.is_outdated for each in measured)
        return f"**{overall}** ({scale}{code}: {', '.join(tally)})" if scale in SCALES else "not run"

    lines = ([claim.text, *(verdict(claim, name) for name in paper.readings)] for claim in paper.claims)
    return _table(["Claim", *paper.readings], lines)


def comparisons(tables: Tables, paper: Paper) -> str:
    """The evidence for each claim that has some. The table of verdicts counts the comparisons that are not run."""
    sections = []
    for claim in paper.claims:
        readings, lines = paper.readings_of(claim), []
        for name, comparison in claim.comparisons.items():
            measured = [measure(tables, reading(comparison)) for reading in readings.values()]
            judged = [each.text("+") + f": {each.lies_within(claim.bound)}" * bool(each.folder) for each in measured]
            if links := _links(measured):
                lines.append([name, _reported_difference(comparison), *judged, links])
        if lines:
            sections.append(f"### {claim.text}\n\n{_table(['Comparison', 'Reported', *readings, 'Scale'], lines)}")
    return "\n\n".join(sections)


def differences(tables: Tables, listed: dict[str, Comparison], readings: dict[str, Reading]) -> str:
    def line(name: str, comparison: Comparison) -> list[str]:
        measured = [measure(tables, reading(comparison)) for reading in readings.values()]
        return [name, *(each.text("+") for each in measured), _links(measured)]

    lines = [line(*each) for each in listed.items()]
    published, missing = [each for each in lines if each[-1]], [each[0] for each in lines if not each[-1]]
    parts = [_table(["Row", *readings, "Scale"], published)] if published else []
    return "\n\n".join(parts + [f"These rows have not been run: {'; '.join(missing)}."] * bool(missing))


def accuracies(tables: Tables, suite: str) -> str:
    def line(source: Source, reported: float | None) -> list[str]:
        measured = [measure(tables, each) for each in (Comparison(source), *_other_reading(source))]
        own, other = [*(each.text() for each in measured), ""][:2]
        judged = " / ".join(dict.fromkeys(_reproduces(each, source, reported) for each in measured))
        figure = "" if reported is None else f"{reported:g}"
        return [f"{source.row}, {source.column}", figure, own, other, _links(measured), judged]

    reported = _reported(suite)
    lines = [line(Source(suite, row, column), figure) for row in reported for column, figure in reported[row].items()]
    if suite == "isfedvae_table":  # Local accuracy means little without the untrained encoder's.
        lines += [line(Source(suite, "Untrained", column), None) for column in reported["IS-FedVAE tempered"]]
    return _table(["Entry", "Reported", "Measured", "Other reading", "Scale", "Verdict"], lines)


def _reproduces(measured: Measurement, source: Source, reported: float | None) -> str:
    if reported is None or measured.scale != PAPER or source.row in claims.PERHAPS_QUOTED:
        return "none"
    if measured.summary and measured.summary.interval is None:
        return f"none, {measured.summary.mean - reported:+.2f} away"
    return measured.lies_within(reported - claims.TOLERANCE, reported + claims.TOLERANCE)


def _other_reading(source: Source) -> list[Comparison]:
    if source.suite == "isfedvae_table":
        return [Comparison(source, metric="local_accuracy")]
    twin = (claims.SHARED | claims.FEW_LABELS).get(source.row)
    return [Comparison(replace(source, row=twin))] if twin else []


@cache
def _reported(suite: str) -> Mapping[str, Mapping[str, float]]:
    return load(suite).reported


def _reported_difference(comparison: Comparison) -> str:
    named = {ours: theirs for theirs, ours in claims.FEW_LABELS.items()}
    own, other = (
        _reported(each.suite).get(named.get(each.row, each.row), {}).get(each.column) for each in comparison.sources
    )
    return "no figure" if own is None or other is None or comparison.metric != "accuracy" else f"{own - other:+.2f}"


def _links(measured: Iterable[Measurement]) -> str:
    """One scale, or one for each figure in its order."""
    links = (f"[{each.scale}](../leaderboards/{each.folder}/leaderboard.md)" for each in measured if each.folder)
    return ", ".join(dict.fromkeys(links))


def _table(header: list[str], lines: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *lines))


if __name__ == "__main__":
    for path, text in refreshed().items():
        write_text(path, text)
        print(f"Wrote {path.relative_to(ROOT)}")
