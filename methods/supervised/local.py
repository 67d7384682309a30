"""Training without a federation: the reference that shows what communication is worth."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Batch, Client, Draw, Method


class Local(Method):
    """Each client trains its own model on its own labels, and sends nothing."""

    name = "local"

    def setup(self) -> None:
        self.learners = self.client_learners(self.new_classifier(), self.loss)

    def round(self, clients: Sequence[Client]) -> None:
        self.learners.fit(clients, lambda client: client.batches(Draw(client.labeled)))

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return F.cross_entropy(model(batch.x), batch.y)

    def predictor(self, client: Client) -> nn.Module:
        return self.learners[client].model
