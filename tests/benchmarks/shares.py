"""Where the time of a cell at paper scale goes on a CPU: `shares.py SUITE ROW`.

It times a round, a point of the curve, a checkpoint and the last evaluation, and projects the whole cell from them.
These are timed on fewer images, and each part is scaled by the images that pass through it.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from fedbench.methods.unsupervised import is_fedvae

from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.core.files import default_data_dir
from fedbench.evaluation.classifiers import CURVE_IMAGES
from fedbench.evaluation.representations import CURVE_BANK
from fedbench.execution.estimate import in_words
from fedbench.plugins import catalog
from fedbench.runner.run import CellRun, load_scenario
from fedbench.store import CellFolder
from fedbench.training.batches import Batcher
from fedbench.training.learner import Learner
from fedbench.training.optimizer import OptimizerState
from fedbench.training.runtime import Runtime

SMALLER = {
    "table4_3": {"train_size": 240, "test_size": 1000},
    "isfedvae_table": {"train_size": 256, "test_size": 64, "clients": 1},
}

spent = Counter()


def timed(name, function):
    def call(*arguments):
        started = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            spent[name] += time.perf_counter() - started

    return call


def timed_batches(*arguments, batches=Batcher.batches):
    source, take = batches(*arguments), timed("augmentation", next)
    return iter(lambda: take(source, None), None)


def images_evaluated(cell, encoders):
    """For a point of the curve, and at the end."""
    train, test = cell.settings.train_size or cell.data.train_size, cell.settings.test_size or cell.data.test_size
    train *= bool(cell.probe)
    return encoders * (min(train, CURVE_BANK) + min(test, CURVE_IMAGES)), encoders * (train + test)


def main(name, row):
    torch.set_flush_denormal(True)
    whole = Planner(suite.load(name), Selection(rows=[row])).plan().slots[0].cell
    cell = whole.with_values({"eval_every": 1000} | SMALLER[name])
    shard = whole.data.train_size / whole.settings.clients  # The share of it that refits BatchNorm stays the same.
    is_fedvae.STATISTICS_IMAGES = round(is_fedvae.STATISTICS_IMAGES * cell.settings.train_size / shard)
    run = CellRun(cell, load_scenario(cell, lambda _: catalog.load("cifar10", default_data_dir())), Runtime())
    run.advance()  # a warm-up
    Batcher.batches, Learner._compute = timed_batches, timed("step", Learner._compute)
    OptimizerState.step = timed("optimizer", lambda self, lr, step=OptimizerState.step: step(self, lr))
    timed("round", run.advance)()
    with TemporaryDirectory(dir=".") as folder:
        timed("checkpoint", run._save)(CellFolder(Path(folder)))
        timed("curve", run.evaluator.curve)(run.method)
        timed("final", run.evaluator.final)(run.method)
        timed("pictures", run.evaluator.illustrate)(run.method, CellFolder(Path(folder)))

    settings, more_clients = whole.settings, whole.settings.clients / cell.settings.clients
    more_models = more_clients if whole.method == "is_fedvae" else 1
    work = settings.rounds * (settings.train_size or whole.data.train_size) / cell.settings.train_size
    curve, final = (
        full / part for full, part in zip(images_evaluated(whole, more_models), images_evaluated(cell, 1), strict=True)
    )
    apart = spent["checkpoint"] * more_models * settings.rounds + spent["pictures"] * curve / more_models
    apart += spent["curve"] * curve * settings.rounds / settings.eval_every + spent["final"] * final
    total = work * spent["round"] + apart
    parts = [spent["augmentation"], spent["step"] - spent["optimizer"], spent["optimizer"]]
    in_round = [f"{part / spent['round']:.0%}" for part in (*parts, spent["round"] - sum(parts))]
    print(json.dumps([*in_round, in_words(total), f"{(apart + work * spent['augmentation']) / total:.0%}"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
