"""McMahan et al., "Communication-Efficient Learning of Deep Networks from Decentralized Data", 2017."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Average, Batch, Client, Draw, Method, Phase


class FedAvg(Method):
    """Clients train the global model on their labels, and the server averages the results."""

    name = "fedavg"

    def setup(self) -> None:
        self.global_model: nn.Module = self.new_classifier()

    def round(self, clients: Sequence[Client]) -> None:
        average = Average()
        for client, model in self.local_models(clients):
            average.add(model, self.weight(client))
        average.write_to(self.global_model)

    def local_models(self, clients: Sequence[Client]) -> Iterator[tuple[Client, nn.Module]]:
        """Sends out the global model and yields each upload. A client with nothing to train on stays idle."""
        active = [client for client in clients if self.weight(client)]
        self.channel.down(self.global_model, receivers=len(active))
        step = Phase(self.loss, after=self.after_step)
        for client, model in self.train_copies(self.global_model, active, self.batches, step):
            yield client, self.channel.up(model)

    def batches(self, client: Client) -> Iterable[Batch]:
        return client.batches(Draw(client.labeled))

    def loss(self, model: Any, batch: Batch) -> Tensor:
        return F.cross_entropy(model(batch.x), batch.y)

    def after_step(self, model: Any) -> None:
        """FedAvg does nothing here. A method with a target network updates it."""

    def weight(self, client: Client) -> float:
        return len(client.labeled)

    def predictor(self, client: Client) -> nn.Module:
        return self.global_model
