"""Li et al., "Federated Optimization in Heterogeneous Networks", MLSys 2020."""

from dataclasses import dataclass

from torch import Tensor, nn

from fedbench import Batch, LogUniform, option, squared_distance

from .fedavg import FedAvg


class FedProx(FedAvg):
    """FedAvg with a pull towards the round's global model. With mu = 0 it is FedAvg."""

    name = "fedprox"
    cost = 1.2

    @dataclass(frozen=True)
    class Options(FedAvg.Options):
        mu: float = option(0.01, "Pull towards the global model.", at_least=0, search=LogUniform(1e-3, 1))

    options: Options

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return super().loss(model, batch) + self.options.mu / 2 * squared_distance(model, self.global_model)
