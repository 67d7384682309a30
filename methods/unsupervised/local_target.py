"""What FedU and FedEMA share, after their authors' code, EasyFL."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from fedbench import (
    Batch,
    Choice,
    Client,
    Contrastive,
    Draw,
    Method,
    Phase,
    Update,
    copy_weights,
    follow,
    frozen_copy,
    option,
)

from .f_simsiam import crossed_cosine_loss
from .self_supervised import Projected, mlp

VIEW = Contrastive(jitter=(0.8, 0.8, 0.8, 0.2))


class LocalTarget(Method):
    """BYOL with a target network that stays on the client. Subclasses say what a client takes from the server."""

    uses_labels = False
    cost = 5.0
    tiny_run = {"hidden_size": 64, "projection_size": 32}

    @dataclass(frozen=True)
    class Options(Method.Options):
        ema: float = option(
            0.99, "Share of itself that the target keeps in a step.", at_least=0, at_most=1, search=Choice((0.9, 0.996))
        )
        hidden_size: int = option(4096, "Width within the projector and the predictor.", at_least=1)
        projection_size: int = option(2048, "Length of their outputs.", at_least=1)

    options: Options

    def setup(self) -> None:
        self.encoder = backbone = self.new_backbone()
        hidden, output = self.options.hidden_size, self.options.projection_size
        online = Projected(backbone, mlp(backbone.width, hidden, output))
        self.global_model = nn.ModuleDict({"online": online, "predictor": mlp(output, hidden, output)})
        start = nn.ModuleDict({"shared": self.global_model, "target": frozen_copy(online)})
        self.learners = self.client_learners(start, Phase(self.loss, after=self.move_target))

    def round(self, clients: Sequence[Client]) -> None:
        for client in clients:
            self.receive(client, self.channel.down(self.global_model))
            self.learners[client].reset_optimizer()
        self.learners.fit(clients, lambda client: client.batches(Draw(client.unlabeled, (VIEW, VIEW))))
        self.aggregate(self.global_model, [Update(client, self.upload(client), len(client)) for client in clients])

    @abstractmethod
    def receive(self, client: Client, received: nn.ModuleDict) -> None:
        """Updates the client's online network and predictor from the global ones."""

    def start_afresh(self, client: Client, received: nn.ModuleDict) -> None:
        copy_weights(self.learners[client].model["shared"], received)
        copy_weights(self.learners[client].model["target"], received["online"])

    def upload(self, client: Client) -> nn.Module:
        return self.channel.up(self.learners[client].model["shared"])

    def loss(self, model: nn.ModuleDict, batch: Batch) -> Tensor:
        """2 - 2 cos, summed over the two directions."""
        online, predictor = model["shared"].children()
        predictions = [predictor(online(view)) for view in batch.views]
        return 4 + 4 * crossed_cosine_loss(predictions, [model["target"](view) for view in batch.views])

    def move_target(self, model: nn.ModuleDict) -> None:
        follow(model["target"], model.get_submodule("shared.online"), self.options.ema)

    def predictor(self, client: Client) -> nn.Module:
        return self.encoder
