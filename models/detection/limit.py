"""A limit for a false-reject rate, from the leave-one-out scores of good images alone."""

import math
from dataclasses import dataclass

import numpy as np

_LEAST_EXCESS = 0.02


@dataclass(frozen=True)
class Tail:
    """The highest scores, taken to fall off exponentially above `start`.

    The greatest of 20 scores would reject about 5% of good parts, so a limit for 1% has to lie
    beyond every score seen.
    """

    scores: np.ndarray
    used: int
    start: float
    mean_excess: float

    @classmethod
    def fit(cls, scores: np.ndarray) -> "Tail":
        ordered = np.sort(np.asarray(scores, np.float64))[::-1]
        used = max(min(len(ordered) // 2, max(10, len(ordered) // 8)), 1)
        start = float(ordered[used])
        # Scores that all but coincide are luck, not a promise about the next part.
        excess = max(float(ordered[:used].mean()) - start, _LEAST_EXCESS * abs(start), 1e-6)
        return cls(ordered, used, start, excess)

    def limit(self, rate: float) -> float:
        """The score that a share `rate` of new good parts exceed, allowing for the fit's error."""
        share = (self.used + 1) / (len(self.scores) + 1)
        if rate >= share:
            return max(float(np.quantile(self.scores, 1 - rate)), 1e-6)
        return self.start + self.mean_excess * self.used * math.expm1(
            math.log(share / rate) / self.used
        )

    def rate_range(self, limit: float) -> tuple[float, float]:
        """A 90% interval for the share of good parts that `limit` rejects.

        Real tails are often longer than an exponential, so its top end assumes a power law.
        """
        rng, draws = np.random.default_rng(0), 4000
        above = int(np.count_nonzero(self.scores > limit)) if limit < self.start else self.used
        rates = rng.beta(above + 1, max(len(self.scores) - above, 1), draws)
        decay = rng.gamma(self.used, size=draws) / self.used
        start = max(self.start, 1e-6)
        ratios = np.log(np.maximum([limit, *self.scores[: self.used]], start) / start)
        steps = max(limit - start, 0) / self.mean_excess
        power_steps = min(ratios[0] / max(ratios[1:].mean(), _LEAST_EXCESS), steps)
        low = np.quantile(rates * np.exp(-steps * decay), 0.05)
        return float(low), float(np.quantile(rates * np.exp(-power_steps * decay), 0.95))


def outlier_fence(scores: np.ndarray, steps: float) -> float:
    """The score above which a training image is taken for a bad part.

    It lies `steps` times the gap between two middling quantiles, which a few bad parts cannot
    move, beyond the upper one; further for a small set, whose quantiles are unsure.
    """
    median, upper = np.quantile(scores, (0.5, 0.8))
    return float(max(upper + steps * (1 + 20 / len(scores)) * (upper - median), 2 * median))
