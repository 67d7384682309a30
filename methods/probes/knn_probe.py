"""The classifier of Wu et al., "Unsupervised Feature Learning via Non-Parametric Instance Discrimination", 2018."""

from dataclasses import dataclass

from torch import Tensor, nn

from fedbench import NearestNeighbors, Probe, option


class KnnProbe(Probe):
    """The nearest training features by cosine vote for their labels, each with weight exp(cosine / temperature)."""

    name = "knn_probe"

    @dataclass(frozen=True)
    class Options(Probe.Options):
        neighbors: int = option(200, "Training features that vote.", at_least=1)
        vote_temperature: float = option(0.1, "The smaller, the more the nearest count.", above=0)

    options: Options

    def fit(self, features: Tensor, labels: Tensor) -> nn.Module:
        return NearestNeighbors(features, labels, self.classes, self.options.neighbors, self.options.vote_temperature)
