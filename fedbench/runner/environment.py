"""The software and hardware behind a record. It names no user, host or path, since records get published."""

import platform
from importlib.metadata import version

import torch

from fedbench.core.hardware import processor
from fedbench.training.runtime import Runtime


def describe(runtime: Runtime) -> dict[str, str]:
    device = runtime.device
    libraries = {name: version(name) for name in ("torch", "torchvision", "numpy")}
    on_cpu = f"{processor()} ({torch.backends.cpu.get_cpu_capability()})"
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else on_cpu
    exceptions = sorted(f"{mode} where {cause}" for cause, mode in runtime.fallbacks.items())
    return {
        "fedbench": version("fedbench-ssl"),
        "python": platform.python_version(),
        **libraries,
        "system": f"{platform.system()} {platform.machine()}",
        "device": device.type,
        "hardware": hardware,
        "steps": "; ".join([runtime.mode.value, *exceptions]),
    }
