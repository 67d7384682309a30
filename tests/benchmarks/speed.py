"""FedBench's speed, as ratios from one run. It needs CIFAR-10 and a quiet machine."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from workloads import WORKLOADS

from fedbench.core.files import DEFAULT_DATA_DIR
from fedbench.execution import devices, process

HERE = Path(__file__).parent
SHARES = [  # suite, scale, row
    ("table4_3", "paper", "Pseudo-FSSL"),
    ("table4_3", "paper", "FedAvg"),
    ("isfedvae_table", "paper", "IS-FedVAE tempered"),
    ("isfedvae_table", "paper", "f-SimCLR"),
    ("table4_3", "quick", "Pseudo-FSSL"),
    ("table4_3", "quick", "FedAvg"),
    ("isfedvae_table", "quick", "IS-FedVAE tempered"),
    ("isfedvae_table", "quick", "f-SimCLR"),
]


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*header):
    print()
    line(*header)
    line(*["---"] * len(header))


def fedbench(*arguments):
    command = [sys.executable, "-m", "fedbench", *map(str, arguments), "--data-dir", options.data_dir]
    return subprocess.Popen([*command, "--device", options.device], stdout=subprocess.DEVNULL)


def run_fedavg(seeds=1, extra=(), **values):
    """The cells' rounds, and the peak of the memory that a worker holds of its own."""
    with TemporaryDirectory() as folder:
        suite = {"rows": {"FedAvg": {"method": "fedavg", "dataset": "cifar10", "test_size": 100} | values}}
        Path(folder, "speed.yaml").write_text(json.dumps(suite | {"seeds": list(range(seeds))}))
        command, peak = fedbench("run", Path(folder, "speed.yaml"), "--out", folder, "--jobs", seeds, *extra), 0
        while command.poll() is None:
            time.sleep(0.25)
            try:
                peak = max([peak, *(each.memory_info().rss for each in psutil.Process(command.pid).children())])
            except psutil.NoSuchProcess:
                continue
        assert command.returncode == 0
        return [json.loads(path.read_text())["rounds"] for path in Path(folder).glob("cells/*/metrics.json")], peak


def peer_speed(peer, name, copies, environment):
    command = [sys.executable, HERE / "peers.py", peer, name, options.data_dir, options.device]
    started = [subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) for _ in range(copies)]
    return sum(float(each.communicate()[0].split()[-1]) for each in started)


def own_speed(workload, copies, mode):
    values = {key: getattr(workload, key) for key in ("model", "clients", "batch_size", "optimizer", "lr")}
    values |= {"train_size": workload.images, "rounds": workload.own_rounds, "eval_every": 1000, "augment": False}
    cells, _ = run_fedavg(copies, ["--gpu-mode", mode], precision=options.precision, **values)
    return sum(workload.speed(np.diff([0, *(row["train_seconds"] for row in rounds)])) for rounds in cells)


def ratio(speeds, others):
    each = np.divide(speeds, others)
    return f"{np.median(each):.2f} ({each.min():.2f} to {each.max():.2f})"


def ratios():
    """The three take turns, since a shared machine's speed drifts. A ratio is taken within a pass."""
    table("Images a second", "FedBench", "Plain loop", "pfl, fused", "Times the plain loop", "Times pfl")
    on_cpu, one_thread = options.device == "cpu", os.environ | {"OMP_NUM_THREADS": "1"}
    copies = options.jobs or (devices.cores() if on_cpu else 1)
    for name, workload in WORKLOADS.items():
        plain, pfl, own = [], [], {mode: [] for mode in (["eager"] if on_cpu else ["eager", "graphs", "streams"])}
        for _ in range(options.passes):
            plain.append(peer_speed("plain", name, 1, os.environ))
            for mode, speeds in own.items():
                speeds.append(own_speed(workload, copies, mode))
            # pfl runs as FedBench does, a simulation on each core, which spares it the cost of its workers' exchange.
            pfl.append(peer_speed("pfl", name, copies, one_thread) if find_spec("pfl") else np.nan)
        for mode, ours in own.items():
            medians = (f"{np.median(speeds):,.0f}" for speeds in (ours, plain, pfl))
            line(name if on_cpu else f"{name}, {mode}", *medians, ratio(ours, plain), ratio(ours, pfl))


def shares():
    table("Cell", "Round: augmentation", "model", "optimizer", "rest", "Whole cell, projected", "Overhead in it")
    cases = iter(SHARES)
    while group := list(itertools.islice(cases, devices.cores())):
        commands = [[sys.executable, HERE / "shares.py", *case, options.data_dir] for case in group]
        started = [subprocess.Popen(command, stdout=subprocess.PIPE, env=process.environment()) for command in commands]
        for (_, scale, row), each in zip(group, started, strict=True):
            line(f"{row}, {scale}", *json.loads(each.communicate()[0]))


def growth():
    table("Growth of FedAvg", "Small", "Ten times as large", "Ratio")
    base = {"model": "cnn", "train_size": 2000, "clients": 10, "rounds": 4}
    peaks = [run_fedavg(**base | {"train_size": 10_000, "clients": count, "rounds": 1})[1] for count in (100, 1000)]
    line(
        "Peak memory, 100 and 1,000 clients",
        *(f"{peak / 2**20:.0f} MiB" for peak in peaks),
        f"{peaks[1] / peaks[0]:.2f}",
    )
    small = run_fedavg(**base)[0][0][-1]["seconds"]
    for key in ("train_size", "rounds"):
        large = run_fedavg(**base | {key: 10 * base[key]})[0][0][-1]["seconds"]
        line(f"Time, by {key}", f"{small:.1f} s", f"{large:.1f} s", f"{large / small:.1f}")


def repeat():
    with TemporaryDirectory() as folder:
        seconds = []
        for _ in range(4):
            started = time.perf_counter()
            assert fedbench("run", "table4_3", "--scale", "smoke", "--out", folder).wait() == 0
            seconds.append(time.perf_counter() - started)
    print(f"\nA finished `fedbench run table4_3 --scale smoke`, repeated: {np.median(seconds[1:]):.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ratios, shares, growth, repeat)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--passes", type=int, default=3, help="how often each of the three is timed for the ratios")
    parser.add_argument("--device", default="cpu", help="or cuda:0")
    parser.add_argument("--jobs", type=int, help="cells at a time; by default one for each core, or one on a GPU")
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--data-dir", default=os.environ.get("FEDBENCH_DATA", str(DEFAULT_DATA_DIR.expanduser())))
    options = parser.parse_args()
    for name in options.only or parts:
        parts[name]()
