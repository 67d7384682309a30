"""What the methods share that first train on the labels alone."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from fedbench import Client, Uniform, option

from ..supervised.fedavg import FedAvg


class WarmedUp(FedAvg):
    """The first rounds are the floor's own. They count among the suite's rounds, so the floor trains for as long."""

    @dataclass(frozen=True)
    class Options(FedAvg.Options):
        warm_up: float = option(
            0.5, "Share of the rounds that are FedAvg on the labels.", at_least=0, below=1, search=Uniform(0.1, 0.9)
        )

    options: Options

    @property
    def rounds_since_warm_up(self) -> int:
        return self.round_number - int(self.options.warm_up * self.settings.rounds)

    def round(self, clients: Sequence[Client]) -> None:
        if self.rounds_since_warm_up > 0:
            self.semi_supervised_round(clients)
        else:
            super().round(clients)

    @abstractmethod
    def semi_supervised_round(self, clients: Sequence[Client]) -> None:
        """A round after the warm-up."""
