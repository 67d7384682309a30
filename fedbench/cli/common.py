"""The options that commands share, and their console."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Argument, Exit, Option

from fedbench.commands.terminal import console
from fedbench.core.files import DEFAULT_DATA_DIR, DEFAULT_OUT, expand_home
from fedbench.execution import time_limit

__all__ = ["DEFAULT_DATA_DIR", "DEFAULT_OUT", "console"]

_LONGEST_START_SECONDS = 10


def _data_dir(given: Path) -> Path:
    from fedbench.plugins import dataset_cache

    dataset_cache.keep_in(expand_home(given))
    return expand_home(given)


SuiteName = Annotated[str, Argument(metavar="SUITE", help="A suite file, or the name of a built-in suite.")]
Scale = Annotated[str, Option(metavar="NAME", help="paper (the file as written), quick or smoke.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="[ROW.]KEY=VALUE", help="Change a setting. Repeatable.")
]
Rows = Annotated[list[str] | None, Option(metavar="NAME", help="Only this row. Repeatable.")]
Columns = Annotated[list[str] | None, Option(metavar="NAME", help="Only this column. Repeatable.")]
Out = Annotated[Path, Option(metavar="DIR", file_okay=False, callback=expand_home, help="Where results are stored.")]
DEFAULT_TO = Path("leaderboards")
To = Annotated[Path, Option(metavar="DIR", file_okay=False, callback=expand_home, help="Where the pages go.")]
DataDir = Annotated[
    Path,
    Option(
        metavar="DIR",
        envvar="FEDBENCH_DATA",
        file_okay=False,
        callback=_data_dir,
        help="Where datasets are stored, in torchvision's layout.",
    ),
]
# For the commands that read only a user's own data, which is cached in that folder.
HiddenDataDir = Annotated[Path, Option(hidden=True, envvar="FEDBENCH_DATA", callback=_data_dir)]
# For the commands that read no dataset. It does not import the plug-ins, which takes seconds.
PlainDataDir = Annotated[
    Path,
    Option(metavar="DIR", envvar="FEDBENCH_DATA", file_okay=False, callback=expand_home, help="Where the caches are."),
]
TimeLimit = Annotated[
    str | None, Option(metavar="TIME", help="Stop within this time, such as 50m. The exit status is 3 if work remains.")
]
Jobs = Annotated[int | None, Option(metavar="N", min=1, help="Cells to run at once. Default: one per core or GPU.")]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
GpuMode = Annotated[str, Option(metavar="NAME", help="eager, deterministic, graphs, streams, stacked or auto.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS|FILE", help="A running Dask scheduler, or a YAML file of SLURM jobs to start.")
]


def start_clock(given: str | None) -> time_limit.TimeLimit | None:
    """The limit of `--time-limit`, which also counts the start and the exit of Python."""
    if (limit := time_limit.TimeLimit.parse(given)) is None:
        return None
    import psutil

    atexit.register(gc.freeze)  # Python would spend a second or more on collecting torch's objects as it exits.
    created = psutil.Process().create_time()
    # An older process has done other things first, as a shell has that then executes this command.
    return replace(limit, started=created) if 0 < limit.started - created < _LONGEST_START_SECONDS else limit


@contextmanager
def resumable() -> Iterator[Console]:
    """Yields the console. On Ctrl-C, prints how to resume and exits with status 130."""
    output = console()
    try:
        yield output
    except KeyboardInterrupt:
        output.print("Stopped. Repeat the command to continue from each cell's last checkpoint.", soft_wrap=True)
        raise Exit(130) from None
