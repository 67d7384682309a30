"""The front page of the published leaderboards: which method leads in which scenario, and then every page."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from fedbench.plugins import registry
from fedbench.reports import leaders
from fedbench.reports.leaders import Answer, Comparison, Cost, Scenario, Standing
from fedbench.reports.render import markdown_text
from fedbench.reports.table import MIN_HEADROOM, Table
from fedbench.reports.words import in_bytes

_MAX_NAMES = 3  # A longer list is given as a count.
_MARK = "`fedbench leaderboard --published` writes every page here"
_INTRODUCTION = """\
# Leaderboards

## Which method, when

The floor is what you get without the unlabeled images, and the ceiling is trained with every label. The headroom is the
accuracy between them: a share of 0% equals the floor, and 100% equals the ceiling. Brackets hold 95% intervals, paired
by seed. **Bold** marks a method that beats the floor, which means that the interval of its gain is above 0. Time and
traffic are those of one run."""
_CAUTIONS = """\
Each scenario is taken from the page that compares the most methods in it, and its figures are means over that page's
columns. A share has Fieller's interval for a ratio, and a gain has Student's. The intervals do not allow for a leader
being the best of many, and they do not say whether it beats the next method.
A share exceeds 100% where a method does better than the ceiling, which a small headroom makes easy.
[Publishing](../docs/publishing.md#the-front-page) has all the rules.

A `quick` table has fewer images or a small model and a short run. It can neither confirm nor refute a paper's figure.
Times are wall-clock, on machines that had other work too: [Performance](../docs/performance.md) has the benchmark."""
_PAGES = f"""\
## All pages

{_MARK} from the files in `records/`. Each page names its scale, its
hardware and the command that measures it again. [Results](../docs/results.md) explains how to read one, and
[Publishing](../docs/publishing.md) how to add your own records."""


def is_index(page: bytes) -> bool:
    return _MARK.encode() in page


def markdown(pages: Mapping[str, Table]) -> str:
    """The front page as Markdown. `pages` maps each page's relative path to its table."""
    answers = leaders.answers(pages)
    listed = [_page_line(path, table) for path, table in pages.items()]
    blocks = [*_guide(answers), _PAGES, _table(["Table", "Scale", "Rows", "Columns", "Seeds", "Cells done"], listed)]
    return "\n\n".join([_INTRODUCTION if answers else "# Leaderboards", *blocks]) + "\n"


def _guide(answers: dict[Scenario, Answer]) -> list[str]:
    if not answers:
        return []
    header = ["Scenario", "Leaders", "Share of the headroom", "Gain in points", "Time", "Traffic"]
    lines = [line for scenario, answer in answers.items() for line in _scenario_lines(scenario, answer)]
    notes = [f"- **{scenario.value}.** {' '.join(_evidence(answer))}" for scenario, answer in answers.items()]
    return [_table(header, lines), "### What this rests on", "\n".join(notes), _CAUTIONS]


def _table(header: list[str], lines: Iterable[list[str]]) -> str:
    alignment = [":--"] * 2 + ["--:"] * (len(header) - 2)
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, alignment, *lines))


def _scenario_lines(scenario: Scenario, answer: Answer) -> Iterator[list[str]]:
    if answer.comparison is None:
        yield [f"[{scenario.value}]({answer.page})", "No column can rank methods.", "", "", "", ""]
        return
    for skew, comparison in answer.comparison.by_skew().items():
        label = f"[{scenario.value}]({answer.page}), {skew}" + " (one seed)" * (len(comparison.seeds) == 1)
        for line in _leader_lines(comparison):
            yield [label, *line]
            label = ""


def _leader_lines(comparison: Comparison) -> Iterator[list[str]]:
    if not comparison.leaders:
        yield ["Every method diverged.", "", "", "", ""]
    for standing in comparison.leaders:
        uses_public = registry.method(comparison.table.plan.suite.rows[standing.row].method).uses_public
        name = ("**{}**" if standing.beats_floor else "{}").format(markdown_text(standing.row))
        name += " (public data)" * uses_public
        gain = f"{standing.gain.mean:+.1f}" + _bounds(standing.gain.interval, "+.1f")
        named = name if comparison.has_leader else f"None beats the floor. Best mean: {name}"
        yield [named, _share(standing), gain, *_cost(standing.cost)]


def _share(standing: Standing) -> str:
    if standing.share is None:
        return "no ceiling"
    if standing.share_interval is None and standing.gain.interval:
        return f"{round(standing.share)}% [unbounded]"
    return f"{round(standing.share)}%" + _bounds(standing.share_interval, "z.0f")


def _bounds(interval: tuple[float, float] | None, style: str) -> str:
    return f" [{interval[0]:{style}},\N{NO-BREAK SPACE}{interval[1]:{style}}]" if interval else ""


