"""FedBench's speed, as ratios from one run. It needs CIFAR-10, CIFAR-100 and a quiet machine."""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from harness import NOW, Version, line, script, table
from rounds import rounds
from waits import waits
from workloads import WORKLOADS

from fedbench.core.files import default_data_dir
from fedbench.execution import devices, process

FEDAVG = {"method": "fedavg", "dataset": "cifar10", "test_size": 100}
PAPER_CELLS = [
    ("table4_3", "Pseudo-FSSL"),
    ("table4_3", "FedAvg"),
    ("isfedvae_table", "IS-FedVAE tempered"),
    ("isfedvae_table", "f-SimCLR"),
]


def peer_speed(peer, name, copies, variables, device):
    def one(_):
        return script("peers.py", peer, name, default_data_dir(), device, variables=variables)

    with ThreadPoolExecutor(copies) as pool:
        return sum(pool.map(one, range(copies)))


def own_speed(version, workload, copies, device, mode="eager", precision="float32"):
    row = FEDAVG | {key: getattr(workload, key) for key in ("model", "clients", "batch_size", "optimizer", "lr")}
    row |= {"train_size": workload.images, "rounds": workload.own_rounds, "eval_every": 1000, "augment": False}
    extra = ["--jobs", copies, "--device", device, "--gpu-mode", mode]
    cells = version.rounds({"FedAvg": row | {"precision": precision}}, copies, extra)
    return sum(workload.speed(seconds) for _, seconds in cells)


def ratio(speeds, others):
    each = np.divide(speeds, others)
    return f"{np.median(each):.2f} ({each.min():.2f} to {each.max():.2f})"


def ratios(versions, options):
    """The contenders take turns, since a shared machine's speed drifts. A ratio is taken within a pass."""
    device, on_cpu = options.device, options.device == "cpu"
    copies = options.jobs or (devices.cores() if on_cpu else 1)
    variants = {"": {}} | ({} if on_cpu else {f", {mode}": {"mode": mode} for mode in ("graphs", "streams", "stacked")})
    variants |= {f", {each}": {"precision": each} for each in options.precision or ()}
    names = ["a plain loop", "pfl", *(version.name for version in versions[1:])]
    table("Workload", "Images a second", *(f"Times {name}" for name in names))
    for name, workload in WORKLOADS.items():
        own, others = {variant: [] for variant in variants}, []
        for _ in range(options.passes):
            for variant, keywords in variants.items():
                own[variant].append(own_speed(NOW, workload, copies, device, **keywords))
            # pfl runs as FedBench does, a simulation on each core, which spares it the cost of its workers' exchange.
            one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
            pfl = peer_speed("pfl", name, copies, one_thread, device) if find_spec("pfl") else np.nan
            earlier = [own_speed(version, workload, copies, device) for version in versions[1:]]
            others.append([peer_speed("plain", name, 1, None, device), pfl, *earlier])
        for variant, speeds in own.items():
            line(name + variant, f"{np.median(speeds):,.0f}", *(ratio(speeds, each) for each in np.transpose(others)))


def cells(versions, options):
    table("Cell", "Round: augmentation", "model", "optimizer", "rest", "Whole cell, projected", "Overhead in it")
    with ThreadPoolExecutor(devices.cores()) as pool:
        found = pool.map(lambda case: script("shares.py", *case, variables=process.environment()), PAPER_CELLS)
        for (_, row), figures in zip(PAPER_CELLS, found, strict=True):
            line(row, *figures)


def growth(versions, options):
    def peak_memory(**values):
        peaks = [0]

        def watch(command):
            while command.poll() is None:
                time.sleep(0.25)
                with suppress(psutil.NoSuchProcess):
                    peaks.extend(each.memory_info().rss for each in psutil.Process(command.pid).children())

        NOW.rounds({"FedAvg": base | values}, extra=on_device, watch=watch)
        return max(peaks)

    def seconds(**values):
        return NOW.rounds({"FedAvg": base | values}, extra=on_device)[0][1].sum()

    table("Growth of FedAvg", "Small", "Ten times as large", "Ratio")
    base, on_device = FEDAVG | {"train_size": 1000, "clients": 10, "rounds": 4}, ["--device", options.device]
    few, many = (peak_memory(train_size=10_000, clients=count, rounds=1) / 2**20 for count in (100, 1000))
    line("Peak memory, 100 and 1,000 clients", f"{few:.0f} MiB", f"{many:.0f} MiB", f"{many / few:.2f}")
    small = seconds()
    for key in ("train_size", "rounds"):
        large = seconds(**{key: 10 * base[key]})
        line(f"Training time, by {key}", f"{small:.1f} s", f"{large:.1f} s", f"{large / small:.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ratios, rounds, waits, cells, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--against", metavar="COMMIT", action="append", default=[], help="a commit to compare with")
    parser.add_argument("--passes", type=int, default=3, help="how often each contender is timed for the ratios")
    parser.add_argument("--device", default="cpu", help="or cuda:0")
    parser.add_argument("--jobs", type=int, help="cells at a time; by default one for each core, or one on a GPU")
    parser.add_argument("--precision", action="append", help="also time the workloads in tf32 or bfloat16")
    parser.add_argument("--data-dir", type=Path, default=default_data_dir())
    options = parser.parse_args()
    os.environ["FEDBENCH_DATA"] = str(options.data_dir.absolute())
    with TemporaryDirectory() as folder:
        commits = [Version.at(commit, Path(folder, str(number))) for number, commit in enumerate(options.against)]
        for name in options.only or parts:
            parts[name]([NOW, *commits], options)
