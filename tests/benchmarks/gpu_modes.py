"""The speed of each `--gpu-mode`, on two rows of Table 4.3 at paper scale: `gpu_modes.py [DEVICE]`.

It times steps in the middle of a round, after the recording, on a tenth of the images.
"""

import gc
import os
import sys
import time
from contextlib import suppress

import torch
from harness import line, table

from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.core.files import default_data_dir
from fedbench.execution import process
from fedbench.plugins import catalog
from fedbench.runner.run import CellRun, load_scenario
from fedbench.training.runtime import GpuMode, Runtime

WARM_UP = 60  # steps of single clients, as are the next
TIMED = {GpuMode.eager: 50, GpuMode.graphs: 200, GpuMode.streams: 500, GpuMode.stacked: 500}


class Timed(Exception):
    pass


def images_a_second(cell, scenario, runtime):
    times, first, last = [], WARM_UP, WARM_UP + TIMED[runtime.mode]

    def on_step(*_):
        if len(times) in (first, last):
            torch.get_device_module(runtime.device).synchronize()
        times.append(time.perf_counter())
        if len(times) > last:
            raise Timed

    gc.collect()  # An earlier run must not free its graphs during a recording.
    with suppress(Timed):
        CellRun(cell, scenario, runtime, on_step).advance()
    return cell.settings.batch_size * (last - first) / (times[last] - times[first])


if __name__ == "__main__":
    os.environ.update(process.environment())
    device = torch.device(sys.argv[1] if sys.argv[1:] else "cuda:0")
    planner = Planner(suite.load("table4_3"), Selection())
    table("Images a second", *(f"`{mode}`" for mode in TIMED))
    for row in ("Pseudo-FSSL", "FedAvg"):
        cell = planner.cell(row, "IID").with_values({"train_size": 5000, "local_epochs": 20, "precision": "tf32"})
        scenario = load_scenario(cell, lambda _: catalog.load("cifar10", default_data_dir()))
        eager, *others = (images_a_second(cell, scenario, Runtime(device, mode)) for mode in TIMED)
        line(row, f"{eager:,.0f}", *(f"{each:,.0f} ({each / eager:.1f} times)" for each in others))
