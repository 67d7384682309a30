"""Fanì et al., "Accelerating Heterogeneous Federated Learning with Closed-form Classifiers", ICML 2024."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fedbench import LogUniform, option

from .one_shot import OneShot


class Fed3R(OneShot):
    """Ridge regression from the features to the one-hot labels, with each class's weights then scaled to length 1."""

    name = "fed3r"

    @dataclass(frozen=True)
    class Options(OneShot.Options):
        ridge: float = option(0.01, "The paper's λ.", above=0, search=LogUniform(0.01, 1e5))

    options: Options

    def statistics(self, features: Tensor, one_hot: Tensor) -> list[Tensor]:
        return [*super().statistics(features, one_hot), features.T @ features]

    def solve(self, *sums: Tensor) -> tuple[Tensor, Tensor]:
        by_class, gram = sums
        penalty = self.options.ridge * torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
        solution = torch.linalg.solve(gram + penalty, by_class.T).T  # (classes, features + 1)
        solution = solution / solution[:, :-1].norm(dim=1, keepdim=True).clamp_min(1e-30)
        return solution[:, :-1], solution[:, -1]
