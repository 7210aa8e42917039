"""How large a residual good images leave at each position, measured leave-one-out."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..stored import stored

_LEAST_SHARE_OF_MEAN = 0.05


@stored("spread", "scale mean")
@dataclass(frozen=True)
class Spread:
    """Turns a residual map into deviations from what is usual at each position."""

    scale: np.ndarray
    mean: np.ndarray | None = None

    def deviations(self, residual: np.ndarray) -> np.ndarray:
        centred = residual if self.mean is None else residual - self.mean
        return cv2.multiply(centred, self.scale)


class Moments:
    """Sums of one map over good images.

    `without` is an image's own map, which must not widen the spread that it is judged by.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._total, self._squares = np.zeros((2, *shape), np.float32)
        self._count = 0

    def add(self, residual: np.ndarray) -> None:
        self._total += residual
        cv2.accumulateSquare(residual, self._squares)
        self._count += 1

    def about_zero(self, least: np.ndarray | float, without: np.ndarray | None = None) -> Spread:
        """For pixel residuals. The variance `least` is added at each position."""
        squares = self._squares if without is None else self._squares - without * without
        variance = _smooth(squares) / (self._count - (without is not None))
        variance += 0.25 * cv2.mean(variance)[0]
        variance += least
        return Spread(1 / cv2.sqrt(variance))

    def about_mean(self, without: np.ndarray | None = None) -> Spread:
        """For the errors of patches, which are never near zero."""
        total, squares, count = self._total, self._squares, self._count
        if without is not None:
            total, squares, count = total - without, squares - without * without, count - 1
        mean = total / count
        deviation = _smooth(np.sqrt(np.maximum(squares / count - mean**2, 0)))
        level = float(mean.mean())
        typical = max(float(deviation.mean()), _LEAST_SHARE_OF_MEAN * level, 1e-9)
        # Both lean towards the whole image's figure: in full, they would make every speck on a
        # plain background look grave, and every flaw in a busy place look slight.
        spread = deviation + np.float32(3 * typical)
        return Spread(2 / spread, (_smooth(mean) + np.float32(level)) / 2)


def _smooth(values: np.ndarray) -> np.ndarray:
    """Neighbouring positions pool their evidence."""
    return cv2.GaussianBlur(values, (5, 5), 1)
