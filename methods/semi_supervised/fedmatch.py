"""Jeong et al., "Federated Semi-Supervised Learning with Inter-Client Consistency & Disjoint Learning", ICLR 2021."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import (
    UNLABELED,
    Batch,
    Client,
    Draw,
    LogUniform,
    Method,
    Phase,
    Plateau,
    RandAugment,
    Sparse,
    Uniform,
    Update,
    changing_buffers,
    fit_statistics,
    full_sizes,
    infer,
    kl_divergence,
    masked_mean,
    option,
    plain,
    squared_distance,
)

PAPER_LR = 1e-3
INITIAL_PSI = 0.2  # as a multiple of σ


class Decomposed(nn.Module):
    """A network whose every trainable weight is θ = σ + ψ. It starts with θ at the weights of `network`."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.sigma = network  # It also holds the buffers and the frozen weights.
        self.names = tuple(name for name, weight in network.named_parameters() if weight.requires_grad)
        sizes = zip(network.parameters(), full_sizes(network), strict=True)
        self.sizes = tuple(size for weight, size in sizes if weight.requires_grad)
        for weight in self.sigmas():
            weight.data /= 1 + INITIAL_PSI
        self.psi = nn.ParameterList(INITIAL_PSI * weight.detach() for weight in self.sigmas())

    def sigmas(self) -> list[Tensor]:
        weights = dict(self.sigma.named_parameters())
        return [weights[name] for name in self.names]

    def parts(self) -> list[Tensor]:
        """The tensors of σ, and then those of ψ."""
        return [*self.sigmas(), *self.psi]

    def forward(self, images: Tensor) -> Tensor:
        theta = {name: sigma + psi for name, sigma, psi in zip(self.names, self.sigmas(), self.psi, strict=True)}
        logits: Tensor = torch.func.functional_call(self.sigma, theta, images)
        return logits

    def drop_small_psi(self, threshold: float) -> None:
        for psi in self.psi:
            psi.data.masked_fill_(psi.abs() <= threshold, 0)


def changes(sender: Decomposed, receiver: Decomposed, threshold: float) -> Iterator[Sparse]:
    """For each of their parts, the sender's entries that differ from the receiver's."""
    for own, other, size in zip(sender.parts(), receiver.parts(), sender.sizes * 2, strict=True):
        yield Sparse(own, ~((own - other).abs() <= threshold), size)  # A NaN has changed too.


def agreement_labels(local: Tensor, helpers: Tensor) -> Tensor:
    """The plurality of the local (B, C) and the helpers' (B, H, C) most likely classes. The lowest class wins a tie."""
    choices = torch.cat([local[:, None], helpers], dim=1).argmax(2)
    return F.one_hot(choices, local.shape[1]).sum(1).argmax(1)


def nearest_others(embeddings: dict[int, Tensor], count: int) -> dict[int, list[int]]:
    """For each client, the `count` other clients whose embeddings are nearest."""
    from scipy.spatial import KDTree  # Slow to import, and most rounds do not need it.

    clients, points = list(embeddings), torch.stack(list(embeddings.values())).cpu().numpy()
    ranks = range(1, min(count + 1, len(clients)) + 1)
    _, found = KDTree(points).query(points, k=list(ranks))
    # Where embeddings coincide, a client need not come first in its own list.
    return {
        own: [clients[j] for j in row if clients[j] != own][:count] for own, row in zip(clients, found, strict=True)
    }


