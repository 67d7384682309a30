"""Builds small cells on the bundled digits, and runs them in this process."""

import time
from pathlib import Path

import numpy as np
import torch

from fedbench.commands.conformance import AT_SERVER
from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.config.values import keys_of
from fedbench.evaluation.classifiers import weights_hash
from fedbench.plugins import catalog, registry
from fedbench.runner.run import CellRun, load_scenario
from fedbench.training.runtime import Runtime

TINY = {"dataset": "digits", "train_size": 120, "test_size": 50, "clients": 3, "labeled": 0.5, "rounds": 2}
TINY |= {"batch_size": 16}

CPU = torch.device("cpu")
NO_DATA_DIR = Path("unused")


def digits(description):
    """The loader of a cell that runs in this process."""
    return catalog.load("digits", NO_DATA_DIR)


def make_cell(method="fedavg", seed=0, **values):
    eager = dict(registry.method(method).tiny_run) | ({"latent_size": 16} if "latent_size" in keys_of(method) else {})
    public = {"public": 0.25} if registry.method(method).uses_public else {}
    public |= AT_SERVER if "server" in (registry.method(method).label_places[0], values.get("labels_at")) else {}
    row = {"method": method} | TINY | eager | public | values
    content = {
        "rows": {"row": {key: own for key, own in row.items() if (key, own) != ("labeled", None)}},
        "seeds": [seed],
    }
    loaded = suite.from_mapping(content, Path("test.yaml"), reread="dataset" in values)
    return Planner(loaded, Selection()).plan().slots[0].cell


def start(cell, scenario=None, **runtime):
    return CellRun(cell, scenario or load_scenario(cell, digits), Runtime(**runtime))


def finish(run):
    while not run.is_complete:
        run.advance()
    return run


def train(method="fedavg", **values):
    return finish(start(make_cell(method, **values)))


def hash_of(run):
    return weights_hash(dict.fromkeys(run.predictors()))


def scores_of(run):
    return run.evaluator.final(run.method)


def plan_of(path, text, **selection):
    path.write_text(text, encoding="utf-8")
    return Planner(suite.load(path), Selection(**selection)).plan()


class Constant(torch.nn.Module):
    """Gives every image the same class probabilities."""

    def __init__(self, *probabilities):
        super().__init__()
        self.logits = torch.tensor(probabilities).log()

    def forward(self, images):
        return self.logits.expand(len(images), -1)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def vectors_file():
    """The digits as vectors, in the test's folder."""
    if not (path := Path("vectors.npz").absolute()).exists():
        splits = {"train": digits(None).train, "test": digits(None).test}
        arrays = {f"x_{name}": split.images.reshape(len(split), -1) / 255 for name, split in splits.items()}
        np.savez(path, **arrays, **{f"y_{name}": split.labels for name, split in splits.items()})
    return str(path)


def vector_cell(method, **values):
    return make_cell(method, dataset=vectors_file(), **values)
