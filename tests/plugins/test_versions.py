"""A change redoes the records whose mathematics it alters, and no others."""

import copy
import json
from dataclasses import fields
from pathlib import Path

import pins
import pytest
import update_versions
from helpers import digits, make_cell

from fedbench import Settings
from fedbench.config import values
from fedbench.core import digests
from fedbench.plugins import loader, registry, versions
from fedbench.runner.run import run_cell
from fedbench.store import CellFolder
from fedbench.training.runtime import Runtime

ADVICE = "Run `python scripts/update_versions.py`."
CELLS = {
    "fedavg": {"method": "fedavg"},
    "on resnet8": {"method": "fedavg", "model": "resnet8"},
    "local": {"method": "local"},
    "fixmatch": {"method": "fixmatch"},
    "pure_fssl": {"method": "pure_fssl"},
    "f_simclr": {"method": "f_simclr"},
    "mine": {"method": "mine.py"},
}
MINE = """
from dataclasses import dataclass
import fedbench
from fedbench.methods.semi_supervised.fixmatch import Thresholded

class Mine(Thresholded):
    view = fedbench.Contrastive()

    @dataclass(frozen=True)
    class Options(Thresholded.Options):
        pass
"""
FAILING = """
import pathlib, pytest

@pytest.mark.slow
@pytest.mark.parametrize("method", ["fedavg", "fedprox"])
def test_it(method):
    pathlib.Path("checked").write_text(method)
    pytest.fail()
"""


@pytest.fixture
def edit(monkeypatch):
    """Adds a line to a built-in file, as FedBench reads it."""
    read, added = loader._read, {}

    def reading(path):
        return read(path) + added.get(path.name, "")

    def add(name, line):
        added[name] = f"\n{line}\n"
        loader.unload()

    reading.cache_clear = read.cache_clear
    monkeypatch.setattr(loader, "_read", reading)
    Path("mine.py").write_text(MINE)
    yield add
    loader.forget()


def ids():
    return {name: make_cell(**given).id for name, given in CELLS.items()}


def changed_since(before):
    return {name for name, now in ids().items() if now != before[name]}


@pytest.mark.parametrize("part", versions.parts())
def test_each_part_computes_what_is_pinned_for_its_version(part):
    entry, measured = versions.listed()["parts"][part], pins.measure(part)
    assert pins.changes(entry["pins"], measured) == [], ADVICE
    assert (entry["source"], entry["pins"].keys()) == (versions.source(part), measured.keys()), ADVICE


@pytest.mark.parametrize(
    ("file", "affected"),
    [
        ("cnn.py", CELLS.keys() - {"on resnet8"}),
        ("small_resnets.py", {"on resnet8"}),
        ("contrastive.py", {"f_simclr", "mine"}),
        ("randaugment.py", {"fixmatch", "mine"}),
        ("decoder.py", {"pure_fssl"}),
        ("linear_probe.py", {"f_simclr"}),
        ("fedavg.py", CELLS.keys() - {"local", "pure_fssl"}),
        ("image_ops.py", CELLS.keys()),
        ("page.py", set()),
    ],
)
def test_an_edit_to_built_in_code_makes_new_cells_of_those_that_run_it(edit, file, affected):
    before = ids()
    edit(file, "# a comment")
    assert changed_since(before) == set()
    edit(file, "SCALE = 2")
    assert changed_since(before) == affected


def test_an_edit_after_planning_fails_the_cell_instead_of_taking_its_id(edit):
    cell = make_cell()
    assert cell.id
    edit("cnn.py", "SCALE = 2")
    run_cell(cell, CellFolder(Path("cell")), digits, Runtime())
    assert "has changed since" in CellFolder(Path("cell")).record().result["error"]


@pytest.mark.parametrize(("length", "affected"), [(4, set()), (5, CELLS.keys() - {"on resnet8"})])
def test_new_source_keeps_its_version_only_while_the_pins_hold(edit, monkeypatch, length, affected):
    before, listed = ids(), copy.deepcopy(versions.listed())
    monkeypatch.setattr("fedbench.models.cnn.FEATURE_LENGTH", length)
    edit("cnn.py", f"FEATURE_LENGTH = {length}")
    listed["parts"]["cnn"] = update_versions.entry("cnn")
    monkeypatch.setattr(versions, "listed", lambda: listed)
    loader.unload()
    assert changed_since(before) == affected


def test_an_edit_is_checked_in_the_methods_that_may_run_it(edit):
    assert update_versions.unchecked() == [], ADVICE
    edit("pure_fssl.py", "SCALE = 2")
    assert update_versions.unchecked() == ["pseudo_fssl", "pure_fssl"]
    edit("image_ops.py", "SCALE = 2")
    assert update_versions.unchecked() == sorted(registry.methods())


def test_source_that_fails_the_conformance_checks_is_not_entered(edit, monkeypatch):
    versions.listed()
    monkeypatch.setattr(versions, "FILE", Path("versions.json"))
    edit("fedprox.py", "SCALE = 2")
    Path("test_failing.py").write_text(FAILING)
    monkeypatch.setattr(update_versions, "CONFORMANCE", "test_failing.py::test_it")
    with pytest.raises(SystemExit, match="does not pass"):
        update_versions.main([])
    assert Path("checked").read_text() == "fedprox"
    assert not versions.FILE.exists()


def test_a_new_default_is_a_change_but_a_new_option_is_none():
    old = {"defaults": {"tau": 0.1}, "clients": {"loss": 2.0}}
    assert pins.changes(old, {"defaults": {"tau": 0.1, "new": 1}, "clients": {"loss": 2.001}}) == []
    assert pins.changes(old, {"defaults": {"tau": 0.1001}, "clients": {"loss": 2.0}}) != []


def test_cells_of_0_2_0_keep_their_ids_where_the_mathematics_is_the_same():
    stored = Path(__file__).parents[1] / "stored/0.2.0/cells"
    then = {
        json.loads((each / "settings.json").read_bytes())["inputs"]["method"]: each.name for each in stored.iterdir()
    }
    now = {method: make_cell(method, clients=2, rounds=1).id for method in then}
    assert {method for method in then if now[method] == then[method]} == {"fedavg", "fixmatch", "is_fedvae"}


def test_a_sources_digest_ignores_its_wording_and_the_version_of_python():
    code = 'def f(x, *, y=0):\n    return f"{x!r:>{y}} {x[\'a\']}", None, ..., [0, "", False]\n'
    assert digests.of_source(code) == digests.of_source(f'"""A."""\n{code}    # B\n') == "889fd9692bb6ab88"
    for old, new in (("y=0", "y=1"), ('""', "0"), ("!r", ""), ("*, ", "")):
        assert digests.of_source(code.replace(old, new)) != digests.of_source(code)


def test_an_option_wins_over_a_later_setting_of_its_name(monkeypatch):
    monkeypatch.setattr(values, "RESERVED", values.RESERVED - {"momentum"})  # as if that setting were new
    Path("mine.py").write_text(MINE.replace("pass", 'momentum: float = fedbench.option(3.0, "")'))
    loader.forget()
    default, given = make_cell("mine.py"), make_cell("mine.py", momentum=7)
    assert (default.options["momentum"], given.options["momentum"], given.settings.momentum) == (3, 7, 0)
    assert default.id != given.id


def test_only_the_settings_of_0_2_0_are_closed_to_options():
    assert len(values.RESERVED & {each.name for each in fields(Settings)}) == 34
