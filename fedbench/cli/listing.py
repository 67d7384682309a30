"""The `fedbench list` command."""

import inspect
import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from fedbench.cli import common
from fedbench.core.options import declarations
from fedbench.core.settings import Settings

if TYPE_CHECKING:
    from fedbench.reports.page import Grid


class Topic(StrEnum):
    methods = "methods"
    datasets = "datasets"
    suites = "suites"
    models = "models"
    settings = "settings"


def list_all(
    topic: Annotated[Topic | None, Argument(help="Default: everything.")] = None,
    data_dir: common.DataDir = common.DEFAULT_DATA_DIR,
) -> None:
    """List the methods, datasets, suites, models and settings, with their options and defaults."""
    from fedbench.reports import render

    console = common.console()
    for chosen in [topic] if topic else Topic:
        for grid in _grids(chosen, data_dir):
            render.show(grid, console, justify="left")


def _grids(topic: Topic, data_dir: Path) -> list["Grid"]:
    from fedbench.config import suite
    from fedbench.models import BACKBONES
    from fedbench.plugins import registry
    from fedbench.reports.page import Grid

    keys = ["Key", "Default", "Meaning"]
    match topic:
        case Topic.methods:
            grids = [
                Grid(name, _summary(method), [*keys, "Tuned over"], _options(method.Options))
                for name, method in registry.methods().items()
            ]
            return grids + _installed("method")
        case Topic.settings:
            return [Grid("Settings", "Every method has these.", keys, [line[:3] for line in _options(Settings)])]
        case Topic.models:
            body = [[name, _summary(model)] for name, model in BACKBONES.items()]
            return [Grid("Models", "The values of `model`.", ["Name", "What it is"], body), *_installed("model")]
        case Topic.suites:
            loaded = [suite.load(path) for path in registry.suites().values()]
            body = [[each.name, each.title, ", ".join(each.scales)] for each in loaded]
            return [Grid("Suites", "Run one with `fedbench run NAME`.", ["Name", "Title", "Scales"], body)]
        case Topic.datasets:
            caption = f"In {data_dir}. Your own: {'; '.join(source.form for source in registry.file_sources())}."
            header = ["Name", "Training", "Test", "Classes", "Shape", "State"]
            return [Grid("Datasets", caption, header, [_dataset(name, data_dir) for name in registry.named_sources()])]


def _installed(kind: str) -> list["Grid"]:
    from fedbench.plugins import registry
    from fedbench.reports.page import Grid

    body = [[name, point.value] for name, point in registry.installed(kind).items()]
    return [Grid(f"Installed {kind}s", "From other packages.", ["Name", "Class"], body)] if body else []


def _dataset(name: str, data_dir: Path) -> list[str]:
    from fedbench.plugins import catalog

    data = catalog.describe(name)
    state = "downloads on first use" if catalog.needs_download(name, data_dir) else "present"
    return [
        name,
        f"{data.train_size:,}",
        f"{data.test_size:,}",
        str(data.classes),
        "x".join(map(str, data.shape)),
        state,
    ]


def _summary(documented: object) -> str:
    return (inspect.getdoc(documented) or "").partition("\n\n")[0]


def _options(options: type) -> list[list[str]]:
    return [
        [key, json.dumps(each.default).strip('"'), each.meaning, str(each.search or "")]
        for key, each in declarations(options).items()
    ]
