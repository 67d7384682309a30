"""The `figures` key of a suite."""

from collections.abc import Collection
from dataclasses import dataclass

from fedbench.config.document import Given
from fedbench.core.errors import unknown

ROUND = "round"
LINES, TSNE, COST = "lines", "tsne", "cost"
_UNUSED_KEYS = {LINES: (), TSNE: ("x", "y", "panels"), COST: ("x", "panels")}


@dataclass(frozen=True)
class FigureSpec:
    title: str
    kind: str  # LINES, TSNE or COST
    x: str  # ROUND, or a key that the columns sweep
    y: list[str]
    rows: list[str]
    columns: list[str]
    panels: str  # for curves: whether "rows" or "columns" get a panel each; the other of the two become its lines


def parse(given: Given, rows: Collection[str], columns: dict[str, dict[str, Given]]) -> list[FigureSpec]:
    return [_figure(title, entry, rows, columns) for title, entry in given.mapping("figures").items()]


def _figure(title: str, given: Given, rows: Collection[str], columns: dict[str, dict[str, Given]]) -> FigureSpec:
    keys = given.mapping(f"the figure '{title}'", ("kind", "x", "y", "rows", "columns", "panels"))

    def names(key: str, default: Collection[str], valid: Collection[str] | None = None) -> list[str]:
        if key not in keys:
            return list(default)
        items = keys[key].sequence(key) if isinstance(keys[key].value, list) else [keys[key]]
        for item in items:
            if valid is not None and item.string(key) not in valid:
                raise item.error(unknown(f"value of `{key}`", item.text, valid))
        if len(items) > 1 and key in ("kind", "x", "panels"):
            raise keys[key].error(f"`{key}` takes one value")
        return [item.string(key) for item in items]

    shown = names("columns", columns, columns)
    swept = [key for key in columns[shown[0]] if all(_is_number(columns[column].get(key)) for column in shown)]
    (x,), (panels,) = names("x", [ROUND], [ROUND, *swept]), names("panels", ["columns"], ["rows", "columns"])
    (kind,) = names("kind", [LINES], [LINES, TSNE, COST])
    if idle := [key for key in _UNUSED_KEYS[kind] if key in keys]:
        raise keys[idle[0]].error(f"a {'t-SNE' if kind == TSNE else 'cost plot'} has no `{idle[0]}`")
    return FigureSpec(title, kind, x, names("y", ["accuracy"]), names("rows", rows, rows), shown, panels)


def _is_number(given: Given | None) -> bool:
    return given is not None and type(given.value) in (int, float)
