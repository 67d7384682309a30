from pathlib import Path

import pytest
import torch
from helpers import make_cell

from fedbench.execution import devices, estimate, gpus


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA fails")
def test_a_gpu_that_torch_sees_but_cannot_use_names_the_remedy(fedbench, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    outcome = fedbench("run", "quickstart", "--scale", "smoke")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "the GPU cannot be used" in outcome.err and "--device cpu" in outcome.err


def test_steps_can_be_timed_in_a_process_of_their_own():
    short, long = gpus.apart(estimate.seconds_of_all, [make_cell(rounds=1), make_cell(rounds=500)], "cpu")
    assert short < long


def test_large_client_models_are_announced(fedbench):
    Path("s.yaml").write_text("base: {dataset: digits, clients: 100, model: wrn28_8}\nrows: {A: {method: local}}")
    assert "needs at least 28 GB" in fedbench("run", "s.yaml", "--dry-run", "--device", "cpu").out
    assert estimate.client_model_bytes(make_cell("fedavg")) == 0


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "100000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": "1000"}),
        (
            "5:memory:/job\n3:cpu,cpuacct:/job/step",
            {
                "cpu/job/cpu.cfs_quota_us": "100000",
                "cpu/job/cpu.cfs_period_us": "100000",
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "1000",
            },
        ),
    ],
)
def test_the_limits_of_both_versions_of_cgroups_hold(membership, files, monkeypatch):
    for name, text in (files | {"cgroup": membership}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    monkeypatch.setattr(devices, "_CONTROL_GROUPS", Path())
    monkeypatch.setattr(devices, "_MEMBERSHIP", Path("cgroup"))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert (devices.cores(), devices.free_memory()) == (1, 1000)


def test_the_coordinator_uses_a_gpu_only_in_processes_that_end(fedbench, monkeypatch):
    asked = []
    monkeypatch.setattr(devices, "visible", lambda: ["cuda:0"])
    monkeypatch.setattr(gpus, "apart", lambda function, *given: asked.append(function.__name__) or [1] * len(given[0]))
    assert "on cuda:0" in fedbench("run", "quickstart", "--scale", "smoke", "--dry-run").out
    assert asked == ["_convolve", "seconds_of_all"]


def test_a_worker_reads_no_job_from_standard_input(fedbench):
    Path("mine.py").write_text(
        "import sys\nfrom fedbench.methods.supervised.fedavg import FedAvg\n"
        "class Mine(FedAvg):\n    def round(self, clients):\n        assert sys.stdin.read() == ''\n"
    )
    Path("s.yaml").write_text("rows: {A: {method: mine.py, dataset: digits, rounds: 1}}")
    assert fedbench("run", "s.yaml").status == 0
