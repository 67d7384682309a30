"""Turns `--device` and `--jobs` into a device for each worker."""

import os
import re

import psutil
import torch

from fedbench.errors import InputError

# A Table 4.3 cell, with a ResNet-18 and its optimizer state for each of ten clients, stays below this.
BYTES_PER_WORKER = 3 * 2**30


def for_workers(device: str, jobs: int | None, threads: int) -> list[str]:
    """By default a GPU has one worker, and a CPU as many as its cores and free memory allow."""
    chosen = resolve(device)
    if chosen != ["cpu"]:
        return [chosen[worker % len(chosen)] for worker in range(jobs or len(chosen))]
    return chosen * (jobs or max(1, min(cores() // threads, psutil.virtual_memory().available // BYTES_PER_WORKER)))


def resolve(device: str) -> list[str]:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"--device must be auto, cpu, cuda or cuda:N, not '{device}'")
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
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
