"""The harness's side of a running cell."""

from collections.abc import Callable
from typing import Any

import torch

from fedbench.data.image_ops import conform
from fedbench.data.scenario import Scenario
from fedbench.data.source import Description
from fedbench.engine.batches import Batcher, Client
from fedbench.engine.channel import Channel
from fedbench.engine.journal import Journal
from fedbench.engine.learner import Learner
from fedbench.settings import Settings
from fedbench.streams import torch_seed


class Federation:
    """The clients, the channel and the clock. It keeps no test data."""

    def __init__(
        self,
        settings: Settings,
        seed: int,
        scenario: Scenario,
        data: Description,
        device: torch.device,
        on_client_step: Callable[[], None] = lambda: None,
    ) -> None:
        self.settings = settings
        self.seed = seed
        self.device = device
        self.classes = data.classes
        self.shape = data.shape
        self.channel = Channel()
        self.batcher = Batcher(settings, seed, data.mirror, on_client_step)
        self.journal = Journal([torch.tensor(shard.data.labels[shard.labeled :]) for shard in scenario.shards])
        self.learners: list[Learner[Any]] = []
        self.clients = [
            Client(
                index,
                torch.from_numpy(shard.data.images).to(device),
                torch.tensor(shard.data.labels[: shard.labeled], device=device),  # A copy: a view would hold the rest.
                self.batcher,
            )
            for index, shard in enumerate(scenario.shards)
        ]
        self.public = None
        if scenario.public is not None:
            self.public = conform(torch.from_numpy(scenario.public), self.shape).to(device)

    def begin(self, round_number: int) -> None:
        """Set-up is round 0, and the stages of preparation count down from -1."""
        self.batcher.round_number = round_number
        self.journal.open()
        torch.manual_seed(torch_seed(self.seed, "method", round_number=round_number))

    def end(self) -> dict[str, float]:
        """The round's metrics. Raises Diverged."""
        losses = self.journal.losses()
        for learner in self.learners:
            learner.end_round(losses)
        return self.journal.metrics()