class FedMatch(Method):
    """Labels move σ and unlabeled images move ψ, in agreement with the models of similar clients."""

    name = "fedmatch"
    label_places = ("clients", "server")
    allows_recomputation = False
    cost = 4
    tiny_run = {"confidence": 0.1, "helper_interval": 2}

    @dataclass(frozen=True)
    class Options(Method.Options):
        confidence: float = option(
            0.85, "Probability from which an unlabeled image counts.", at_least=0, search=Uniform(0.5, 1)
        )
        helpers: int = option(2, "Helper models for each client: the paper's H.", at_least=0)
        helper_interval: int = option(10, "Helpers are sent in every so many rounds.", at_least=1)
        classification_weight: float = option(10.0, "Weight of the cross-entropy on labels.", at_least=0)
        consistency_weight: float = option(
            0.01, "Weight of the consistency term on unlabeled images.", at_least=0, search=LogUniform(1e-3, 10)
        )
        l2_weight: float = option(
            10.0, "Weight of ‖σ - ψ‖²; above lr 1e-3 it falls as 1 / lr.", at_least=0, search=LogUniform(0.01, 10)
        )
        l1_weight: float = option(1e-4, "Weight of ‖ψ‖₁.", at_least=0)
        change_threshold: float = option(5e-5, "An entry travels only if it has changed by more.", at_least=0)
        psi_threshold: float = option(5e-6, "Entries of ψ up to this size count as 0.", at_least=0)

    options: Options

    def setup(self) -> None:
        self.global_model = Decomposed(self.new_classifier())
        self.at_server = self.settings.labels_at == "server"
        on_sigma = Phase(self.supervised_loss, lambda model: model.sigma.parameters())
        on_psi = Phase(self.unsupervised_loss, lambda model: model.psi)
        optimizer = replace(self.optimizer, plateau=Plateau(factor=1 / 3, patience=19 if self.at_server else 4))
        # Between rounds a client's model equals its last upload, so the server's helpers can be read from here.
        phases = [on_psi] if self.at_server else [on_sigma, on_psi]
        self.learners = self.client_learners(self.global_model, *phases, optimizer=optimizer)
        if self.at_server:
            self.server = self.server_learner("server", self.global_model, on_sigma, optimizer=optimizer)
        self.noise_image = nn.init.trunc_normal_(torch.empty(1, *self.shape), 125, 125, 0, 255).round().byte()
        self.embeddings: dict[int, Tensor] = {}

    def round(self, clients: Sequence[Client]) -> None:
        if self.at_server:
            self.server.reset_optimizer()
            self.server.fit(self.server_label_batches())
        # All helpers are consulted before anyone trains, while they are still the last round's uploads.
        advice = self.consult_helpers(clients)
        for client in clients:
            self.download(client)

        def batches(client: Client) -> Iterable[Batch]:
            unlabeled = Draw(
                replace(client.unlabeled, targets=advice[client.index]), (plain, RandAugment(operations=6))
            )
            if self.at_server:
                return client.batches(unlabeled)
            return client.batches(Draw(client.labeled, may_be_empty=True), unlabeled)

        self.learners.fit(clients, batches)

        for client in clients:
            self.embeddings[client.index] = infer(self.upload(client), self.noise_image).softmax(1)[0]
        sigmas = [Update(client, self.learners[client].model.sigma) for client in clients if client.label_count]
        self.aggregate(self.global_model.sigma, sigmas)
        self.aggregate(self.global_model.psi, [Update(client, self.learners[client].model.psi) for client in clients])
        statistics = (changing_buffers(self.learners[client].model) for client in clients)
        for shared, *own in zip(changing_buffers(self.global_model), *statistics, strict=True):
            shared.copy_(torch.stack(own).mean(0) if shared.is_floating_point() else torch.stack(own).amax(0))
        self.global_model.drop_small_psi(self.options.psi_threshold)
        if self.at_server:  # as its floor does
            fit_statistics(self.global_model, self.server_labeled.images)

    def consult_helpers(self, clients: Sequence[Client]) -> dict[int, Tensor]:
        """Each client's helpers' probabilities (N, H, C) on its unlabeled images. Frozen models answer once."""
        is_due = self.round_number % self.options.helper_interval == 0 and self.embeddings
        neighbours = nearest_others(self.embeddings, self.options.helpers) if is_due else {}
        advice = {}
        for client in clients:
            images, chosen = client.unlabeled.images, neighbours.get(client.index, [])
            advice[client.index] = images.new_empty((len(images), len(chosen), self.classes), dtype=torch.float)
            for position, other in enumerate(chosen):
                advice[client.index][:, position] = infer(self.helper_model(self.clients[other]), images).softmax(1)
            self.log("helpers", len(chosen))
        return advice

    def helper_model(self, other: Client) -> Decomposed:
        """The global σ with the other client's last ψ and buffers. Only those two need to be sent."""
        helper = copy.deepcopy(self.learners[other].model)
        for own, shared in zip(helper.sigma.parameters(), self.global_model.sigma.parameters(), strict=True):
            own.data = shared.data
        for psi, size in zip(helper.psi, helper.sizes, strict=True):
            self.channel.down(Sparse(psi, psi != 0, size))
        for buffer in changing_buffers(helper):
            self.channel.down(buffer)
        return helper

    def supervised_loss(self, model: Decomposed, batch: Batch) -> Tensor | None:
        if not len(batch.x):
            return None
        return self.options.classification_weight * F.cross_entropy(model(batch.x), batch.y)

    def unsupervised_loss(self, model: Decomposed, batch: Batch) -> Tensor:
        l2 = squared_distance(model.psi, nn.ParameterList(model.sigmas()))
        l1 = torch.stack([psi.abs().sum() for psi in model.psi]).sum()
        # Each step closes 2 * lr * weight of the gap to σ, which would overshoot at a high rate if it were not scaled.
        loss = self.options.l2_weight * min(1, PAPER_LR / self.settings.lr) * l2 + self.options.l1_weight * l1
        unlabeled = batch if self.at_server else batch.unlabeled
        return loss + self.options.consistency_weight * self.consistency(model, unlabeled) if unlabeled else loss

    def consistency(self, model: Decomposed, unlabeled: Batch) -> Tensor:
        """The paper's Φ, over the images on which the local model is confident."""
        clean, augmented = model(torch.cat(unlabeled.views)).chunk(2)
        local, helpers = clean.detach().softmax(1), unlabeled.y
        confident = local.amax(1) >= self.options.confidence
        self.log("confident", 100 * confident.float().mean())
        labels = agreement_labels(local, helpers)
        self.log_pseudo_labels(unlabeled, labels.where(confident, UNLABELED))
        agreement = F.cross_entropy(augmented, labels, reduction="none")
        inter_client = kl_divergence(helpers, clean[:, None].expand_as(helpers)).sum(1) / max(1, helpers.shape[1])
        return masked_mean(agreement + inter_client, confident)

    @torch.no_grad()
    def download(self, client: Client) -> None:
        """All the weights for a newcomer, and afterwards only what differs from the client's last upload."""
        learner = self.learners[client]
        threshold = self.options.change_threshold if client.index in self.embeddings else -1
        updates = changes(self.global_model, learner.model, threshold)
        for own, update in zip(learner.model.parts(), updates, strict=True):
            own.copy_(self.channel.down(update).applied_to(own))
        for shared_buffer, own_buffer in zip(*map(changing_buffers, (self.global_model, learner.model)), strict=True):
            own_buffer.copy_(self.channel.down(shared_buffer))
        learner.reset_optimizer()

    @torch.no_grad()
    def upload(self, client: Client) -> Decomposed:
        """An entry that has hardly moved from the server's value is not sent, and reverts to it."""
        model = self.learners[client].model
        model.drop_small_psi(self.options.psi_threshold)
        updates = changes(model, self.global_model, self.options.change_threshold)
        kept_back = 0 if client.label_count else len(model.psi)  # σ comes first, and only labels move it.
        tensors = zip(model.parts(), self.global_model.parts(), updates, strict=True)
        for position, (own, shared, update) in enumerate(tensors):
            own.copy_(shared if position < kept_back else self.channel.up(update).applied_to(shared))
        fit_statistics(model, client.images)  # The running ones include strong views, which no test image resembles.
        for buffer in changing_buffers(model):
            self.channel.up(buffer)
        return model

    @classmethod
    def exposes_backbone(cls, options: Mapping[str, Any]) -> bool:
        return False  # It holds σ alone.

    def predictor(self, client: Client) -> nn.Module:
        return self.global_model
