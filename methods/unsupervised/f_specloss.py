"""HaoChen et al., "Provable Guarantees for Self-Supervised Deep Learning with Spectral Contrastive Loss", 2021."""

from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Batch, Contrastive

from .self_supervised import Projected, SelfSupervised, mlp


def spectral_loss(first: Tensor, second: Tensor) -> Tensor:
    """-2 mean c_ii + mean c_ij² over i ≠ j, where c holds the cosines between two views' embeddings (B, D)."""
    cosines = F.normalize(first, dim=1) @ F.normalize(second, dim=1).T
    matched, count = cosines.diagonal(), len(cosines)
    return -2 * matched.mean() + (cosines.square().sum() - matched.square().sum()) / (count * (count - 1))


class FSpecLoss(SelfSupervised):
    """Views of one image align, and views of different images become orthogonal."""

    name = "f_specloss"
    views = (Contrastive(jitter_chance=0, grey_chance=0), Contrastive(min_area=0.2, blur_chance=0.5))

    def setup(self) -> None:
        self.encoder = backbone = self.new_backbone()
        online = Projected(backbone, mlp(backbone.width, 512, 512, normalize_output=True))
        self.global_model = nn.ModuleDict({"online": online, "head": nn.Linear(512, 128)})

    def loss(self, model: nn.ModuleDict, batch: Batch) -> Tensor:
        first, second = (model["head"](F.normalize(model["online"](view), dim=1)) for view in batch.views)
        return spectral_loss(first, second)
