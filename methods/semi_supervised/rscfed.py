"""Liang et al., "RSCFed: Random Sampling Consensus Federated Semi-supervised Learning", CVPR 2022."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import (
    Batch,
    Client,
    Draw,
    LogUniform,
    Phase,
    Update,
    copy_weights,
    evaluating,
    frozen_copy,
    option,
    weak,
)

from .warm_up import WarmedUp

TEACHER_DECAY = 0.999


def consistency(student: Tensor, teacher: Tensor) -> Tensor:
    """The mean squared distance from the student's probabilities to the teacher's, sharpened."""
    return (student - F.normalize(teacher.square(), p=1, dim=1)).square().sum(1).mean()


@torch.no_grad()
def consensus_weights(models: Sequence[nn.Module], sizes: Tensor, factors: Tensor, scale: float) -> Tensor:
    """Within a subset: a model's weight falls with its distance from the subset's mean, for each of its images."""
    shares, distances = F.normalize(sizes * factors, p=1, dim=0), torch.zeros_like(sizes)
    for tensors in zip(*(model.parameters() for model in models), strict=True):
        stacked = torch.stack(tensors).reshape(len(models), -1)
        distances += (stacked - shares @ stacked).norm(dim=1)
    return ((shares * factors).log() - scale * distances / sizes).softmax(0)


class MeanTeacher(nn.Module):
    """A student, and a running mean of all that it has been."""

    steps: Tensor

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.student, self.teacher = model, frozen_copy(model)
        self.register_buffer("steps", torch.zeros(()))

    @torch.no_grad()
    def move_teacher(self) -> None:
        self.steps += 1
        share = (1 / self.steps).clamp_min(1 - TEACHER_DECAY)
        for own, other in zip(*([*each.parameters(), *each.buffers()] for each in self.children()), strict=True):
            if other.is_floating_point():
                other.lerp_(own, share)


class RSCFed(WarmedUp):
    """Unlabeled clients follow a mean teacher. The server averages random subsets, trusting those near each mean."""

    name = "rscfed"
    needs_unlabeled_clients = True
    cost = 1.5
    tiny_run = {
        "labeled_clients": 1,
        "labeled": 1,
        "subset_size": 2,
        "subsets": 4,
        "distance_scale": 10,
        "unlabeled_scale": 10,
    }

    @dataclass(frozen=True)
    class Options(WarmedUp.Options):
        consistency_weight: float = option(
            0.02, "Weight of the unlabeled loss.", at_least=0, search=LogUniform(0.01, 10)
        )
        unlabeled_lr_share: float = option(0.7, "An unlabeled client's learning rate, as a multiple of lr.", above=0)
        subsets: int = option(3, "The paper's M: subsets in a round.", at_least=1)
        subset_size: int = option(5, "The paper's K: clients in a subset.", at_least=1)
        labeled_factor: float = option(
            6.0, "Multiplies a labeled client's weight, twice.", above=0, search=LogUniform(1, 20)
        )
        distance_scale: float = option(100.0, "The paper's β, in a subset with a labeled client.", at_least=0)
        unlabeled_scale: float = option(1e4, "β in a subset without one.", at_least=0)

    options: Options

    def setup(self) -> None:
        super().setup()
        optimizer = replace(self.optimizer, lr=self.options.unlabeled_lr_share * self.settings.lr)
        phase = Phase[MeanTeacher](
            self.unlabeled_loss,
            after=self.after_unlabeled_step,
            adjust_gradients=lambda pair, batch: self.adjust_gradients(pair.student, batch),
        )
        self.learners = self.client_learners(MeanTeacher(self.global_model), phase, optimizer=optimizer)

    def semi_supervised_round(self, clients: Sequence[Client]) -> None:
        orders = [self.permutation(len(clients), "subset").tolist() for _ in range(self.options.subsets)]
        subsets = ([clients[each] for each in order[: self.options.subset_size]] for order in orders)
        self.aggregate(self.global_model, (update for subset in subsets for update in self.sub_consensus(subset)))

    def sub_consensus(self, subset: Sequence[Client]) -> Iterator[Update]:
        """The subset's models, with weights that sum to 1, so that the global model is the mean over the subsets."""
        options, unlabeled = self.options, [client for client in subset if not client.label_count]
        uploads = {client: frozen_copy(model) for client, model in self.local_models(subset)}
        for client in unlabeled:
            pair = self.learners[client].model
            for network in [pair.student] if pair.steps else pair.children():
                copy_weights(network, self.global_model)
            self.channel.down(self.global_model)
            self.learners[client].reset_optimizer()
        self.learners.fit(unlabeled, lambda client: client.batches(Draw(client.unlabeled, (weak, weak))))
        uploads |= {client: self.channel.up(self.learners[client].model.student) for client in unlabeled}

        sizes = next(self.global_model.parameters()).new_tensor(
            [client.label_count or len(client) for client in uploads]
        )
        factors = sizes.new_tensor([options.labeled_factor if client.label_count else 1 for client in uploads])
        scale = options.unlabeled_scale if len(unlabeled) == len(subset) else options.distance_scale
        return map(
            Update, uploads, uploads.values(), consensus_weights([*uploads.values()], sizes, factors, scale).tolist()
        )

    def after_unlabeled_step(self, pair: MeanTeacher) -> None:
        self.after_step(pair.student)
        pair.move_teacher()

    def unlabeled_loss(self, pair: MeanTeacher, batch: Batch) -> Tensor:
        first, second = batch.views
        with torch.no_grad(), evaluating(pair.teacher):
            guess = pair.teacher(first).float().softmax(1)
        self.log_pseudo_labels(batch, guess.argmax(1))
        return self.options.consistency_weight * consistency(pair.student(second).float().softmax(1), guess)
