"""Asks Optuna for the next values. The answer depends only on the arguments, never on timing."""

from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from fedbench.config.search import Space
from fedbench.core.options import Choice, LogUniform, Search

Values = dict[str, Any]

RANDOM_TRIALS = 5  # The Gaussian process replaces random sampling once this many trials have scores.
_ATTEMPTS = 1000
_MODEL_ATTEMPTS = 2

optuna.logging.set_verbosity(optuna.logging.ERROR)


def propose(space: Space, earlier: Sequence[tuple[Values, float | None]], seed: int) -> Values | None:
    """Values that no `earlier` trial has, or None if the space has no more. A trial with no score counts as running."""
    # A Gaussian process, because TPE spends a budget of a dozen trials on exploring.
    sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for values, score in earlier:
        trial = as_trial(space, values, score, TrialState.RUNNING if score is None else TrialState.COMPLETE)
        if trial.params.keys() == space.keys():  # One missing key would make Optuna draw that key at random.
            study.add_trial(trial)

    distributions = {key: _distribution(search) for key, search in space.items()}
    for attempt in range(_ATTEMPTS):
        if attempt == _MODEL_ATTEMPTS:  # With few choices, the Gaussian process keeps proposing the same one.
            study.sampler = optuna.samplers.RandomSampler(seed)
        values = {key: _readable(value, space[key]) for key, value in study.ask(distributions).params.items()}
        if all(values != taken for taken, _ in earlier):
            return values
    return None


def as_trial(space: Space, values: Values, score: float | None, state: TrialState) -> FrozenTrial:
    """The values as an Optuna trial.

    Those outside the space, as a default may be, are left out because Optuna rejects them.
    """
    inside = {key: value for key, value in values.items() if _contains(space[key], value)}
    distributions = {key: _distribution(space[key]) for key in inside}
    return create_trial(
        state=state, value=score, params=inside, distributions=distributions, user_attrs={"values": values}
    )


def _distribution(search: Search) -> BaseDistribution:
    if isinstance(search, Choice):
        return CategoricalDistribution(search.values)
    if isinstance(search.low, int) and isinstance(search.high, int):
        return IntDistribution(search.low, search.high, log=isinstance(search, LogUniform))
    return FloatDistribution(search.low, search.high, log=isinstance(search, LogUniform))


def _contains(search: Search, value: Any) -> bool:
    if isinstance(search, Choice):
        return value in search.values
    return isinstance(value, int | float) and search.low <= value <= search.high


def _readable(value: Any, search: Search) -> Any:
    """Rounds a float to four significant digits, unless that would leave the range."""
    if isinstance(search, Choice) or not isinstance(value, float):
        return value
    rounded = float(f"{value:.4g}")
    return rounded if _contains(search, rounded) else value
