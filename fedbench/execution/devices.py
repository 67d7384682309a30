"""Turns `--device` and `--jobs` into a slot for each worker."""

import os
import re
from pathlib import Path

import psutil
import torch

from fedbench.cell import Cell
from fedbench.core.errors import InputError, unknown
from fedbench.execution.estimate import stacked_bytes
from fedbench.execution.gpus import try_all, visible
from fedbench.execution.messages import WorkerSlot
from fedbench.models import BACKBONES
from fedbench.plugins import registry
from fedbench.training.runtime import GpuMode, Runtime

_CONTROL_GROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
CLIENT_MODELS_SHARE = 0.4  # of a worker's memory; clients' models that need more are offloaded to disk
STACK_SHARE = 0.25  # of a GPU's memory; clients that need more together train one at a time


def slots(device: str, gpu_mode: str, jobs: int | None, threads: int, cell_bytes: int, cells: int) -> list[WorkerSlot]:
    """A slot for each worker. By default a GPU has one worker, and a CPU as many as its cores and free memory allow."""
    chosen, memory = resolve(device), free_memory()
    if chosen != ["cpu"]:
        try_all(chosen)
    fitting = max(1, min(cores() // threads, memory // cell_bytes))
    count = min(cells, jobs or (fitting if chosen == ["cpu"] else len(chosen)))
    return [WorkerSlot(chosen[number % len(chosen)], number, memory // count, gpu_mode) for number in range(count)]


def runtime(slot: WorkerSlot, cell: Cell) -> Runtime:
    """The runtime for a cell in a slot. Call it on the worker's machine, since it looks up the GPUs there."""
    chosen = resolve(slot.device)
    device = torch.device(chosen[slot.number % len(chosen)])
    mode = GpuMode.eager
    if device.type == "cuda":
        mode = _fastest_safe_mode(cell, device) if slot.gpu_mode == "auto" else GpuMode(slot.gpu_mode)
    return Runtime(device, mode, slot.memory and int(CLIENT_MODELS_SHARE * slot.memory))


def _fastest_safe_mode(cell: Cell, gpu: torch.device) -> GpuMode:
    """A replay skips a step's Python, which only the built-in methods and models are known not to need."""
    if cell.method not in registry.methods() or cell.settings.model not in BACKBONES:
        return GpuMode.eager
    _, memory = torch.cuda.mem_get_info(gpu)
    return GpuMode.stacked if stacked_bytes(cell) < STACK_SHARE * memory else GpuMode.eager


def check(device: str, gpu_mode: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"--device must be auto, cpu, cuda or cuda:N, not '{device}'")
    if gpu_mode not in (modes := ["auto", *(mode.value for mode in GpuMode)]):
        raise InputError(f"--gpu-mode: {unknown('mode', gpu_mode, modes)}")


def resolve(device: str) -> list[str]:
    if device == "cpu":
        return ["cpu"]
    gpus = visible()
    if device == "auto":
        return gpus or ["cpu"]
    if device in gpus:
        return [device]
    if device == "cuda" and gpus:
        return gpus
    raise InputError(f"--device {device}: torch sees {', '.join(gpus) or 'no CUDA device'}. --device cpu needs none.")


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _limits("", "cpu.max") + _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([count, *(max(1, quota // period) for quota, period in quotas)])


def free_memory() -> int:
    limits = _limits("", "memory.max") + _limits("memory", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().available, *(limit for (limit,) in limits)])


def _limits(controller: str, *names: str) -> list[list[int]]:
    """The cgroup limits of a container or a batch job.

    Version 1 of cgroups has a tree for each controller, and version 2 has a single tree.
    """
    lines = (line.split(":", 2) for line in (_MEMBERSHIP.read_text() if _MEMBERSHIP.exists() else "").splitlines())
    own = Path(next((path for _, named, path in lines if controller in named.split(",")), "").lstrip("/"))
    folders = [_CONTROL_GROUPS / controller / group for group in (own, *own.parents)]
    found = [folder for folder in folders if all((folder / name).exists() for name in names)]
    values = [[word for name in names for word in (folder / name).read_text().split()] for folder in found]
    return [[int(word) for word in words] for words in values if not {"max", "-1"} & set(words)]
