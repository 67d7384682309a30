"""Sattler et al., "FedAUX: Leveraging Unlabeled Auxiliary Data in Federated Learning", arXiv 2102.02514."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from fedbench import (
    Batch,
    Classifier,
    Client,
    Contrastive,
    Draw,
    LogUniform,
    Optimizer,
    Samples,
    Settings,
    Update,
    infer,
    kl_divergence,
    nt_xent,
    option,
    plain,
)

from ..supervised.fedavg import FedAvg

DISTILLATION_SHARE = 0.8  # of the public images; the rest are the negatives
SIMCLR_TEMPERATURE = 0.5
SIMCLR_OPTIMIZER = Optimizer("adam", lr=1e-3, weight_decay=1e-6)


def fit_scoring_head(own: Tensor, negatives: Tensor, penalty: float) -> Tensor:
    """The w that minimizes mean log(1 + exp(-t wᵀh)) + penalty / 2 ‖w‖², with t = 1 on `own` and -1 on `negatives`."""
    signed = torch.cat([own, -negatives]).double()  # t h
    w = signed.new_zeros(signed.shape[1])
    # The privacy bound holds for the exact minimizer. With ‖h‖ <= 1 the curvature lies between penalty and
    # penalty + 1/4, so Nesterov's method needs no line search and gains a factor e every √(condition number) steps.
    smoothness = penalty + 0.25
    root_condition = math.sqrt(smoothness / penalty)
    ahead = w
    for _ in range(math.ceil(30 * root_condition)):
        gradient = penalty * ahead - torch.sigmoid(-signed @ ahead) @ signed / len(signed)
        w, previous = ahead - gradient / smoothness, w
        ahead = w + (root_condition - 1) / (root_condition + 1) * (w - previous)
    return w.to(own.dtype)


def fit_official_head(own: Tensor, negatives: Tensor, penalty: float) -> Tensor:
    """The authors' code sums that loss, and has an unpenalized intercept, which is the last entry here."""
    from sklearn.linear_model import LogisticRegression  # It is slow to import.

    is_own = [True] * len(own) + [False] * len(negatives)
    with threadpool_limits(1):  # Sums must not depend on the number of cores.
        head = LogisticRegression(C=1 / penalty, max_iter=1000).fit(torch.cat([own, negatives]).cpu().numpy(), is_own)
    return own.new_tensor([*head.coef_[0], *head.intercept_])


def privacy_noise(samples: int, penalty: float, epsilon: float, delta: float) -> float:
    """The standard deviation of the Gaussian mechanism, for a head whose sensitivity is 2 / (penalty * samples)."""
    return math.sqrt(8 * math.log(1.25 / delta)) / (epsilon * penalty * samples)


