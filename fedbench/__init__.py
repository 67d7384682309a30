"""FedBench: a benchmark for federated learning with few or no labels.

The names below are the public API. They load on first use, so that the command line starts without torch.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedbench._public import *  # noqa: F403
    from fedbench.api import clean as clean
    from fedbench.api import leaderboard as leaderboard
    from fedbench.api import run as run
    from fedbench.api import status as status
    from fedbench.api import tune as tune
    from fedbench.commands.load_model import load_model as load_model
    from fedbench.commands.pipeline import Pipeline as Pipeline

_HOMES = dict.fromkeys(("run", "tune", "leaderboard", "status", "clean"), "api")
_HOMES |= {"load_model": "commands.load_model", "Pipeline": "commands.pipeline"}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return [*import_module("fedbench._public").__all__, *_HOMES]
    # `from fedbench import errors` asks here first; failing lets Python go on to the submodule.
    if name.startswith("_") or find_spec(f"{__name__}.{name}"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"fedbench.{_HOMES.get(name, '_public')}"), name)


def __dir__() -> list[str]:
    return sorted(__getattr__("__all__"))
