"""How large a residual good images leave at each position, measured leave-one-out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np


@dataclass(frozen=True)
class Spread:
    """Turns a residual map into deviations from what is usual at each position."""

    scale: np.ndarray
    mean: np.ndarray | None = None

    def deviations(self, residual: np.ndarray) -> np.ndarray:
        centred = residual if self.mean is None else residual - self.mean
        return cv2.multiply(centred, self.scale)


class Tally:
    """Sums of one map over good images.

    Args:
        centred: measure from the mean map, as for errors of local codes, which are never near
            zero. Otherwise measure from zero.
        floor: the least spread: in the map's units, or if `centred` as a share of its mean.
    """

    def __init__(self, shape: tuple[int, ...], *, centred: bool, floor: float) -> None:
        self._centred, self._floor = centred, floor
        self._total, self._squares, self._least_squares = np.zeros((3, *shape), np.float32)
        self._count = 0

    def add(self, residual: np.ndarray) -> None:
        if self._centred:
            self._total += residual
        cv2.accumulateSquare(residual, self._squares)
        self._count += 1

    @property
    def mean(self) -> np.ndarray:
        return self._total / self._count

    def allow(self, residuals: Sequence[np.ndarray]) -> None:
        """Widen the spread wherever these maps, of good parts that are hard to match, need it."""
        if residuals:
            squares = reduce(np.add, map(np.square, residuals)) / np.float32(len(residuals))
            np.maximum(self._least_squares, _smooth(squares), out=self._least_squares)

    def spread(self, without: np.ndarray | None = None) -> Spread:
        """`without` is an image's own map, which must not widen the spread it is judged by."""
        total, squares, count = self._total, self._squares, self._count
        if without is not None:
            squares, count = squares - without * without, count - 1
            total = total - without if self._centred else total
        if not self._centred:
            variance = cv2.max(_smooth(squares) / count, self._least_squares)
            variance += 0.25 * cv2.mean(variance)[0] + self._floor**2
            return Spread(1 / cv2.sqrt(variance))
        mean = total / count
        deviation = _smooth(np.sqrt(np.maximum(squares / count - mean**2, 0)))
        level = float(mean.mean())
        typical = max(float(deviation.mean()), self._floor * level, 1e-9)
        # Both lean towards the whole image's figure: in full, they would make every speck on a
        # plain background look grave, and every flaw in a busy place look slight.
        spread = np.maximum(deviation + np.float32(3 * typical), 2 * np.sqrt(self._least_squares))
        return Spread(2 / spread, (_smooth(mean) + np.float32(level)) / 2)

    def own_peak(self, residual: np.ndarray) -> float:
        """The highest deviation of a map that was added, judged by all the others."""
        return float(self.spread(residual).deviations(residual).max())


def _smooth(values: np.ndarray) -> np.ndarray:
    """Neighbouring positions pool their evidence."""
    return cv2.GaussianBlur(values, (5, 5), 1)
