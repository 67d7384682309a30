"""The structure of a suite file."""

import itertools
import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedbench.config import document, figures, scores, search
from fedbench.config.document import Given
from fedbench.config.values import check_options, checked
from fedbench.core.errors import InputError, unknown
from fedbench.core.options import Declaration, declarations
from fedbench.core.settings import Settings
from fedbench.plugins import catalog, loader, registry

Layer = dict[str, Given]

UNNAMED_COLUMN = "Result"  # the only column of a suite that declares none
PAPER = "paper"
ROLES = ("floor", "ceiling", "reference")
MAX_CELLS = 100_000

_KEYS = (
    "title",
    "notes",
    "base",
    "rows",
    "columns",
    "grid",
    "seeds",
    "rank_by",
    "reported",
    "scales",
    "tune",
    "tune_on",
    "figures",
)
_SEED = Declaration(int, 0, "", {"at least": 0}, None)
_PERCENT = Declaration(float, 0, "", {"at least": 0, "at most": 100}, None)


@dataclass(frozen=True)
class Row:
    method: str
    role: str | None
    layer: Layer
    given: Given


@dataclass(frozen=True)
class Scale:
    layer: Layer
    rows: dict[str, Layer]
    seeds: list[int] | None


@dataclass(frozen=True)
class Suite:
    path: Path
    title: str
    notes: str
    base: Layer
    rows: dict[str, Row]
    columns: dict[str, Layer]
    seeds: list[int]
    rank_by: scores.Score
    reported: dict[str, dict[str, float]]  # row -> column -> the paper's accuracy
    scales: dict[str, Scale]
    tune: dict[str, search.Space]  # for the rows that have a range
    tune_on: str | None  # the column whose studies serve all the columns
    figures: list[figures.FigureSpec]

    @property
    def name(self) -> str:
        return self.path.stem if self.path.stem.strip(".") else "suite"  # It names a folder, so it must not be "..".

    @property
    def is_built_in(self) -> bool:
        return self.path.resolve() in [path.resolve() for path in registry.suites().values()]

    @property
    def floor(self) -> str | None:
        return next((name for name, row in self.rows.items() if row.role == "floor"), None)

    @property
    def ceiling(self) -> str | None:
        return next((name for name, row in self.rows.items() if row.role == "ceiling"), None)

    def seeds_at(self, scale: str) -> list[int]:
        return self.scales[scale].seeds or self.seeds


def load(reference: str | Path, also_valid: Collection[str] = ()) -> Suite:
    """Reads a suite file, or the built-in suite of that name. An error may also suggest `also_valid`."""
    path = _find(Path(reference), also_valid)
    _forget_files()
    return from_document(document.read(path), path)


def of_dataset(reference: str) -> Suite:
    """The smallest suite on a dataset, for looking at its partitions."""
    content = {"base": {"dataset": reference}, "rows": {"any": {"method": "fedavg"}}}
    return from_mapping(content, Path(Path(reference).name))


def from_mapping(content: Mapping[str, Any], path: Path, reread: bool = True) -> Suite:
    """Builds a suite from a dict, as if it had been read from a file at `path`."""
    if reread:
        _forget_files()
    text = json.dumps(content, default=as_plain, ensure_ascii=False)
    return from_document(document.parse(text, lambda line: path.name), path)


def as_plain(value: Any) -> Any:
    """Converts a path, a range, or a NumPy number or array to a value that JSON can hold."""
    if isinstance(value, Path | range):
        return str(value) if isinstance(value, Path) else list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"a suite holds text, numbers, lists and dicts, not {value!r}. Name a class by its file.")


def _forget_files() -> None:
    """Clears the caches of a user's code and data, which may have changed since this process last read a suite."""
    loader.forget()
    catalog.forget()


def from_document(root: Given, path: Path) -> Suite:
    for key, given in root.mapping("a suite").items():
        if key in declarations(Settings):
            raise given.error(f"`{key}` is a setting, so it belongs under `base`")
    top = dict.fromkeys(_KEYS, Given(None, root.origin)) | root.mapping("a suite", _KEYS)
    rows = _rows(top["rows"], path.parent)
    columns = _columns(top["columns"], top["grid"])
    return Suite(
        path=path,
        title=top["title"].string("title") or path.stem,
        notes=top["notes"].string("notes").strip(),
        base=top["base"].mapping("base"),
        rows=rows,
        columns=columns,
        seeds=[0] if top["seeds"].value is None else seed_list(top["seeds"]),
        rank_by=scores.parse(top["rank_by"]),
        reported=_reported(top["reported"], rows, columns),
        scales=_scales(top["scales"], rows),
        tune=search.parse(top["tune"], {name: row.method for name, row in rows.items()}),
        tune_on=_tune_on(top["tune_on"], columns),
        figures=figures.parse(top["figures"], rows, columns),
    )


