"""Chen and He, "Exploring Simple Siamese Representation Learning", CVPR 2021, under FedAvg."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Batch

from .self_supervised import BLURRED, Projected, SelfSupervised, mlp


def crossed_cosine_loss(predictions: Sequence[Tensor], projections: Sequence[Tensor]) -> Tensor:
    """-½ [cos(h1, sg z2) + cos(h2, sg z1)], for the two views' predictions h and projections z."""
    (h1, h2), (z1, z2) = predictions, projections
    return -(F.cosine_similarity(h1, z2.detach()) + F.cosine_similarity(h2, z1.detach())).mean() / 2


class FSimSiam(SelfSupervised):
    """Each view predicts the other's projection, which gets no gradient."""

    name = "f_simsiam"
    views = (BLURRED, BLURRED)

    def setup(self) -> None:
        self.encoder = backbone = self.new_backbone()
        online = Projected(backbone, mlp(backbone.width, 256, 256, 512, normalize_output=True))
        self.global_model = nn.ModuleDict({"online": online, "predictor": mlp(512, 512, 512)})

    def loss(self, model: nn.ModuleDict, batch: Batch) -> Tensor:
        projections = [model["online"](view) for view in batch.views]
        return crossed_cosine_loss([model["predictor"](z) for z in projections], projections)
