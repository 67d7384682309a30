"""Counts what passes between the clients and the server."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, TypeVar

from torch import Tensor, nn

from fedbench.models.modules import changing_tensors


@dataclass(frozen=True)
class Sparse:
    """A sparse message: some entries of a tensor, and a bit mask that says which were sent."""

    values: Tensor
    sent: Tensor  # true or false, in the shape of `values`
    full_size: int  # from `full_sizes`; entries that the model omits count as sent at the same rate as the others

    def applied_to(self, receiver: Tensor) -> Tensor:
        """The tensor `receiver`, with the sent entries replaced by the message's values."""
        return self.values.where(self.sent, receiver)


Payload = TypeVar("Payload", bound=Tensor | Sparse | nn.Module)


def changing_buffers(model: nn.Module) -> list[Tensor]:
    """The buffers that are sent with a model: those of its state dict, unless their module is frozen."""
    return [tensor for tensor in changing_tensors(model) if not isinstance(tensor, nn.Parameter)]


def full_sizes(model: nn.Module) -> list[int]:
    """The size of each parameter, counting any entries that the model omits only to run faster."""
    owners = {weight: module for module in model.modules() for weight in module._parameters.values()}
    return [vars(module).get("full_size", weight.numel()) for weight, module in owners.items() if weight is not None]


def size_in_bytes(payload: Tensor | Sparse | nn.Module) -> int:
    if isinstance(payload, Tensor):
        return payload.nbytes
    if isinstance(payload, Sparse):
        dense = payload.full_size * payload.values.element_size()
        return min(dense, dense * int(payload.sent.sum()) // payload.sent.numel() + math.ceil(payload.full_size / 8))
    return sum(size * tensor.element_size() for tensor, size in changing_tensors(payload).items())


class Channel:
    """Counts the bytes of a tensor, a `Sparse` one or a model, and of any gradient that later flows back through it."""

    def __init__(self) -> None:
        self.bytes = {"up": 0, "down": 0}
        self.has_carried_models = False

    def up(self, payload: Payload) -> Payload:
        """Counts a message from one client to the server, and returns it. It makes no copy."""
        self.has_carried_models |= isinstance(payload, nn.Module)
        return self._send(payload, "up", "down", 1)

    def down(self, payload: Payload, receivers: int = 1) -> Payload:
        """Counts a message from the server to `receivers` clients, and returns it. It makes no copy."""
        return self._send(payload, "down", "up", receivers)

    @contextmanager
    def withheld(self) -> Iterator[dict[str, int]]:
        """Yields separate byte counts for the messages sent in the block, which the caller adds to the totals later."""
        outer, self.bytes = self.bytes, {"up": 0, "down": 0}
        try:
            yield self.bytes
        finally:
            self.bytes = outer

    def _send(self, payload: Payload, way: Literal["up", "down"], back: Literal["up", "down"], copies: int) -> Payload:
        size = copies * size_in_bytes(payload)
        self.bytes[way] += size
        if not (isinstance(payload, Tensor) and payload.requires_grad):
            return payload

        def count_gradient(gradient: Tensor) -> None:
            self.bytes[back] += size

        received = payload.view_as(payload)  # A node of its own, so that the sender's other uses are not counted.
        received.register_hook(count_gradient)
        return received  # type: ignore[return-value]
