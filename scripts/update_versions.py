"""Enters today's source in versions.json. A part whose pinned figures have changed gets a new version.

Name a part on the command line if its mathematics has changed in a way that its figures do not show.
"""

import json
import sys
from collections.abc import Collection
from typing import Any

import pins

from fedbench.core.digests import digest
from fedbench.core.errors import unknown
from fedbench.core.files import write_text
from fedbench.plugins import versions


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


if __name__ == "__main__":
    for name in set(sys.argv[1:]) - versions.parts().keys():
        sys.exit(unknown("part", name, versions.parts()))
    content = versions.listed() | {"parts": {part: entry(part, sys.argv[1:]) for part in versions.parts()}}
    write_text(versions.FILE, json.dumps(content, indent=1) + "\n")
