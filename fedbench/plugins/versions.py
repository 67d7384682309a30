"""Names the version of the code that a cell runs.

The built-in code consists of parts: each method, each model, the building blocks that only some methods use, and the
harness, which is all the rest. `versions.json` gives each part's version and the digest of the source that it stands
for. Any other source counts as a new version, so edited code never reuses a result. `scripts/update_versions.py` lets
new source keep the old version, but only if the part's pinned test results are unchanged.
"""

import inspect
import json
from functools import cache
from pathlib import Path
from typing import Any

from fedbench.core.digests import digest
from fedbench.data.contrastive import Contrastive
from fedbench.data.randaugment import RandAugment
from fedbench.models import BACKBONES, Decoder
from fedbench.plugins import loader, registry

FILE = Path(__file__).with_name("versions.json")
HARNESS = "harness"
FIRST = "0.2.0"  # the version of a part whose mathematics has not changed since then

_BLOCKS = {block.__name__: block for block in (Contrastive, RandAugment, Decoder)}
_PACKAGE = Path(__file__).parents[1]
_HARNESS_FOLDERS = ("core", "data", "models", "training", "method", "evaluation", "runner")


@loader.cached_until_unload
def code(methods: tuple[str, ...], model: str, shares_are_whole: bool = True) -> str:
    """The second half of a cell's id. `methods` holds its method and any probe."""
    classes: list[type] = [*map(registry.method, methods), registry.model(model)]
    files = list(dict.fromkeys(file for each in classes for file in loader.files(each)))
    built_in = {file for own in parts().values() for file in own}
    users = [loader.source_digest(file) for file in files if file not in built_in]
    changed = {part: version(part) for part in _used(classes, files) if version(part) != FIRST}
    # The first version rounded each client's share on its own, which missed the total. A client with none was idle.
    if not shares_are_whole:
        changed["label budget"] = "apportioned among clients that all train"
    if not (changed or users) and (first := listed()["first codes"].get(" ".join(methods))):
        return str(first)
    return digest([changed, users], 8)


def version(part: str) -> str:
    entry, own = listed()["parts"].get(part, {}), source(part)
    return str(entry["version"]) if entry.get("source") == own else own


def source(part: str) -> str:
    return digest([loader.source_digest(file) for file in parts()[part]], 16)


@cache
def parts() -> dict[str, list[Path]]:
    """The files of each part."""
    found = {name: loader.files(member) for name, member in _classes().items()}
    files = {file for folder in _HARNESS_FOLDERS for file in (_PACKAGE / folder).rglob("[!.]*.py")}
    return {HARNESS: [_PACKAGE / "_public.py", *sorted(files.difference(*found.values()), key=Path.as_posix)], **found}


@cache
def listed() -> dict[str, Any]:
    content: dict[str, Any] = json.loads(FILE.read_bytes())
    return content


def _classes() -> dict[str, type]:
    return {**registry.methods(), **BACKBONES, **_BLOCKS}


def _used(classes: list[type], files: list[Path]) -> set[str]:
    """The names of the parts that these classes use. `files` holds the classes' source files."""
    methods = {name: Path(inspect.getfile(member)) for name, member in registry.methods().items()}
    named = {name for file in files if file not in _model_files() for name in loader.identifiers(file)}
    used = {HARNESS, *(name for name, file in methods.items() if file in files)}
    used |= {name for name, member in (BACKBONES | _BLOCKS).items() if member in classes or member.__name__ in named}
    # A base class with no name of its own is pinned only through the methods that derive from it.
    uncovered = set(files).difference(*(parts()[name] for name in used))
    return used | {name for name in methods if not uncovered.isdisjoint(parts()[name])}


def _model_files() -> set[Path]:
    """The files of the built-in models.

    Several models share a file, so a name that appears in one is not necessarily used.
    """
    return {file for name in BACKBONES for file in parts()[name]}
