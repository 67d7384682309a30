"""Training on the server's labels alone: the floor where clients have none."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Batch, Client, Method, fit_statistics


class ServerOnly(Method):
    """The server trains on its labels in each round, and the clients do nothing."""

    name = "server_only"
    label_places = ("server",)
    cost = 0.0

    def setup(self) -> None:
        self.global_model = self.new_classifier()
        self.server = self.server_learner("server", self.global_model, self.server_loss)

    def round(self, clients: Sequence[Client]) -> None:
        self.server.reset_optimizer()
        self.server.fit(self.server_label_batches())
        fit_statistics(self.global_model, self.server_labeled.images)

    def server_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return F.cross_entropy(model(batch.x), batch.y)

    def predictor(self, client: Client) -> nn.Module:
        return self.global_model
