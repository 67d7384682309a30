"""The plots of a published page's studies."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fedbench.core.digests import digest
from fedbench.core.files import write_text
from fedbench.reports import plotting
from fedbench.tuning import report
from fedbench.tuning.study import Study

_INDEX = ".studies.json"
FILES = (report.PLOTS, _INDEX)


def draw(studies: Sequence[Study], scale: str, folder: Path) -> dict[str, str]:
    """Draws the plots, and maps each title to its file name.

    A suite may have dozens, so they are reused if the trials and the plotting code are unchanged.
    """
    shown = [[each.id, each.name, [(t.values, t.status, t.score) for t in each.trials]] for each in studies]
    drawing = [Path(str(module.__file__)).read_text(encoding="utf-8") for module in (report, plotting)]
    index, source = folder / _INDEX, digest([scale, shown, drawing], 16)
    with suppress(OSError, ValueError, KeyError, TypeError):
        drawn: dict[str, str] = json.loads(index.read_bytes())[source]
        if all((folder / file).exists() for file in drawn.values()):
            return drawn

    index.unlink(missing_ok=True)
    plots = report.draw(studies, scale, folder)
    drawn = {f"Study: {study.name}": plot.name for study, plot in zip(studies, plots, strict=True)}
    if drawn:
        write_text(index, json.dumps({source: drawn}))
    return drawn
