import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import digits, make_cell

import fedbench
from fedbench.evaluation.classifiers import weights_hash
from fedbench.plugins import registry
from fedbench.runner.run import run_cell
from fedbench.store import CellFolder
from fedbench.training.runtime import Runtime

SUITE = {
    "base": {"dataset": "digits", "train_size": 120, "clients": 3, "rounds": 2},
    "rows": {"A": {"method": "local"}, "Floor": {"method": "fedavg", "role": "floor"}},
}


def test_run_and_leaderboard_return_frames_and_a_model_loads_with_one_call(capsys):
    changes = {"seeds": range(2), "A.lr": np.float64(1e-2), "augment": False}
    results = fedbench.run(SUITE, set=changes, jobs=1, quiet=True)
    assert results[["row", "seed", "status"]].values.tolist() == [
        [row, seed, "done"] for row in ("A", "Floor") for seed in (0, 1)
    ]
    table = fedbench.leaderboard(SUITE, set=changes, quiet=True).set_index("row")
    assert table.accuracy.to_dict() == pytest.approx(results.groupby("row").accuracy.mean().to_dict())
    assert table.gain["A"] == pytest.approx(table.accuracy["A"] - table.accuracy["Floor"])
    assert capsys.readouterr().out == ""

    test = digits(None).test
    predicted = fedbench.load_model(results.cell[2])(torch.from_numpy(test.images) / 255).argmax(1).numpy()
    assert 100 * np.mean(predicted == test.labels) == pytest.approx(results.accuracy[2])
    with pytest.raises(fedbench.InputError, match="unknown row 'B'"):
        fedbench.run(SUITE, rows="B")


@pytest.mark.parametrize("method", [name for name in registry.methods() if name not in registry.probes()])
def test_every_methods_model_loads(method, monkeypatch):
    monkeypatch.setattr("fedbench.evaluation.embeddings.tsne", lambda *_: [])  # Slow, and beside the point.
    folder = CellFolder(Path("cell"))
    run_cell(make_cell(method, rounds=1, clients=2), folder, digits, Runtime())
    hashes = [[fedbench.load_model("cell", client).model for client in range(count)] for count in (1, 2)]
    assert folder.record().result["weights_hash"] in [weights_hash(models) for models in hashes]


def test_a_script_needs_no_main_guard():
    Path("script.py").write_text(
        f"import fedbench\nprint('once')\nprint(fedbench.run({SUITE}, quiet=True).status.tolist())"
    )
    printed = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True).stdout
    assert printed == "once\n['done', 'done']\n"


def test_the_package_lists_its_api():
    imported = {}
    exec("from fedbench import *", imported)
    assert {"Method", "run", "load_model", "to_vector"} <= imported.keys() & set(dir(fedbench))


def test_help_imports_nothing_heavy():
    code = "import sys, fedbench.cli; print({'torch', 'numpy', 'pandas', 'mlflow'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_a_notebook_gets_plain_lines(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as Jupyter's kernel does
    fedbench.run({"rows": {"A": {"method": "fedavg", "dataset": "digits", "train_size": 60, "rounds": 1}}})
    printed = capsys.readouterr().out
    assert "[1/1] A" in printed
    assert "\x1b" not in printed
