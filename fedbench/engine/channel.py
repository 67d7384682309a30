"""Counts what passes between the clients and the server."""

import math
from dataclasses import dataclass
from typing import Literal, TypeVar

from torch import Tensor, nn


@dataclass(frozen=True)
class Sparse:
    """Only some entries of a tensor, with a bit for each entry that says whether it is among them."""

    values: Tensor
    sent: Tensor  # true or false, in the shape of `values`

    def write_to(self, receiver: Tensor) -> None:
        receiver.copy_(self.values.where(self.sent, receiver))


Payload = TypeVar("Payload", bound=Tensor | Sparse | nn.Module)


def size_in_bytes(payload: Tensor | Sparse | nn.Module) -> int:
    if isinstance(payload, Sparse):
        encoded = int(payload.sent.sum()) * payload.values.element_size() + math.ceil(payload.sent.numel() / 8)
        return min(encoded, payload.values.nbytes)
    if isinstance(payload, Tensor):
        return payload.nbytes
    stored = sum(tensor.nbytes for tensor in payload.state_dict().values())
    return int(stored + sum(getattr(module, "omitted_bytes", 0) for module in payload.modules()))


class Channel:
    """Hands its payload on. If a gradient later flows back through a sent tensor, that is counted too."""

    def __init__(self) -> None:
        self.bytes = {"up": 0, "down": 0}

    def up(self, payload: Payload) -> Payload:
        """From one client to the server."""
        return self._send(payload, "up", "down", 1)

    def down(self, payload: Payload, receivers: int = 1) -> Payload:
        """From the server to so many clients."""
        return self._send(payload, "down", "up", receivers)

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
