"""How a cell's steps are executed. Nothing here changes what they compute."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import torch

from fedbench.training.cuda_graphs.recorders import Recorder, cuda_graph, tape
from fedbench.training.stacked_layers import window_taps

T = TypeVar("T")

STREAMS = 10  # clients at a time, in the modes `streams` and `stacked`


class GpuMode(StrEnum):
    eager = "eager"
    deterministic = "deterministic"
    graphs = "graphs"
    streams = "streams"
    stacked = "stacked"


@dataclass
class Runtime:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    mode: GpuMode = GpuMode.eager  # A CPU simulates these modes, for checks.
    memory: int | None = None  # bytes that clients' models may take before they move to `scratch`
    scratch: Path | None = None
    fallbacks: dict[str, GpuMode] = field(default_factory=dict)  # why some steps ran in a slower mode, and in which

    @cached_property
    def recorder(self) -> Recorder | None:
        if self.mode in (GpuMode.eager, GpuMode.deterministic):
            return None
        return cuda_graph if self.device.type == "cuda" else tape

    @property
    def stream_count(self) -> int:
        return STREAMS if self.mode in (GpuMode.streams, GpuMode.stacked) else 1

    @cached_property
    def _streams(self) -> list[torch.cuda.Stream]:
        return [torch.cuda.Stream(self.device) for _ in range(self.stream_count * (self.device.type == "cuda"))]

    def side_by_side(self, work: dict[int, Callable[[], T]]) -> list[T]:
        """Runs each function on the CUDA stream of its key, after all earlier work and before all later work."""
        if not self._streams:
            return [piece() for piece in work.values()]
        main, results = torch.cuda.current_stream(self.device), []
        streams = [self._streams[number % self.stream_count] for number in work]
        for stream, piece in zip(streams, work.values(), strict=True):
            stream.wait_stream(main)
            with torch.cuda.stream(stream):
                results.append(piece())
        for stream in streams:
            main.wait_stream(stream)
        return results

    def activate(self, threads: int) -> None:
        """Sets torch's process-wide options: threads, device, TF32 and determinism."""
        torch.set_num_threads(threads)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            self._allow_tf32(False)  # cuDNN's default would lower the precision without the record saying so.
            torch.use_deterministic_algorithms(self.mode == GpuMode.deterministic)

    @contextmanager
    def training(self, precision: str) -> Iterator[None]:
        """Applies the training precision for one stage. Evaluation runs outside it, and stays in float32."""
        self._allow_tf32(precision != "float32")
        try:
            yield
        finally:
            self._allow_tf32(False)
            window_taps.cache_clear()
        if self.recorder is cuda_graph:
            torch.cuda.empty_cache()  # Only this returns the memory of dropped graphs.

    def _allow_tf32(self, is_allowed: bool) -> None:
        if self.device.type == "cuda":
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = is_allowed