def seed_list(given: Given) -> list[int]:
    items = [given] if isinstance(given.value, int) else given.sequence("seeds")
    seeds = [checked("a seed", item, _SEED) for item in items]
    if len(set(seeds)) < len(seeds):
        raise given.error(f"seeds must differ, but they are {given.shown()}")
    return seeds


def _find(path: Path, also_valid: Collection[str]) -> Path:
    built_in = registry.suites()
    if path.is_file():
        return path
    if str(path) in built_in:
        return built_in[str(path)]
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a suite file")
    if path.suffix or len(path.parts) > 1:
        nearby = [str(other) for other in sorted(path.parent.glob("*.y*ml"))]
        raise InputError(unknown("suite file", str(path), nearby or built_in))
    raise InputError(unknown("name" if also_valid else "suite", str(path), [*built_in, *also_valid]))


def _rows(given: Given, folder: Path) -> dict[str, Row]:
    rows = {name: _row(name, entry, folder) for name, entry in given.mapping("rows").items()}
    if not rows:
        raise given.error("a suite needs `rows`, such as `rows: {FedAvg: {method: fedavg}}`")
    floors = [row for row in rows.values() if row.role == "floor"]
    if len(floors) > 1:
        raise floors[1].given.error("only one row can be the floor; give the others `role: reference`")
    return rows


def _row(name: str, given: Given, folder: Path) -> Row:
    layer = given.mapping(f"the row '{name}'")
    if "method" not in layer:
        raise given.error(
            f"the row '{name}' needs a `method`: a Python file, or one of {', '.join(registry.names('method'))}"
        )
    method, role = layer.pop("method"), layer.pop("role", None)
    text = method.string("method")
    with method.blamed():
        reference = registry.resolve("method", text, folder)
        check_options(reference)
    if role and role.string("role").lower() not in ROLES:
        raise role.error(unknown("role", role.text, ROLES))
    return Row(reference, role.text.lower() if role else None, layer, given)


def _columns(columns: Given, grid: Given) -> dict[str, Layer]:
    """Every named column, crossed with every point of the grid."""
    named = {name: entry.mapping(f"the column '{name}'") for name, entry in columns.mapping("columns").items()}
    axes = {key: entry.sequence(f"the grid's {key}") for key, entry in grid.mapping("grid").items()}
    if not axes:
        return named or {UNNAMED_COLUMN: {}}
    if max(1, len(named)) * math.prod(len(values) for values in axes.values()) > MAX_CELLS:
        raise grid.error(f"the grid has more than {MAX_CELLS:,} columns")
    crossed = {}
    for (name, layer), values in itertools.product((named or {"": {}}).items(), itertools.product(*axes.values())):
        point = dict(zip(axes, values, strict=True))
        parts = [name, *(f"{key}={value.text or value.shown()}" for key, value in point.items())]
        crossed[", ".join(filter(None, parts))] = layer | point
    return crossed


def _tune_on(given: Given, columns: dict[str, Layer]) -> str | None:
    if given.value is not None and given.string("tune_on") not in columns:
        raise given.error(unknown("column", given.text, columns))
    return None if given.value is None else given.text


def _reported(given: Given, rows: dict[str, Row], columns: dict[str, Layer]) -> dict[str, dict[str, float]]:
    return {
        row: {
            column: checked("a reported accuracy", figure, _PERCENT)
            for column, figure in entry.mapping(f"what is reported for '{row}'", columns, "column").items()
        }
        for row, entry in given.mapping("reported", rows, "row").items()
    }


def _scales(given: Given, rows: dict[str, Row]) -> dict[str, Scale]:
    scales = {PAPER: Scale({}, {}, None)}
    for name, entry in given.mapping("scales").items():
        if name == PAPER:
            raise entry.error("the scale 'paper' is the file as written; put its values in `base`")
        if not name.replace("-", "_").isidentifier():
            raise entry.error(f"a scale's name becomes a folder, so it must be one word, not '{name}'")
        layer = entry.mapping(f"the scale '{name}'")
        seeds = seed_list(layer.pop("seeds")) if "seeds" in layer else None
        own = layer.pop("rows").mapping("a scale's rows", rows, "row") if "rows" in layer else {}
        scales[name] = Scale(layer, {row: values.mapping(f"the row '{row}'") for row, values in own.items()}, seeds)
    return scales
