"""The `--set` options of a command."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from fedbench.config import document
from fedbench.config.document import Given
from fedbench.config.suite import Layer, Suite, seed_list
from fedbench.core.errors import InputError, unknown

# A row's name may hold any character, so the key is the last word before an equals sign.
_ASSIGNMENT = re.compile(r"(?:(?P<row>.+)\.)?(?P<key>[\w-]+)=(?P<value>.*)", re.DOTALL)


@dataclass
class Overrides:
    shared: Layer = field(default_factory=dict)
    rows: dict[str, Layer] = field(default_factory=dict)
    seeds: list[int] | None = None


def parse(assignments: Sequence[str], suite: Suite) -> Overrides:
    overrides = Overrides()
    for assignment in assignments:
        origin = f"--set {assignment}"
        match = _ASSIGNMENT.fullmatch(assignment)
        if not match or not match["value"]:
            raise InputError(f"{origin}: write KEY=VALUE or ROW.KEY=VALUE")
        row, key, value = match["row"], match["key"], _value(match["value"], origin)
        if row is None and key == "seeds":
            overrides.seeds = seed_list(value)
        elif row is None:
            overrides.shared[key] = value
        elif row in suite.rows:
            overrides.rows.setdefault(row, {})[key] = value
        else:
            raise value.error(unknown("row", row, suite.rows))
    return overrides


def _value(text: str, origin: str) -> Given:
    return document.parse(text, lambda line: origin)
