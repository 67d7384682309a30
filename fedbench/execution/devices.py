"""Turns `--device` and `--jobs` into a post for each worker."""

import os
import re
from pathlib import Path

import psutil
import torch

from fedbench.engine.runtime import GpuMode, Runtime
from fedbench.errors import InputError, unknown
from fedbench.execution.messages import Post

_CONTROL_GROUPS = Path("/sys/fs/cgroup")
CLIENT_MODELS_SHARE = 0.4  # of a worker's memory; past it they move to disk


def posts(device: str, gpu_mode: str, jobs: int | None, threads: int, cell_bytes: int, cells: int) -> list[Post]:
    """By default a GPU has one worker, and a CPU as many as its cores and free memory allow."""
    chosen, memory = resolve(device), free_memory()
    fitting = max(1, min(cores() // threads, memory // cell_bytes))
    count = min(cells, jobs or (fitting if chosen == ["cpu"] else len(chosen)))
    return [Post(chosen[number % len(chosen)], number, memory // count, gpu_mode) for number in range(count)]


def runtime(post: Post) -> Runtime:
    """On the worker's own machine."""
    chosen = resolve(post.device)
    device = torch.device(chosen[post.number % len(chosen)])
    mode = GpuMode(post.gpu_mode) if device.type == "cuda" else GpuMode.eager
    return Runtime(device, mode, post.memory and int(CLIENT_MODELS_SHARE * post.memory))


def check(device: str, gpu_mode: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"--device must be auto, cpu, cuda or cuda:N, not '{device}'")
    if gpu_mode not in list(GpuMode):
        raise InputError(f"--gpu-mode: {unknown('mode', gpu_mode, [mode.value for mode in GpuMode])}")


def resolve(device: str) -> list[str]:
    if device == "cpu":
        return ["cpu"]
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    if device == "auto":
        return gpus or ["cpu"]
    if device in gpus:
        return [device]
    if device == "cuda" and gpus:
        return gpus
    raise InputError(f"--device {device}: torch sees {', '.join(gpus) or 'no CUDA device'}")


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([count, *(max(1, quota // period) for quota, period in _limits("cpu.max"))])


def free_memory() -> int:
    return min([psutil.virtual_memory().available, *(limit for (limit,) in _limits("memory.max"))])


def _limits(name: str) -> list[list[int]]:
    """What a container or a batch job may use, which the machine's own figures do not show."""
    membership = Path("/proc/self/cgroup")
    own = Path(membership.read_text().rpartition(":")[2].strip().lstrip("/")) if membership.exists() else Path()
    files = [_CONTROL_GROUPS / group / name for group in (own, *own.parents)]
    values = [file.read_text().split() for file in files if file.exists()]
    return [[int(word) for word in words] for words in values if "max" not in words]
