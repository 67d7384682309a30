"""Chen et al., "A Simple Framework for Contrastive Learning of Visual Representations", ICML 2020, under FedAvg."""

from dataclasses import dataclass

from torch import Tensor, nn

from fedbench import Batch, LogUniform, nt_xent, option

from .self_supervised import BLURRED, Projected, SelfSupervised, mlp


class FSimCLR(SelfSupervised):
    """Each view must pick out the other view of its image, among all the views in the client's batch."""

    name = "f_simclr"
    views = (BLURRED, BLURRED)

    @dataclass(frozen=True)
    class Options(SelfSupervised.Options):
        temperature: float = option(0.1, "Divides the cosines before a softmax.", above=0, search=LogUniform(0.05, 1))

    options: Options

    def setup(self) -> None:
        self.encoder = backbone = self.new_backbone()
        self.global_model = Projected(backbone, mlp(backbone.width, 512, 512, normalize_output=True))

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        first, second = batch.views
        return nt_xent(model(first), model(second), self.options.temperature)
