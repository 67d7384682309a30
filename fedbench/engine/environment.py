"""The software and hardware behind a record. It names no user, host or path, since records get published."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import torch

from fedbench.engine.runtime import Runtime


def describe(runtime: Runtime) -> dict[str, str]:
    device = runtime.device
    libraries = {name: version(name) for name in ("torch", "torchvision", "numpy")}
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else _processor()
    return {
        "fedbench": version("fedbench-ssl"),
        "python": platform.python_version(),
        **libraries,
        "system": f"{platform.system()} {platform.machine()}",
        "device": device.type,
        "hardware": hardware,
        "steps": "; eager where ".join([runtime.mode.value, *sorted(runtime.eager_steps)]),
    }


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)$", listing.read_text(), re.MULTILINE) if listing.exists() else None
    name = model[1] if model else platform.processor() or platform.machine()
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"
