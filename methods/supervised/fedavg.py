"""McMahan et al., "Communication-Efficient Learning of Deep Networks from Decentralized Data", 2017."""

from collections.abc import Iterable, Iterator, Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Average, Batch, Client, Draw, Method


class FedAvg(Method):
    """Clients train the global model on their labels, and the server averages the results."""

    name = "fedavg"

    def setup(self) -> None:
        self.global_model = self.new_classifier()

    def round(self, clients: Sequence[Client]) -> None:
        average = Average()
        for client, model in self.local_models(clients):
            average.add(model, self.weight(client))
        average.write_to(self.global_model)

    def local_models(self, clients: Sequence[Client]) -> Iterator[tuple[Client, nn.Module]]:
        """Sends out the global model and yields each upload. A client with nothing to train on stays idle."""
        active = [client for client in clients if self.weight(client)]
        self.channel.down(self.global_model, receivers=len(active))
        for client, model in self.train_copies(self.global_model, active, self.batches, self.loss):
            yield client, self.channel.up(model)

    def batches(self, client: Client) -> Iterable[Batch]:
        return client.batches(Draw(client.labeled))

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return F.cross_entropy(model(batch.x), batch.y)

    def weight(self, client: Client) -> float:
        return len(client.labeled)

    def predictor(self, client: Client) -> nn.Module:
        return self.global_model
