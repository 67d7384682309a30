"""Counts the arithmetic of a cell's second round, and times a core's matrix product.

`arithmetic.py VALUES...` prints the operations for each cell, given as JSON. With none, it prints the product's rate.
"""

import json
import sys
import timeit
from pathlib import Path

import torch
from torch.utils.flop_counter import flop_registry

from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.core.files import default_data_dir
from fedbench.core.torch_internals import TorchDispatchMode, onednn_product
from fedbench.models.cpu import layers
from fedbench.plugins import catalog
from fedbench.runner.run import CellRun, load_scenario
from fedbench.training.runtime import Runtime

SIDE = 1024


class Operations(TorchDispatchMode):
    """Multiplications and additions, as torch counts them in products and convolutions."""

    count = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        if formula := flop_registry.get(function.overloadpacket):
            self.count += formula(*arguments, **keywords or {}, out_val=result)
        return result


def operations(values):
    cell = Planner(suite.from_mapping({"rows": {"row": values}}, Path("speed")), Selection()).plan().slots[0].cell
    names = {data: name for name, data in cell.datasets.items()}
    run = CellRun(cell, load_scenario(cell, lambda data: catalog.load(names[data], default_data_dir())), Runtime())
    while not run.history.rounds:
        run.advance()
    run.evaluator.curve = lambda method: {}
    is_plain, layers._is_plain = layers._is_plain, lambda inputs: False  # torch's own layers are what it can count.
    with Operations() as counted:
        run.advance()
    layers._is_plain = is_plain
    return counted.count


def product_rate():
    """Operations a second on one thread, with the faster of torch's two libraries."""
    torch.set_num_threads(1)
    a, b = torch.randn(2, SIDE, SIDE)
    calls = [lambda: a @ b.T] + [lambda: onednn_product(a, b)] * torch.backends.mkldnn.is_available()
    return max(2 * SIDE**3 * 10 / min(timeit.repeat(call, number=10, repeat=7)) for call in calls)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    print(json.dumps([operations(json.loads(each)) for each in sys.argv[1:]] or product_rate()))
