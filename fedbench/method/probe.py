"""The base class of probes, and the frozen encoders that are scored when a probe is a row's method."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from fedbench.core.options import option
from fedbench.method.base import Method
from fedbench.models import saved
from fedbench.training.batches import Client
from fedbench.training.inference import fit_statistics

UNTRAINED, PIXELS = "untrained", "pixels"


class Probe(Method):
    """A method of one round and one client, whose samples are frozen features (N, D) with their labels."""

    @dataclass(frozen=True)
    class Options(Method.Options):
        encoder: str = option(
            UNTRAINED,
            "The features to probe when the probe is a row's method: untrained, pixels, or a file of weights.",
        )

    @abstractmethod
    def fit(self, features: Tensor, labels: Tensor) -> nn.Module:
        """A model that maps features to class scores."""

    def setup(self) -> None:
        pass

    def round(self, clients: Sequence[Client]) -> None:
        (client,) = clients
        self.model = self.fit(client.labeled.images, client.labeled.targets)

    def predictor(self, client: Client) -> nn.Module:
        return self.model


class FrozenEncoder(Method):
    """Supplies the fixed features in a row whose method is a probe: pixels, an untrained encoder, or a saved one."""

    uses_labels = False

    Options = Probe.Options
    options: Probe.Options

    def setup(self) -> None:
        self.encoders: list[nn.Module] = [nn.Flatten() if self.options.encoder == PIXELS else self.new_backbone()]
        self.encoder_of_client = [0] * len(self.clients)
        if self.options.encoder not in (UNTRAINED, PIXELS):
            weights = saved.read(Path(self.options.encoder))
            backbones = [self.new_backbone() for _ in weights.models]
            for index, backbone in enumerate(backbones):
                weights.load_into(backbone, index)
            self.encoders = list(backbones)
            self.encoder_of_client = weights.model_of_client or self.encoder_of_client

    def round(self, clients: Sequence[Client]) -> None:
        if self.options.encoder == UNTRAINED:
            # Otherwise any method would gain from merely passing images through its BatchNorm layers.
            images = torch.cat([client.images for client in self.clients])
            fit_statistics(self.encoders[0], images[self.permutation(len(images), "statistics")])

    def predictor(self, client: Client) -> nn.Module:
        return self.encoders[self.encoder_of_client[client.index]]
