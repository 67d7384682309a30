"""The results of `fedbench tune`: the best values in `tuned.yaml`, and the search budgets in `tuning.json`."""

import io
import json
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from ruamel.yaml import YAML

from fedbench.config import document
from fedbench.config.scores import ACCURACY
from fedbench.config.suite import PAPER, Layer, Suite
from fedbench.core.errors import InputError
from fedbench.core.files import write_text

Place = tuple[str, str]  # row, column


@dataclass(frozen=True)
class Finding:
    values: dict[str, Any]
    trials: int
    pruned: int
    validation_images: int
    untuned_cell: str  # the cell's id without tuning, which shows whether the suite has changed since
    tuned_on: str | None = None  # the column in which the study ran, if it serves the others too
    score: str = ACCURACY.name  # what the study optimized


@dataclass(frozen=True)
class Tuned:
    layers: dict[Place, Layer]
    findings: dict[Place, Finding]


def write(findings: dict[Place, Finding], folder: Path) -> Path:
    """Writes the findings to `tuned.yaml`.

    It changes only the keys that a study set in these entries, so hand edits and comments are kept.
    """
    path, yaml = folder / "tuned.yaml", YAML()
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".tuned.lock"):  # Two commands may tune different rows at once.
        earlier = _findings(folder, forgiving=True)
        content = (yaml.load(_checked_text(path)) if path.exists() else None) or {}
        for (row, column), finding in findings.items():
            entry = _child(_child(content, row), column)
            for key in (
                earlier[row, column].values.keys() if (row, column) in earlier else set()
            ) - finding.values.keys():
                entry.pop(key, None)
            entry.update(finding.values)
        budgets = [
            {"row": row, "column": column, **asdict(each)} for (row, column), each in (earlier | findings).items()
        ]
        write_text(folder / "tuning.json", json.dumps(budgets, indent=1) + "\n")
        text = io.StringIO()
        yaml.dump(content, text)
        write_text(path, text.getvalue())
    return path


def _checked_text(path: Path) -> bytes:
    """The file's content. A malformed file raises InputError, so that it is not overwritten."""
    for row, entry in document.read(path).mapping("tuned.yaml").items():
        for column, values in entry.mapping(f"the row '{row}'").items():
            values.mapping(f"the column '{column}'")
    return path.read_bytes()


def _child(mapping: dict[Any, Any], name: str) -> dict[Any, Any]:
    key = next((key for key in mapping if str(key) == name), name)  # A name such as 5 may have lost its quotes.
    if not mapping.get(key):
        mapping[key] = {}
    child: dict[Any, Any] = mapping[key]
    return child


def read(folder: Path, suite: Suite, scale: str) -> Tuned:
    path, layers = folder / "tuned.yaml", {}
    if path.exists():
        for row, entry in document.read(path).mapping("tuned.yaml", suite.rows, "row").items():
            for column, values in entry.mapping(f"the row '{row}'", suite.columns, "column").items():
                layers[row, column] = values.mapping(f"the column '{column}'")
    if not layers:
        raise nothing_tuned(suite, scale)
    findings = _findings(folder)
    for (row, column), finding in findings.items():
        given = {key: each.plain() for key, each in layers.get((row, column), {}).items()}
        if row not in suite.tune and given == finding.values:
            remedy = "Delete them there, or name the row under `tune` again."
            raise InputError(f"{path} has a study's values for '{row}', which the suite no longer tunes. {remedy}")
    return Tuned(layers, findings)


def _findings(folder: Path, forgiving: bool = False) -> dict[Place, Finding]:
    budgets = folder / "tuning.json"
    try:
        entries = json.loads(budgets.read_bytes()) if budgets.exists() else []
        return {(entry.pop("row"), entry.pop("column")): Finding(**entry) for entry in entries}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        if forgiving:
            return {}
        raise InputError(f"{budgets} is damaged. Repeat `fedbench tune`, which trains nothing twice.") from error


def nothing_tuned(suite: Suite, scale: str) -> InputError:
    name = suite.name if suite.is_built_in else shlex.quote(str(suite.path))
    command = f"fedbench tune {name}{f' --scale {scale}' if scale != PAPER else ''} --trials 20"
    return InputError(f"--tuned: nothing selected is tuned at {scale} scale. Run `{command}` with the same --out.")
