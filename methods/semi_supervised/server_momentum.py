"""SemiFL's rule on the server, which (FL)² and FedDB inherit with its code."""

from collections.abc import Iterable
from dataclasses import dataclass

from torch import nn

from fedbench import Method, ServerOptimizer, Update, option


class ServerMomentum(Method):
    """v ← βv + (mean - w), and then w ← w + v. List it before the base class that builds the model."""

    @dataclass(frozen=True)
    class Options(Method.Options):
        server_momentum: float = option(0.5, "Momentum of the step towards the clients' mean.", at_least=0, below=1)

    options: Options

    def setup(self) -> None:
        super().setup()  # type: ignore[safe-super]
        self.momentum = ServerOptimizer("momentum", momentum=self.options.server_momentum)

    def aggregate(self, model: nn.Module, updates: Iterable[Update]) -> None:
        with self.momentum.stepping(model):
            super().aggregate(model, updates)
