"""Enters today's source in versions.json. A part whose pinned figures have changed gets a new version.

The methods that run changed source must first pass the conformance checks.
Name a part on the command line if its mathematics has changed in a way that its figures do not show.
"""

import json
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pins

from fedbench.core.digests import digest
from fedbench.core.errors import unknown
from fedbench.core.files import write_text
from fedbench.plugins import registry, versions

CONFORMANCE = f"{Path(__file__).parents[1]}/tests/methods/test_every_method.py::test_it_conforms_without_a_caution"


def unchecked() -> list[str]:
    """The methods whose source has changed, or all of them if any other part's has."""
    listed, methods = versions.listed()["parts"], registry.methods().keys()
    changed = {part for part in versions.parts() if listed.get(part, {}).get("source") != versions.source(part)}
    return sorted(changed if changed <= methods else methods)


def entry(part: str, forced: Collection[str] = ()) -> dict[str, Any]:
    old, source, measured = versions.listed()["parts"].get(part), versions.source(part), pins.measure(part)
    if old is None:
        print(f"{part} is new.")
        return {"version": source, "source": source, "pins": measured}
    if changes := pins.changes(old["pins"], measured) or ["you named it"] * (part in forced):
        print(f"{part} has a new version, so its cells will train again:", *sorted(changes), sep="\n  ")
        return {"version": digest([old["version"], source, measured], 16), "source": source, "pins": measured}
    # The old figures stay, so that many small changes cannot add up unnoticed.
    kept = {
        case: {name: old["pins"].get(case, {}).get(name, own[name]) for name in own} for case, own in measured.items()
    }
    return {"version": old["version"], "source": source, "pins": kept}


def main(forced: Collection[str]) -> None:
    for name in set(forced) - versions.parts().keys():
        sys.exit(unknown("part", name, versions.parts()))
    tests = [f"{CONFORMANCE}[{method}]" for method in unchecked()]
    if tests and subprocess.call([sys.executable, "-m", "pytest", "-q", "-m", "slow", *tests]):
        sys.exit("A method does not pass the conformance checks, so versions.json is unchanged.")
    content = versions.listed() | {"parts": {part: entry(part, forced) for part in versions.parts()}}
    write_text(versions.FILE, json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
