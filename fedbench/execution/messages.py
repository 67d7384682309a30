"""What the coordinator and its workers tell each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fedbench.cell import Cell


@dataclass(frozen=True)
class WorkerSlot:
    """Where a worker process runs. It keeps that for life."""

    device: str = "cpu"  # as `--device` gives it
    number: int = 0  # Among a machine's workers. It picks the GPU.
    memory: int | None = None  # bytes that it may use
    gpu_mode: str = "eager"


@dataclass(frozen=True)
class Job:
    cell: "Cell"
    folder: Path
    datasets: Path  # a folder of `fedbench.data.shared` files
    pause_after: int | None = None  # a round
    seconds: float | None = None  # after which it pauses too, once its stage ends
    wait: bool = True  # whether to wait if another command is running the cell


@dataclass(frozen=True)
class Update:
    share_done: float
    new_metrics: bool = False
    ended: bool = False
    is_busy: bool = False  # It ended at once, because another command has the cell.
    error: str | None = None  # a failure that could not be stored
