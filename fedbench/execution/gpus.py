"""Finds the GPUs, and runs the coordinator's work on them in a process that then ends.

A process that has used a GPU keeps hold of it, which would lock a worker out of one in exclusive mode.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from fedbench.core.errors import InputError

T = TypeVar("T")


def visible() -> list[str]:
    return [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]


def try_all(gpus: Sequence[str]) -> None:
    """Raises InputError unless every GPU can run a convolution.

    torch also lists a GPU for which it has no kernels, or that another program has taken.
    """
    apart(_convolve, list(gpus))


def apart(function: Callable[..., T], *arguments: Any) -> T:
    command = [sys.executable, "-P", "-m", __name__]
    ended = subprocess.run(command, input=pickle.dumps((function, arguments)), capture_output=True, check=False)
    if ended.returncode:
        cause = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {ended.returncode}"
        raise InputError(f"the GPU cannot be used ({cause}). To train without it, give --device cpu.")
    result: T = pickle.loads(ended.stdout)
    return result


def _convolve(gpus: list[str]) -> None:
    for gpu in gpus:
        images = torch.ones(2, 1, 4, 4, device=gpu)
        torch.nn.functional.conv2d(images, images).sum().item()


if __name__ == "__main__":
    import os

    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # What a user's model prints must not mix with the result.
        try:
            work, given = pickle.load(sys.stdin.buffer)
            pickle.dump(work(*given), pipe)
        except Exception as error:
            sys.exit(str(error).strip().partition("\n")[0])
