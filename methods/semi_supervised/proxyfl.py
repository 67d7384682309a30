"""ProxyFL: "A Proxy-Guided Framework for Federated Semi-Supervised Learning", arXiv 2602.21078, as its code has it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import (
    Batch,
    Classifier,
    Client,
    Draw,
    LogUniform,
    Optimizer,
    Phase,
    Samples,
    Update,
    masked_cross_entropy,
    option,
    plain,
)

from .fixmatch import Thresholded, confident_one_hot

PRIOR_MOMENTUM = 0.99
TUNING_OPTIMIZER, TUNING_BATCH = Optimizer("sgd", lr=0.005), 4


def class_sets(probabilities: Tensor, is_confident: Tensor, prior: Tensor) -> Tensor:
    """ξ as rows of 0 and 1: the likeliest class if the sample is confident, else all that beat their prior."""
    return torch.where(is_confident[:, None], confident_one_hot(probabilities, 0), probabilities > prior)


def proxy_contrast(positives: Tensor, similarities: Tensor, is_disjoint: Tensor) -> Tensor:
    """mean log(1 + Σ_j exp(z·z_j - s⁺)), over the entries j that share no class with the anchor, yet resemble it."""
    is_negative = is_disjoint & (similarities >= 1e-6)
    return ((similarities - positives[:, None]).exp() * is_negative).sum(1).log1p().mean()


def distances(rows: Tensor, proxies: Tensor) -> Tensor:
    between: Tensor = (rows[:, None] - proxies).norm(dim=2)
    return between


def margin_of(proxies: Tensor) -> Tensor:
    """The largest distance from a proxy to its nearest neighbour."""
    return distances(proxies, proxies).fill_diagonal_(torch.inf).amin(1).max()


class ProxyModel(nn.Module):
    """A classifier, whose rows are the class proxies, and the two maps into the space of the contrast."""

    class_counts: Tensor  # of a client's labels and accepted pseudo-labels, in its last epoch

    def __init__(self, classifier: Classifier, projection_size: int) -> None:
        super().__init__()
        self.backbone, self.head = classifier.backbone, classifier.head
        self.feature_map = nn.Linear(self.backbone.width, projection_size)
        self.proxy_map = nn.Linear(self.backbone.width, projection_size, bias=False)
        self.register_buffer("class_counts", torch.zeros(self.head.out_features))

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(images))
        return logits


class ProxyFL(Thresholded):
    """FixMatch, plus a contrast with the classifier's rows that uses unconfident images. The server tunes the rows."""

    name = "proxyfl"
    cost = 7.0
    tiny_run = {"confidence": 0.12, "tuning_epochs": 2}

    @dataclass(frozen=True)
    class Options(Thresholded.Options):
        contrast_weight: float = option(1.0, "Weight of the contrast.", at_least=0, search=LogUniform(0.1, 10))
        projection_size: int = option(256, "Length of the vectors in the contrast.", at_least=1)
        tuning_epochs: int = option(100, "Epochs of the server over the uploaded classifier rows.", at_least=0)

    options: Options

    def setup(self) -> None:
        self.global_model: ProxyModel = ProxyModel(self.new_classifier(), self.options.projection_size)
        self.prior = torch.full((self.classes,), 1 / self.classes)  # π
        rows = Phase(self.tuning_loss, lambda head: [head.weight])
        self.tuner = self.server_learner("tuning", self.global_model.head, rows, optimizer=TUNING_OPTIMIZER)

    def round(self, clients: Sequence[Client]) -> None:
        self.channel.down(self.prior, receivers=sum(bool(self.weight(client)) for client in clients))
        counts, rows = torch.zeros_like(self.prior), list[Tensor]()

        def updates() -> Iterator[Update]:
            for client, model in self.local_models(clients):
                counts.add_(model.get_buffer("class_counts"))
                rows.append(model.get_parameter("head.weight").detach().clone())
                yield Update(client, model, self.weight(client))

        self.aggregate(self.global_model, updates())
        if not rows:
            return
        self.global_model.class_counts.zero_()
        if counts.any():  # Clients without labels may have accepted nothing.
            self.prior = (counts / counts.sum()).lerp(self.prior, PRIOR_MOMENTUM)

        self.margin = margin_of(self.global_model.head.weight.detach())
        uploaded = Samples(torch.cat(rows), torch.arange(self.classes, device=counts.device).repeat(len(rows)))
        self.tuner.fit(self.server_batches(Draw(uploaded, (plain,), TUNING_BATCH), self.options.tuning_epochs))

    def batches(self, client: Client) -> Iterable[Batch]:
        """The labeled part gains a last view, which is 1 in the last epoch and 0 before."""
        earlier_steps = client.steps - client.steps // self.settings.local_epochs
        for step, batch in enumerate(super().batches(client)):
            yield replace(batch, views=(batch.x, batch.x.new_full((), step >= earlier_steps)))

    def loss(self, model: ProxyModel, batch: Batch) -> Tensor:  # type: ignore[override]
        assert batch.unlabeled
        (labeled, is_last_epoch), (on_weak, on_strong) = batch.views, batch.unlabeled.views
        known, unknown = len(labeled), len(on_weak)
        features = model.backbone(torch.cat([labeled, on_weak, on_strong]))
        logits, weak_logits, strong_logits = model.head(features).split([known, unknown, unknown])

        shared = self.global_probabilities(torch.cat([labeled, on_weak]))
        local_confidence = F.pad(weak_logits.detach().softmax(1).amax(1), (known, 0))
        is_confident = shared.amax(1).maximum(local_confidence) >= self.options.confidence
        targets = (confident_one_hot(shared, 0) * is_confident[:, None])[known:]
        self.log_targets(batch.unlabeled, targets)
        model.class_counts += is_last_epoch * (F.one_hot(batch.y, self.classes).sum(0) + targets.sum(0))

        sets = class_sets(shared, is_confident, self.prior)
        weights = torch.where(is_confident[:, None], sets, sets * shared)[known:].repeat(2, 1)
        sets = torch.cat([sets, sets[known:]])  # A strong view has the classes of its weak one.
        z = F.normalize(model.feature_map(features), dim=1)
        proxies = F.normalize(model.proxy_map(model.head.weight), dim=1)
        positives = (z[known:] @ proxies.T * weights).sum(1)
        contrast = proxy_contrast(positives, z[known:] @ z.T, sets[known:] @ sets.T == 0)

        supervised = masked_cross_entropy(logits, batch.y)
        return supervised + self.consistency(targets, strong_logits) + self.options.contrast_weight * contrast

    def tuning_loss(self, head: nn.Linear, rows: Batch) -> Tensor:
        logits = -distances(rows.x, head.weight) - self.margin * F.one_hot(rows.y, self.classes)
        return F.cross_entropy(logits, rows.y)
