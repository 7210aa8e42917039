"""A limit for a false-reject rate, from the leave-one-out scores of good images alone."""

import math

import numpy as np

_LOWER_QUANTILE = 0.3
_IGNORED_SCORES, _IGNORED_SHARE = 3, 0.05
_FEW_IMAGES = 25
_LEAST_SPREAD = 0.02
"""Of a score. Scores that all but coincide are luck, not a promise about the next part."""


def limit_for(scores: np.ndarray, rate: float, *, dusty: bool = False) -> float:
    """The score that a share `rate` of new good parts exceed.

    A score is the highest of many cells, so it follows Gumbel's law. That is fitted through two
    quantiles below the top few scores, which are often of dirty or bad parts and so do not count.
    Real tails are somewhat longer: on eight real sets, a limit for 1% rejected 1.3%.
    Specks give `dusty` scores a far longer tail, so there the law is fitted to their logarithms.
    """
    if dusty:
        least = max(0.25 * float(np.quantile(scores, 0.9)), 1e-6)
        return least * math.exp(limit_for(np.log(np.maximum(scores / least, 1)), rate))
    count = len(scores)
    upper = max(1 - max(_IGNORED_SCORES / (count + 1), _IGNORED_SHARE), 0.7)
    if rate >= 1 - upper:
        return max(float(np.quantile(scores, 1 - rate, method="weibull")), 1e-6)
    low, high = np.quantile(scores, (_LOWER_QUANTILE, upper), method="weibull").tolist()
    spread = max((high - low) / (_gumbel(upper) - _gumbel(_LOWER_QUANTILE)), _LEAST_SPREAD * high)
    return max(high + spread * (_gumbel(1 - rate) - _gumbel(upper)), 1e-6)


def rate_range(scores: np.ndarray, limit: float) -> tuple[float, float]:
    """A 90% interval for the share of good parts that `limit` rejects, from the highest scores.

    Its low end takes them to fall off exponentially, and its top end as slowly as a power law.
    """
    ordered = np.sort(np.asarray(scores, np.float64))[::-1]
    used = max(min(len(ordered) // 2, max(10, len(ordered) // 8)), 1)
    start, rng, draws = max(float(ordered[used]), 1e-6), np.random.default_rng(0), 4000
    above = int(np.count_nonzero(ordered > limit)) if limit < start else used
    rates = rng.beta(above + 1, max(len(ordered) - above, 1), draws)
    decay = rng.gamma(used, size=draws) / used
    ratios = np.log(np.maximum([limit, *ordered[:used]], start) / start)
    steps = max(limit - start, 0) / max(ordered[:used].mean() - start, _LEAST_SPREAD * start)
    power_steps = min(ratios[0] / max(ratios[1:].mean(), _LEAST_SPREAD), steps)
    low = np.quantile(rates * np.exp(-steps * decay), 0.05)
    return float(low), float(np.quantile(rates * np.exp(-power_steps * decay), 0.95))


def outlier_fence(scores: np.ndarray, *, dusty: bool) -> float:
    """The score above which a training image is taken for a bad part.

    It rests on the lower half of the scores, which even a quarter of bad parts barely move.
    """
    low, median = np.quantile(scores, (0.15, 0.5)).tolist()
    ratio = median / max(low, 1e-6)
    # Among a few photos, the odd one more often shows something that may vary.
    few = max(_FEW_IMAGES / len(scores), 1)
    return median * few * (max(ratio**10, 4) if dusty else min(max(ratio**5, 2.5), 4))


def _gumbel(share: float) -> float:
    return -math.log(-math.log(share))