def _cost(cost: Cost | None) -> list[str]:
    if cost is None:
        return ["unknown", "unknown"]
    time = (f"{cost.seconds:,.0f} s" if cost.seconds >= 1 else "under 1 s") + cost.device_note
    return [each.replace(" ", "\N{NO-BREAK SPACE}") for each in (time, in_bytes(round(cost.traffic)))]


def _evidence(answer: Answer) -> Iterator[str]:
    """The sentences on what a scenario's lines were measured on, and what they leave out."""
    comparison = answer.comparison
    yield f"[{markdown_text(answer.table.plan.suite.title)}]({answer.page}) ({_scale(answer.table)})."
    if comparison:
        yield from _findings(comparison)
    left_out = []
    if comparison and answer.unfinished_rows:
        left_out.append(f"{_names(answer.unfinished_rows, 'row')} (not fully run with the current code)")
    if answer.unfinished_columns:
        left_out.append(f"{_names(answer.unfinished_columns, 'column')} (not fully run with the current code)")
    if answer.without_headroom:
        left_out.append(f"{_names(answer.without_headroom, 'column')} (under {MIN_HEADROOM} points of headroom)")
    if left_out:
        yield f"Left out: {'; '.join(left_out)}."


def _findings(comparison: Comparison) -> Iterator[str]:
    rows, seeds, columns = len(comparison.rows), len(comparison.seeds), comparison.columns
    where = f"in {_names(columns, 'column') if len(columns) == 1 else _count(len(columns), 'column')}"
    if seeds == 1:
        yield f"It compares {_count(rows, 'row')} {where} with one seed, so there is no interval and no verdict."
    else:
        yield f"It compares {_count(rows, 'row')} {where} with {seeds} seeds."
        for skew, part in comparison.by_skew().items():
            winners = sum(each.beats_floor for each in part.standings)
            yield f"With {skew} clients, {winners or 'none'} of them beat{'s' * (winners < 2)} the floor."
    if comparison.diverged:
        yield f"{_names(comparison.diverged, 'row')} diverged with some seed, and cannot lead where that happened."
    bounds = [
        f"the {role} ({markdown_text(row)}) has {comparison.accuracy(row).mean:.1f}%"
        for role, row in (("floor", comparison.floor), ("ceiling", comparison.ceiling))
        if row
    ]
    yield f"On average, {' and '.join(bounds)}."
    yield from _exceptions(comparison)
    if any(comparison.table.entries[row, columns[0]].cell.start for row in comparison.rows):
        yield "The costs include the pre-training."
    if comparison.table.is_pretrained:
        yield "The costs leave out the pretrained network's own training, and any extraction of features."


def _exceptions(comparison: Comparison) -> Iterator[str]:
    """What a mean over columns hides: the columns in which another row leads, and those in which none does."""
    others: dict[str, list[str]] = defaultdict(list)
    for part in comparison.by_skew().values():
        for column, own in part.by_column().items() if len(part.columns) > 1 and part.standings else ():
            if not own.has_leader:
                others["no method beats the floor"].append(column)
            elif (best := own.standings[0].row) != part.standings[0].row:
                others[f"{markdown_text(best)} has the best mean"].append(column)
    ordered = Counter({finding: len(columns) for finding, columns in others.items()}).most_common()
    texts = [f"{finding} in {_names(others[finding], 'column')}" for finding, _ in ordered[:_MAX_NAMES]]
    if rest := sum(count for _, count in ordered[_MAX_NAMES:]):
        texts.append(f"the leader is not first in {_count(rest, 'more column')}")
    if texts:
        yield f"Column by column, {'; '.join(texts)}."


def _names(names: Sequence[str], noun: str) -> str:
    if len(names) > _MAX_NAMES:
        return _count(len(names), noun)
    *first, last = (f"*{markdown_text(name)}*" for name in names)
    return f"{', '.join(first)} and {last}" if first else last


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _scale(table: Table) -> str:
    return table.plan.selection.scale + ", tuned" * bool(table.plan.selection.tuned)


def _page_line(path: str, table: Table) -> list[str]:
    plan, entries = table.plan, table.entries.values()
    seeds = len({slot.cell.seed for slot in plan.slots})
    return [
        f"[{markdown_text(plan.suite.title)}]({path})",
        _scale(table) + ", partly older code" * any(each.is_outdated for each in entries),
        f"{len(table.rows)} of {len(plan.suite.rows)}",
        f"{len(table.columns)} of {len(plan.suite.columns)}",
        f"{seeds} of {len(plan.suite.seeds_at(plan.selection.scale))}",
        f"{sum(len(entry.done) for entry in entries)} of {len(plan.slots)}",
    ]
