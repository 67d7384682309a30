"""The interval of a ratio of two means."""

import math
from collections.abc import Sequence
from statistics import covariance, fmean, variance


def interval(numerators: Sequence[float], denominators: Sequence[float]) -> tuple[float, float] | None:
    """Fieller's 95% interval of the ratio of the means of paired samples.

    It holds every r for which Student's interval of the mean of `numerator - r * denominator` holds 0. There is none
    for a single pair, and no bounded one if the denominators' own interval holds 0.
    """
    count = len(numerators)
    if count < 2:
        return None
    from scipy.special import stdtrit  # Slow to import, and one seed never needs it.

    spread = float(stdtrit(count - 1, 0.975)) ** 2 / count
    top, bottom = fmean(numerators), fmean(denominators)
    # The bounds are the roots of a r² - 2 b r + c.
    a = bottom**2 - spread * variance(denominators)
    b = top * bottom - spread * covariance(numerators, denominators)
    c = top**2 - spread * variance(numerators)
    if a <= 0:
        return None
    reach = math.sqrt(max(0, b**2 - a * c))  # Rounding can take it just below 0.
    return (b - reach) / a, (b + reach) / a
