"""McMahan et al., "Communication-Efficient Learning of Deep Networks from Decentralized Data", 2017."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Batch, Client, Draw, Method, Phase, Update


class FedAvg(Method):
    """Clients train the global model on their labels, and the server averages the results."""

    name = "fedavg"

    def setup(self) -> None:
        self.global_model: nn.Module = self.new_classifier()

    def round(self, clients: Sequence[Client]) -> None:
        updates = (Update(client, model, self.weight(client)) for client, model in self.local_models(clients))
        self.aggregate(self.global_model, updates)

    def local_models(self, clients: Sequence[Client]) -> Iterator[tuple[Client, nn.Module]]:
        """Sends out the global model and yields each upload. A client with nothing to train on stays idle."""
        active = [client for client in clients if self.weight(client)]
        self.channel.down(self.global_model, receivers=len(active))
        for client, model in self.train_copies(self.global_model, active, self.batches, self.local_phase()):
            yield client, self.channel.up(model)

    def local_phase(self) -> Phase[Any]:
        """A client's step, made of `loss`, `adjust_gradients` and `after_step`."""
        return Phase(self.loss, after=self.after_step, adjust_gradients=self.adjust_gradients)

    def batches(self, client: Client) -> Iterable[Batch]:
        """The batches of one client in this round."""
        return client.batches(Draw(client.labeled))

    def loss(self, model: Any, batch: Batch) -> Tensor:
        """The loss of one step, on the client's copy of the global model."""
        return F.cross_entropy(model(batch.x), batch.y)

    def adjust_gradients(self, model: Any, batch: Batch) -> None:
        """Runs between the backward pass and the optimizer's step. SCAFFOLD would correct each `grad` here."""

    def after_step(self, model: Any) -> None:
        """Runs after the optimizer's step. A method with a target network updates it here."""

    def weight(self, client: Client) -> float:
        """A client's weight in the average. A client with weight 0 does not train."""
        return len(client.labeled)

    def predictor(self, client: Client) -> nn.Module:
        return self.global_model
