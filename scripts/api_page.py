"""Writes docs/api.md from the source: every public name, with its signature and the first line of its docstring."""

import ast
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fedbench.methods.supervised.fedavg import FedAvg

import fedbench
from fedbench import api
from fedbench.core.files import write_text
from fedbench.data import arrays, augment

PAGE = Path(__file__).parents[1] / "docs/api.md"
INTRODUCTION = """\
# API

These are all the names that `fedbench` offers, and the class `FedAvg` from `fedbench.methods.supervised.fedavg`.
[Your own method or model](extending.md) explains how they fit together. `python scripts/api_page.py` writes this page.
"""
SECTIONS = {  # by the modules that define their names
    "Methods": ("fedbench.method.", "fedbench.methods.", "fedbench.core.options", "fedbench.core.settings"),
    "Clients and batches": ("fedbench.training.batches", "fedbench.training.channel"),
    "Training": ("fedbench.training.",),
    "Views": tuple(f"fedbench.data.{name}" for name in ("augment", "contrastive", "randaugment", "image_ops")),
    "Models": ("fedbench.models.",),
    "Data sources and partitions": ("fedbench.data.",),
    "Running suites": ("fedbench.",),
}
# Only FedBench itself calls these, or makes these.
INTERNAL = {"forward", "state_dict", "load_state_dict", "end_round", "withheld", "canonical_order", "in_order"}
GIVEN = {"Method", "Probe", "FedAvg", "Client", "Channel", "Learner", "ClientLearners", "Settings"}


def page() -> str:
    entries: dict[str, list[str]] = {title: [] for title in SECTIONS}
    members: dict[str, Any] = {name: getattr(fedbench, name) for name in dir(fedbench)} | {"FedAvg": FedAvg}
    for name, member in sorted(members.items(), key=lambda item: item[0] not in ("Method", "Client")):
        is_defined = inspect.isclass(member) or inspect.isfunction(member)
        module: Any = inspect.getmodule(member) if is_defined else augment if name == "View" else arrays
        title = next(title for title, prefixes in SECTIONS.items() if module.__name__.startswith(prefixes))
        source = inspect.getsource(module)
        node = next(each for each in ast.parse(source).body if _name(each) == name)
        entries[title].append(_entry(node, source.splitlines()))
    return "\n".join([INTRODUCTION, *(f"## {title}\n\n" + "\n".join(own) for title, own in entries.items())])


def _entry(node: Any, lines: list[str]) -> str:
    if isinstance(node, ast.ClassDef):
        built = next((each for each in node.body if _name(each) == "__init__"), None)
        is_dataclass = any("dataclass" in ast.unparse(each) for each in node.decorator_list)
        fields = [ast.unparse(each) for each in node.body if isinstance(each, ast.AnnAssign) and is_dataclass]
        signature = f"{node.name}({_parameters(built) if built else ', '.join(fields)})"
        signature = signature if node.name not in GIVEN and (built or fields) else f"class {node.name}"
        rows = [f"| `{own}` | {meaning} |" for own, meaning in _members(node, built, lines) if meaning]
        table = "\n".join(["", "| Member | Meaning |", "| --- | --- |", *rows, ""]) if rows else ""
    else:
        signature, table = _signature(node), ""
    return f"### {_name(node)}\n\n`{signature}`\n\n{_meaning(node, lines)}\n{table}"


def _members(node: ast.ClassDef, built: Any, lines: list[str]) -> Iterator[tuple[str, str]]:
    for each in (*node.body, *(built.body if built else ())):
        if (name := _name(each)) and not name.startswith("_") and name not in INTERNAL:
            yield _signature(each).replace("|", "\\|"), _meaning(each, lines)


def _name(node: Any) -> str:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target).removeprefix("self.")
    return str(getattr(node, "name", ""))


def _signature(node: Any) -> str:
    if isinstance(node, ast.FunctionDef):
        returned = ast.unparse(node.returns) if node.returns else "None"
        is_property = any("property" in ast.unparse(each) for each in node.decorator_list)
        return f"{node.name}: {returned}" if is_property else f"{node.name}({_parameters(node)}) -> {returned}"
    is_attribute = isinstance(node, ast.ClassDef) or ast.unparse(node).startswith("self.")
    return _name(node) if is_attribute else ast.unparse(node)


def _parameters(function: Any) -> str:
    written = re.sub(r"^(self|cls)(, )?", "", ast.unparse(function.args))
    return re.sub(r"DEFAULT_\w+", lambda name: repr(str(getattr(api, name[0]))), written)


def _meaning(node: Any, lines: list[str]) -> str:
    """A docstring's first paragraph, or else the comment beside or above an assignment."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return " ".join((ast.get_docstring(node) or "").partition("\n\n")[0].split())
    above = lines[node.lineno - 2].strip()
    comment: str = lines[node.end_lineno - 1].partition("  # ")[2] or above[2:] * above.startswith("# ")
    return comment and (comment[0].upper() + comment[1:]).removesuffix(".") + "."


if __name__ == "__main__":
    write_text(PAGE, page())
