"""The commands that look after an output folder."""

from typing import Annotated

from typer import Argument, Option

from fedbench.cli import common


def status(
    suite: Annotated[str | None, Argument(metavar="[SUITE]", help="Only this suite's cells.")] = None,
    everything: Annotated[bool, Option("--all", help="List every cell, however many there are.")] = False,
    out: common.Out = common.DEFAULT_OUT,
    data_dir: common.PlainDataDir = common.DEFAULT_DATA_DIR,
) -> None:
    """Show each cell's state, round and time left, and the disk in use. It works beside a running command."""
    from fedbench.commands import status
    from fedbench.store import Store

    status.show(status.read(Store(out), data_dir, suite), common.console(), everything)


def clean(
    yes: Annotated[bool, Option("--yes", help="Delete what is listed.")] = False,
    out: common.Out = common.DEFAULT_OUT,
    data_dir: common.PlainDataDir = common.DEFAULT_DATA_DIR,
) -> None:
    """List failed cells, cells of older code and stale caches. With --yes, delete them."""
    from fedbench.commands import clean
    from fedbench.store import Store

    clean.show(clean.clean(Store(out), data_dir, yes), common.console(), yes)
