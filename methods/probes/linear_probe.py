"""Multinomial logistic regression on frozen features, solved to convergence."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench import Probe, option, product

PENALTIES = [4.0**-step for step in range(11)]  # from 1 to 1e-6
HELD_OUT_SHARE = 0.2
# Bounds on the largest entry of the gradient, in coordinates of unit curvature. Ranking penalties needs less.
TOLERANCE, SEARCH_TOLERANCE = 1e-4, 1e-3
STEPS_BETWEEN_RESTARTS, MAX_RESTARTS = 100, 100
NEVER = -1e30  # the score of a class that the training labels lack


def principal_axes(centred: Tensor) -> Tensor:
    """Orthonormal rows that span those of `centred`, and along which those are uncorrelated."""
    if len(centred) < centred.shape[1]:
        basis: Tensor = torch.linalg.qr(centred.T).Q.T
        return principal_axes(product(centred, basis)) @ basis
    columns = centred.T.contiguous()
    axes: Tensor = torch.linalg.eigh(product(columns, columns).double()).eigenvectors.T
    return axes.to(centred.dtype)


class Regression:
    """Mean cross-entropy of W x, plus penalty / 2 ‖W‖². Each x ends in a 1, whose weights go unpenalized."""

    def __init__(self, x: Tensor, labels: Tensor) -> None:
        self.x, self.columns, self.labels = x, x.T.contiguous(), labels[None]

    def minimize(self, weights: Tensor, penalty: float, tolerance: float) -> Tensor:
        """L-BFGS from `weights` (classes, features + 1)."""
        penalties = F.pad(weights.new_full((weights.shape[1] - 1,), penalty), (0, 1))

        def objective() -> Tensor:
            trial = weights + scale * step
            log_p = product(trial, self.x).log_softmax(0)  # (classes, N)
            value = -log_p.gather(0, self.labels).double().mean() + (penalties * trial.square()).double().sum() / 2
            residuals = log_p.exp_().scatter_(0, self.labels, -1, reduce="add")
            step.grad = scale * (product(residuals, self.columns) / len(self.x) + penalties * trial)
            return value

        for _ in range(MAX_RESTARTS):
            # The features are uncorrelated, so the Hessian's diagonal is a good preconditioner.
            p = product(weights, self.x).softmax(0)
            scale = (product(p * (1 - p), self.columns.square()) / len(self.x) + penalty).rsqrt()
            step = torch.zeros_like(weights)
            solver = torch.optim.LBFGS(
                [step], 1, STEPS_BETWEEN_RESTARTS, 10**6, tolerance, history_size=8, line_search_fn="strong_wolfe"
            )
            solver.step(torch.no_grad()(objective))
            weights = weights + scale * step
            if solver.state[step]["n_iter"] < STEPS_BETWEEN_RESTARTS:
                return weights
        raise RuntimeError(f"the linear probe did not converge at a penalty of {penalty:g}")


class LinearProbe(Probe):
    """Logistic regression on standardized features. It picks its L2 penalty on a fifth of them."""

    name = "linear_probe"

    @dataclass(frozen=True)
    class Options(Probe.Options):
        probe_penalty: float | None = option(None, "The L2 penalty λ. Without one, the probe picks it.", at_least=1e-8)

    options: Options

    def fit(self, features: Tensor, labels: Tensor) -> nn.Module:
        present, labels = labels.unique(return_inverse=True)
        mean = features.mean(0)
        x = features - mean
        deviation = x.square().mean(0).sqrt()
        scale = torch.where(deviation > 1e-5 * mean.abs(), 1 / deviation, 0)  # Less is rounding, and no feature.
        axes = principal_axes(x.mul_(scale))  # A rotation changes neither the loss nor the penalty.
        x = F.pad(product(x, axes), (0, 1), value=1)

        penalty, weights = self.options.probe_penalty, x.new_zeros(len(present), x.shape[1])
        if penalty is None:
            penalty, weights = self.pick_penalty(x, labels, weights)
        weights = Regression(x, labels).minimize(weights, penalty, TOLERANCE)
        self.log("probe_penalty", penalty)

        head = nn.Linear(features.shape[1], self.classes, device=x.device).requires_grad_(False)
        head.weight.zero_()[present] = weights[:, :-1] @ axes * scale
        head.bias.fill_(NEVER)[present] = weights[:, -1] - head.weight[present] @ mean
        return head

    def pick_penalty(self, x: Tensor, labels: Tensor, weights: Tensor) -> tuple[float, Tensor]:
        """Weakens the penalty for as long as the held-out cross-entropy falls. Each fit starts from the last."""
        held_out = self.permutation(len(x), "held-out features") < int(HELD_OUT_SHARE * len(x))
        held_out &= torch.isin(labels, labels[~held_out])  # A class with nothing to fit on has no finite bias.
        regression, scored = Regression(x[~held_out], labels[~held_out]), x[held_out]
        best, lowest = (PENALTIES[0], weights), torch.inf
        for penalty in PENALTIES if len(scored) else ():
            weights = regression.minimize(weights, penalty, SEARCH_TOLERANCE)
            loss = float(F.cross_entropy(product(scored, weights), labels[held_out]))
            if loss >= lowest:
                break
            best, lowest = (penalty, weights), loss
        return best
