"""Records tensor operations once, to repeat them on the same memory without Python."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from fedbench.core.torch_internals import INDEXING, TorchDispatchMode, tree_leaves, tree_map_only

# A recorder runs a function once while recording it, and returns a function that replays it.
Recorder = Callable[[Callable[[], None]], Callable[[], None]]


def cuda_graph(function: Callable[[], None]) -> Callable[[], None]:
    """Records `function` as a CUDA graph on the current stream, which must not be the default one.

    It avoids `torch.cuda.graph`, which would synchronize the device.
    """
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(capture_error_mode="thread_local")
    try:
        function()
    finally:
        graph.capture_end()
    graph.replay()
    return graph.replay


def tape(function: Callable[[], None]) -> Callable[[], None]:
    """Simulates a CUDA graph on any device, with no speed-up, to test whether a method can be replayed."""
    with observed() as observer:
        function()

    @torch.no_grad()
    def replay() -> None:
        for operation, arguments, keywords, outputs in observer.calls:
            if not (operation.is_view or torch.Tag.inplace_view in operation.tags):
                for old, new in zip(tree_leaves(outputs), tree_leaves(operation(*arguments, **keywords)), strict=True):
                    if isinstance(old, Tensor) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)

    return replay


class Observer(TorchDispatchMode):
    """A dispatch mode that records every tensor operation."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[tuple[Any, tuple[Any, ...], dict[str, Any], Any]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        outputs = func(*args, **kwargs or {})
        # Aliases keep their shapes if the originals are reshaped in place later.
        self.calls.append((func, *tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, outputs))))
        return outputs

    def obstacle(self) -> str | None:
        """The reason why these operations cannot be replayed, or None if they can."""
        for operation, arguments, _, outputs in self.calls:
            name = operation.overloadpacket.__name__
            if torch.Tag.data_dependent_output in operation.tags:
                return "it reads a tensor's value, as `.item()` or an `if` does"
            if operation.overloadpacket in INDEXING:
                if any(index is not None and index.dtype == torch.bool for index in arguments[1]):
                    return "it indexes with a mask"
            elif torch.Tag.dynamic_output_shape in operation.tags:
                return f"the shape of `{name}` depends on values"
            if name == "lift_fresh" and (outputs.ndim or not outputs.is_cpu):
                return "it makes a tensor from Python's values"
            tensors = [leaf for leaf in tree_leaves((arguments, outputs)) if isinstance(leaf, Tensor)]
            if len({tensor.device.type for tensor in tensors if tensor.ndim or "copy" in name}) > 1:
                return f"`{name}` moves data between the CPU and the GPU"
        return None


class _UncheckedOneHot(TorchFunctionMode):
    """Runs `one_hot` without reading its labels, as a GPU does.

    The CPU's check of them would look like an obstacle to replay.
    """

    def __torch_function__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.one_hot and args and (classes := [*args[1:], *(kwargs or {}).values()]):
            return (args[0][..., None] == torch.arange(classes[0], device=args[0].device)).long()
        return func(*args, **kwargs or {})


@contextmanager
def observed() -> Iterator[Observer]:
    observer = Observer()
    with _UncheckedOneHot(), observer:
        yield observer