class FedAux(FedAvg):
    """FedAvg from a pre-trained encoder. The server distils each round's models, weighted by private scores."""

    name = "fedaux"
    uses_public = True
    needs_labels_on_every_client = True
    tiny_run = {"pretrain_epochs": 2}

    @dataclass(frozen=True)
    class Options(FedAvg.Options):
        pretrain_epochs: int = option(100, "Epochs of SimCLR on the public images.", at_least=0)
        pretrain_batch_size: int = option(512, "Images in a batch of SimCLR.", at_least=2)
        distill_epochs: int = option(1, "Epochs of distillation in each round.", at_least=0)
        distill_batch_size: int = option(128, "Images in a batch of distillation.", at_least=2)
        distill_lr: float = option(5e-5, "Adam's rate in distillation.", above=0, search=LogUniform(1e-5, 1e-3))
        equal_scores: bool = option(False, "Trust all clients alike. With no pre-training, this is FedDF.")
        scoring_head: Literal["private", "official"] = option(
            "private", "The head that the privacy bound assumes, or the authors' code's, which is sharper and voids it."
        )
        score_penalty: float = option(
            0.01, "The scoring head's L2 penalty λ.", at_least=1e-5, search=LogUniform(1e-3, 1)
        )
        epsilon: float = option(0.1, "The ε of the scoring head's differential privacy.", above=0)
        delta: float = option(1e-5, "The δ of the scoring head's differential privacy.", above=0, below=1)

    options: Options
    global_model: Classifier

    def setup(self) -> None:
        super().setup()
        encoder = self.global_model.backbone
        projector = nn.Sequential(
            nn.Linear(encoder.width, 512, bias=False), nn.BatchNorm1d(512), nn.ReLU(), nn.Linear(512, 128)
        )
        self.pretrainer = self.server_learner(
            "pretraining", nn.Sequential(encoder, projector), self.contrastive_loss, optimizer=SIMCLR_OPTIMIZER
        )
        # In eval mode, so that the public images do not overwrite the clients' BatchNorm statistics.
        self.student = self.server_learner(
            "distillation",
            self.global_model,
            self.distillation_loss,
            optimizer=Optimizer("adam", self.options.distill_lr),
            train_mode=False,
        )
        self.distillation_size = int(DISTILLATION_SHARE * len(self.public))
        # For each client, its certainty on each distillation image.
        self.scores = [self.public.new_ones(1, dtype=torch.float32)] * len(self.clients)

    @classmethod
    def public_workload(cls, settings: Settings, options: Options) -> float:
        teachers = settings.participation * settings.clients / 3  # A forward pass is a third of a step.
        return 2.5 * options.pretrain_epochs + DISTILLATION_SHARE * settings.rounds * (
            teachers + options.distill_epochs
        )

    def preparation(self) -> Sequence[Callable[[], None]]:
        scoring = [] if self.options.equal_scores else [self.compute_scores]
        return [*[self.pretrain_one_epoch] * self.options.pretrain_epochs, *scoring]

    def pretrain_one_epoch(self) -> None:
        draw = Draw(Samples.without_labels(self.public), (Contrastive(),) * 2, self.options.pretrain_batch_size)
        self.pretrainer.fit(self.server_batches(draw))

    def contrastive_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        first, second = batch.views
        return nt_xent(model(first), model(second), SIMCLR_TEMPERATURE)

    def compute_scores(self) -> None:
        options, encoder = self.options, self.global_model.backbone
        features = infer(encoder, self.public)
        to_distill, negatives = features[: self.distillation_size], features[self.distillation_size :]
        self.channel.down(encoder, receivers=len(self.clients))
        self.channel.down(self.public[self.distillation_size :], receivers=len(self.clients))
        fit = fit_official_head if options.scoring_head == "official" else fit_scoring_head
        for client in filter(len, self.clients):
            own = infer(encoder, client.images)
            longest = torch.cat([own, negatives]).norm(dim=1).max().clamp_min(1e-12)
            w = fit(own / longest, negatives / longest, options.score_penalty)
            deviation = privacy_noise(len(own) + len(negatives), options.score_penalty, options.epsilon, options.delta)
            w += deviation * self.normal(w.shape, "privacy", client)
            w[: encoder.width] /= longest
            slope, intercept = self.channel.up(w).tensor_split([encoder.width])  # The private head has no intercept.
            self.scores[client.index] = torch.sigmoid(to_distill @ slope + intercept.sum()) + 1e-8

    def round(self, clients: Sequence[Client]) -> None:
        images = self.public[: self.distillation_size]
        ensemble = Ensemble()

        def updates() -> Iterator[Update]:
            for client, model in self.local_models(clients):
                if self.options.distill_epochs:
                    ensemble.add(infer(model, images), self.scores[client.index])
                yield Update(client, model)

        self.aggregate(self.global_model, updates())

        if ensemble.members:
            draw = Draw(Samples(images, ensemble.soft_labels()), (plain,), self.options.distill_batch_size)
            self.student.reset_optimizer()
            self.student.fit(self.server_batches(draw, self.options.distill_epochs))

    def distillation_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return kl_divergence(batch.y, model(batch.x)).mean()


class Ensemble:
    """softmax(Σ s_i f_i / Σ s_i), summed one client at a time."""

    def __init__(self) -> None:
        self.members = 0
        self.logits = self.scores = torch.tensor(0.0)

    def add(self, logits: Tensor, scores: Tensor) -> None:
        self.members += 1
        self.logits = self.logits + scores[:, None] * logits
        self.scores = self.scores + scores[:, None]

    def soft_labels(self) -> Tensor:
        return (self.logits / self.scores).softmax(1)
