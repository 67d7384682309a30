"""What the coordinator and its workers tell each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fedbench.cell import Cell
    from fedbench.results.store import CellFolder


@dataclass(frozen=True)
class Job:
    key: str  # the coordinator's name for it
    cell: "Cell"
    folder: "CellFolder"
    data_dir: Path
    device: str
    pause_after: int | None  # a round


@dataclass(frozen=True)
class Update:
    share_done: float
    new_metrics: bool = False
    ended: bool = False
