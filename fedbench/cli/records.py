"""The commands that move records between folders."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument

from fedbench.cli import common
from fedbench.core.files import RECORDS, expand_home

Folders = Annotated[list[Path], Argument(metavar="DIR...", help="Output folders, of this machine or another.")]


def merge(folders: Folders, out: common.Out = common.DEFAULT_OUT) -> None:
    """Copy finished cells and studies into --out, where `run` and `tune` then reuse them."""
    from fedbench.commands import merge
    from fedbench.store import Store

    origins, target = [merge.source(expand_home(each)) for each in folders], Store(out)
    target.ensure_writable()
    _report(sum((merge.everything(origin, target) for origin in origins), Counter()), out)


def publish(folders: Folders, to: common.To = common.DEFAULT_TO) -> None:
    """Add the built-in suites' records to the published leaderboards, and write their pages."""
    from fedbench.commands import merge, publishing
    from fedbench.reports import render

    counts, index = publishing.publish([merge.source(expand_home(each)) for each in folders], to)
    _report(counts, to / RECORDS)
    render.say(f"Wrote {index}", common.console())


def _report(counts: Counter[str], target: Path) -> None:
    from fedbench.reports import render

    render.say(f"Cells added to {target}: {counts['added']}. Already there: {counts['kept']}.", common.console())
