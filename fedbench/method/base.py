"""The interface that every method implements."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from fedbench.core.seeding import SERVER, seeded_globals, torch_seed
from fedbench.core.settings import Settings
from fedbench.models import Backbone, Classifier, saved
from fedbench.models.base import Variant, build_backbone
from fedbench.models.cpu.layers import accelerate
from fedbench.training import local_training
from fedbench.training.aggregation import Average, Update
from fedbench.training.batches import Batch, Client, Draw, Samples
from fedbench.training.federation import Federation
from fedbench.training.learner import Learner, Loss, Model, Phase, Recipe
from fedbench.training.local_training import Batches, ClientLearners
from fedbench.training.optimizer import LRSchedule, Optimizer


class Method(ABC):
    """A federated algorithm: `setup` builds its models, `round` trains them, and `predictor` returns one to score.

    Every attribute that a method sets is checkpointed. Models and learners must be made in `setup`. Tensors,
    arrays, numbers, text, and lists and dicts of them may be added or removed at any time.
    """

    name: ClassVar[str]  # The name of a built-in method. One in a file of your own needs none.
    uses_labels: ClassVar[bool] = True  # If False, it sees no labels, and a probe scores its encoders.
    label_places: ClassVar[tuple[str, ...]] = ("clients",)  # the values of `labels_at` with which it can run
    uses_public: ClassVar[bool] = False  # whether it reads `self.public`
    needs_pixels: ClassVar[bool] = False  # If True, it is refused on vectors.
    needs_unlabeled_clients: ClassVar[bool] = False  # If True, it is refused where every client has labels.
    # If True, it is refused where `labeled_clients` or the like leaves a client with no label.
    needs_labels_on_every_client: ClassVar[bool] = False
    # False if a loss changes a model's weights or mode only for the forward pass, which must then not be repeated.
    allows_recomputation: ClassVar[bool] = True
    cost: ClassVar[float] = 1  # Rough time of a cell as a multiple of FedAvg's. Only the time estimate reads it.
    # Settings and options that make every part of the method take effect in the tiny runs of `fedbench check`.
    tiny_run: ClassVar[Mapping[str, Any]] = {}

    @dataclass(frozen=True)
    class Options:
        """What a suite can set for this method. Declare each field with `option`."""

    def __init__(self, federation: Federation, options: Options) -> None:
        self._federation = federation
        self.options = options  # the values of its `Options`
        self.settings = federation.settings  # the suite's settings, such as `self.settings.lr`
        self.clients = federation.clients  # all the clients, in the order of their `index`
        self.channel = federation.channel  # the `Channel`, which counts the traffic
        self.classes = federation.classes  # the number of classes
        self.shape = federation.shape  # an image's channels, height and width, or a vector's length
        self._given = {*vars(self), "_given"}  # These need no checkpoint.

    # What a method defines.

    @abstractmethod
    def setup(self) -> None:
        """Builds models and learners, and trains nothing: it runs again when a cell resumes."""

    def preparation(self) -> Sequence[Callable[[], None]]:
        """Stages that run before round 1, such as epochs of pre-training. A checkpoint follows each."""
        return ()

    @abstractmethod
    def round(self, clients: Sequence[Client]) -> None:
        """One communication round with the clients that take part."""

    @abstractmethod
    def predictor(self, client: Client) -> nn.Module:
        """The model that maps this client's images to class scores, or to features if the method uses no labels.

        Return the same object for a shared model.
        """

    def aggregate(self, model: nn.Module, updates: Iterable[Update]) -> None:
        """Sets the global `model` to the weighted mean of the updates, or steps there with `server_optimizer`.

        Override it for another rule on the server. The method then refuses any `server_optimizer`.
        Read every update before you change `model`: a client may train only at the moment its update is read.
        """
        average = Average()
        for update in updates:
            factor = self.settings.labeled_weight if update.client.label_count else 1
            average.add(update.model, factor * update.weight)
        if average:
            with self._federation.server.stepping(model):
                average.write_to(model)

    def readouts(self, client: Client) -> dict[str, nn.Module]:
        """For an unsupervised method: heads on the features, whose outputs are also probed, as `<name>_accuracy`."""
        return {}

    def decoder(self, client: Client) -> nn.Module | None:
        """For an unsupervised method: a model that reconstructs images from features. It is scored on unseen images."""
        return None

    @classmethod
    def public_workload(cls, settings: Settings, options: Any) -> float:
        """For the time estimate: the work on the public images, in epochs of plain training."""
        return 0

    @classmethod
    def exposes_backbone(cls, options: Mapping[str, Any]) -> bool:
        """Whether its predictor holds exactly one backbone, with all that it has learned, for a row to start from."""
        return True

    # What FedBench offers a method.

    @property
    def round_number(self) -> int:
        """The number of the current round, from 1."""
        return self._federation.batcher.round_number

    @property
    def public(self) -> Tensor:
        """The server's unlabeled byte images, shuffled. A method that reads them must set `uses_public`."""
        if not self.uses_public or self._federation.public is None:
            raise RuntimeError(f"{type(self).__name__} reads public data, so it must set `uses_public = True`")
        return self._federation.public

    @property
    def server_labeled(self) -> Samples:
        """The server's labeled images, shuffled."""
        if self._federation.server_labeled is None:
            raise RuntimeError("the server has labels only with `labels_at: server`")
        return self._federation.server_labeled

    @property
    def optimizer(self) -> Optimizer:
        """The suite's optimizer, which learners use unless they are given another."""
        settings = self.settings
        return Optimizer(
            settings.optimizer,
            settings.lr,
            settings.weight_decay,
            settings.momentum,
            nesterov=settings.nesterov,
            cosine=settings.schedule == "cosine",
            clip_norm=settings.clip_norm,
        )

    def current_lr(self) -> float:
        """This round's learning rate under the suite's `schedule`. `self.settings.lr` is the first round's."""
        return LRSchedule(self.optimizer).at(self._federation.share_of_rounds)

    def new_backbone(self) -> Backbone:
        """The suite's model, with the initial weights that every method gets for this seed."""
        model = self._federation.model
        backbone = self._initialized("backbone", lambda: build_backbone(model, self.shape, Variant.of(self.settings)))
        if self.settings.init:
            saved.read(Path(self.settings.init)).load_into(backbone)  # Of one for each client, the first client's.
        return backbone

    def new_classifier(self) -> Classifier:
        """The suite's model with a linear head, and with the initial weights that every method gets for this seed."""
        backbone = self.new_backbone()
        return self._initialized("classifier", lambda: Classifier(backbone, self.classes))

    def train_copies(
        self,
        model: Model,
        clients: Sequence[Client],
        batches: Batches,
        *phases: Loss[Model] | Phase[Model],
        optimizer: Optimizer | None = None,
    ) -> Iterator[tuple[Client, Model]]:
        """Trains a temporary copy of `model` on each client, and yields both. The next client reuses that copy."""
        recipe = self._recipe(phases, optimizer)
        return local_training.train_copies(model, recipe, clients, batches, self._federation)

    def client_learners(
        self, model: Model, *phases: Loss[Model] | Phase[Model], optimizer: Optimizer | None = None
    ) -> ClientLearners[Model]:
        """Gives every client a copy of `model` and an optimizer, which it keeps from round to round."""
        return ClientLearners(self._placed(model), self._recipe(phases, optimizer), self._federation)

    def server_learner(
        self,
        name: str,
        model: Model,
        *phases: Loss[Model] | Phase[Model],
        optimizer: Optimizer | None = None,
        train_mode: bool = True,
    ) -> Learner[Model]:
        """A learner that trains `model` itself, on the server. Its loss is logged as `<name>_loss`."""
        learner = Learner(self._placed(model), self._recipe(phases, optimizer, train_mode), name, self._federation)
        self._federation.on_round_end.append(learner.end_round)
        return learner

    def server_batches(self, draw: Draw, epochs: int = 1) -> Iterator[Batch]:
        """Batches for `epochs` epochs over samples that the server holds."""
        steps = epochs * math.ceil(len(draw.samples) / (draw.batch_size or self.settings.batch_size))
        return self._federation.batcher.batches(draw, steps, SERVER, "samples")

    def server_label_batches(self) -> Iterator[Batch]:
        """This round's batches of the server's labels, which are the same for every method."""
        draw = Draw(self.server_labeled, batch_size=self.settings.server_batch_size)
        return self.server_batches(draw, self.settings.server_epochs)

    def integers(self, count: int, below: int, purpose: str, client: Client | None = None) -> Tensor:
        """Whole numbers from 0 to `below` - 1. Each call is a new draw, from a seeded stream that `purpose` names."""
        drawn = torch.randint(below, (count,), generator=self._generator(purpose, client))
        return drawn.to(self._federation.device, non_blocking=True)

    def normal(self, shape: Sequence[int], purpose: str, client: Client | None = None) -> Tensor:
        """Standard normal noise, drawn as in `integers`."""
        noise = torch.randn(tuple(shape), generator=self._generator(purpose, client))
        return noise.to(self._federation.device, non_blocking=True)

    def permutation(self, count: int, purpose: str, client: Client | None = None) -> Tensor:
        """A random order of `count` positions, drawn as in `integers`."""
        order = torch.randperm(count, generator=self._generator(purpose, client))
        return order.to(self._federation.device, non_blocking=True)

    def log(self, name: str, value: Tensor | float) -> None:
        """Records a metric. The round reports the mean of the values logged under `name`."""
        self._federation.round_metrics.log(name, value)

    def log_pseudo_labels(self, client: Client | Batch, labels: Tensor) -> None:
        """Scores a label, or UNLABELED, for each unlabeled image of a client or for each image of a batch.

        A batch is scored if its samples came from a client and kept their `ids`.
        """
        if not isinstance(client, Batch):
            self._federation.round_metrics.log_pseudo_labels(client.ids[client.label_count :], labels, client.index)
        elif client.ids is not None:
            self._federation.round_metrics.log_pseudo_labels(client.ids, labels)

    def _generator(self, purpose: str, client: Client | None) -> torch.Generator:
        return self._federation.batcher.generator(purpose, SERVER if client is None else client.index)

    def _initialized(self, purpose: str, build: Callable[[], Model]) -> Model:
        with seeded_globals(torch_seed(self._federation.seed, purpose)):
            return self._placed(build())

    def _recipe(
        self, phases: Sequence[Loss[Model] | Phase[Model]], optimizer: Optimizer | None, train_mode: bool = True
    ) -> Recipe[Model]:
        whole = [phase if isinstance(phase, Phase) else Phase(phase) for phase in phases]
        return Recipe(whole, optimizer or self.optimizer, train_mode)

    def _placed(self, model: Model) -> Model:
        return accelerate(model).to(self._federation.device)
