"""The clients, the channel and the round counter of a running cell."""

from collections.abc import Callable

import numpy as np
import torch

from fedbench.core.seeding import seed_globals, torch_seed
from fedbench.core.settings import Settings
from fedbench.data.image_ops import conform
from fedbench.data.scenario import Scenario
from fedbench.data.source import Description
from fedbench.models import Backbone
from fedbench.training.batches import Batcher, Client, Samples, ShardCache
from fedbench.training.channel import Channel
from fedbench.training.metrics import SHOWN, Owner, RoundMetrics
from fedbench.training.runtime import Runtime
from fedbench.training.server_optimizer import ServerRule


class Federation:
    """The clients, server data, channel and metrics that a method works with. It holds no test data."""

    def __init__(
        self,
        settings: Settings,
        seed: int,
        scenario: Scenario,
        data: Description,
        model: type[Backbone],
        runtime: Runtime,
        on_client_step: Callable[[], None] = lambda: None,
    ) -> None:
        self.settings = settings
        self.seed = seed
        self.model = model
        self.runtime = runtime
        self.device = device = runtime.device
        self.classes = data.classes
        self.shape = data.shape
        self.channel = Channel()
        self.server = ServerRule(settings)
        self.batcher = Batcher(settings, seed, data.mirror, on_client_step)
        # An image's id is its position among all the clients' images.
        truth = [np.where(np.arange(len(each)) < each.labeled, SHOWN, each.labels) for each in scenario.shards]
        self.round_metrics = RoundMetrics(torch.from_numpy(np.concatenate(truth)).to(device))
        ids = torch.arange(sum(map(len, truth)), device=device).split([len(each) for each in truth])
        self.on_round_end: list[Callable[[dict[Owner, float]], None]] = []  # each is given the mean losses
        cache = ShardCache([shard.images for shard in scenario.shards], device)
        self.clients = [
            # The labels are copied, because a slice would share memory with the hidden ones.
            Client(index, ids[index], torch.tensor(shard.given, device=device), cache, self.batcher)
            for index, shard in enumerate(scenario.shards)
        ]
        self.server_labeled = None
        if (known := scenario.server_labeled) is not None:
            self.server_labeled = Samples(*(torch.from_numpy(each).to(device) for each in (known.images, known.labels)))
        self.public = None
        if scenario.public is not None:
            self.public = conform(torch.from_numpy(scenario.public), self.shape).to(device)

    @property
    def share_of_rounds(self) -> float:
        """The fraction of the rounds completed before the current one."""
        return max(0, self.batcher.round_number - 1) / self.settings.rounds

    def begin(self, round_number: int) -> None:
        """Starts a round and seeds it. Set-up is round 0, and the stages of preparation count down from -1."""
        self.batcher.begin(round_number)
        self.round_metrics.open()
        seed_globals(torch_seed(self.seed, "method", round_number=round_number))

    def end(self) -> dict[str, float]:
        """Ends the round and returns its metrics. Raises Diverged if a loss has diverged."""
        losses = self.round_metrics.losses()
        for listener in self.on_round_end:
            listener(losses)
        return self.round_metrics.summary()
