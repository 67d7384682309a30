"""What kind of processor this is."""

import platform
import re
from pathlib import Path


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)$", listing.read_text(), re.MULTILINE) if listing.exists() else None
    return model[1] if model else platform.processor() or platform.machine()
