"""The command that reproduces a table, and settings as a page shows them: with no folder of this machine."""

import re
import shlex
from collections.abc import Iterable

from fedbench.config.plan import Plan
from fedbench.config.suite import PAPER

_FOLDERS = re.compile(r"""\b(dataset|public|encoder|model|init|partition)=(['"]?).*[/\\](?=[^'"])""")
_TIMM = re.compile(r"""\bmodel=['"]?timm/[\w.-]+['"]?$""")


def command(plan: Plan) -> str:
    """The command that reproduces this table. It holds no local path."""
    suite, selection = plan.suite, plan.selection
    words = [suite.name if suite.is_built_in else suite.path.name]
    words += ["--scale", selection.scale] if selection.scale != PAPER else []
    for flag, values in (
        ("--set", without_folders(plan, selection.assignments)),
        ("--rows", selection.rows),
        ("--columns", selection.columns),
    ):
        words += [word for value in values for word in (flag, value)]
    only_for_run = ["--tuned"] * bool(selection.tuned)
    only_for_run += ["--versus", selection.versus] if selection.versus is not None else []
    only_for_run += ["--target", f"{selection.target:.10g}"] if selection.target is not None else []
    run = shlex.join(["fedbench", "run", *words, *only_for_run])
    if not (findings := [tuning.finding for tuning in plan.tuning.values() if tuning.finding]):
        return run
    words += ["--trials", str(max(finding.trials for finding in findings))]
    words += ["--prune"] * any(finding.pruned for finding in findings)
    return f"{shlex.join(['fedbench', 'tune', *words])} && {run}"


def without_folders(plan: Plan, texts: Iterable[str]) -> list[str]:
    hub_names = tuple(name for slot in plan.slots for name in slot.cell.weights.values() if "/" in name)
    return [
        text if text.rstrip("'\"").endswith(hub_names) or _TIMM.search(text) else _FOLDERS.sub(r"\1=\2", text)
        for text in texts
    ]
