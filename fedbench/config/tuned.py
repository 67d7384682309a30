"""What `fedbench tune` found: `tuned.yaml` with the values, and `tuning.json` with the budget behind them."""

import io
import json
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from fedbench.config import document
from fedbench.config.suite import PAPER, Layer, Suite
from fedbench.errors import InputError
from fedbench.files import write_text

Place = tuple[str, str]  # row, column


@dataclass(frozen=True)
class Finding:
    values: dict[str, Any]
    trials: int
    pruned: int
    validation_images: int
    untuned_cell: str  # the id of the cell that `run` would have had, which shows whether the suite has changed


@dataclass(frozen=True)
class Tuned:
    layers: dict[Place, Layer]
    findings: dict[Place, Finding]


def write(findings: dict[Place, Finding], folder: Path) -> Path:
    values: dict[str, dict[str, Any]] = {}
    for (row, column), finding in findings.items():
        values.setdefault(row, {})[column] = dict(finding.values)
    budgets = [{"row": row, "column": column, **asdict(finding)} for (row, column), finding in findings.items()]
    write_text(folder / "tuning.json", json.dumps(budgets, indent=1) + "\n")
    text = io.StringIO()
    YAML().dump(values, text)
    write_text(folder / "tuned.yaml", text.getvalue())
    return folder / "tuned.yaml"


def read(folder: Path, suite: Suite, scale: str) -> Tuned:
    path, layers = folder / "tuned.yaml", {}
    if path.exists():
        for row, entry in document.read(path).mapping("tuned.yaml", suite.rows, "row").items():
            for column, values in entry.mapping(f"the row '{row}'", suite.columns, "column").items():
                layers[row, column] = values.mapping(f"the column '{column}'")
    if not layers:
        raise nothing_tuned(suite, scale)

    budgets = folder / "tuning.json"
    try:
        entries = json.loads(budgets.read_bytes()) if budgets.exists() else []
        findings = {(entry.pop("row"), entry.pop("column")): Finding(**entry) for entry in entries}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{budgets} is damaged. Repeat `fedbench tune`, which trains nothing twice.") from error
    return Tuned(layers, findings)


def nothing_tuned(suite: Suite, scale: str) -> InputError:
    name = suite.name if suite.is_built_in else shlex.quote(str(suite.path))
    command = f"fedbench tune {name}{f' --scale {scale}' if scale != PAPER else ''} --trials 20"
    return InputError(f"--tuned: nothing selected is tuned at {scale} scale. Run `{command}` with the same --out.")
