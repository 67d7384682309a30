"""What the coordinator and its workers tell each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fedbench.cell import Cell

DEFAULT_GPU_MODE = "eager"


@dataclass(frozen=True)
class WorkerSlot:
    """The device and resources of a worker process, which are fixed for its lifetime."""

    device: str = "cpu"  # as `--device` gives it
    number: int = 0  # its index among the machine's workers, which selects the GPU
    memory: int | None = None  # bytes that it may use
    gpu_mode: str = DEFAULT_GPU_MODE
    killed_at: float | None = None  # by `time.time()`, if the command has a time limit


@dataclass(frozen=True)
class Job:
    cell: "Cell"
    folder: Path
    datasets: Path  # a folder of `fedbench.data.shared` files
    pause_after: int | None = None  # the round after which the cell pauses
    seconds: float | None = None  # a time limit, after which the cell pauses at the end of its current stage
    wait: bool = True  # whether to wait if another command is running the cell


@dataclass(frozen=True)
class Update:
    share_done: float
    new_metrics: bool = False
    ended: bool = False
    has_begun: bool = False  # The job was just given to a worker, so its share is not yet known.
    is_busy: bool = False  # The job ended at once, because another command is running the cell.
    error: str | None = None  # a failure that could not be stored
