"""How large a residual good images leave at each position, measured leave-one-out."""

from dataclasses import dataclass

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
        blur: σ, in cells, over which neighbouring positions pool their evidence.
        floor: the least spread, in the map's units.
    """

    def __init__(self, shape: tuple[int, ...], *, centred: bool, blur: float, floor: float) -> None:
        self._centred, self._blur, self._floor = centred, blur, floor
        self._sums = np.zeros((2, *shape), np.float32)
        self._least_squares = np.zeros(shape, np.float32)
        self._count = 0

    def add(self, residual: np.ndarray) -> None:
        if self._centred:
            self._sums[0] += residual
        cv2.accumulateSquare(residual, self._sums[1])
        self._count += 1

    def allow(self, squares: np.ndarray) -> None:
        """Let the spread be no less than this mean square, wherever that is greater."""
        self._least_squares = self._smooth(squares)

    def spread(self, without: np.ndarray | None = None) -> Spread:
        """`without` is an image's own map, which must not widen the spread it is judged by."""
        total, squares, count = self._sums[0], self._sums[1], self._count
        if without is not None:
            squares, count = squares - without * without, count - 1
            total = total - without if self._centred else total
        if not self._centred:
            variance = cv2.max(self._smooth(squares) / count, self._least_squares)
            variance += 0.25 * cv2.mean(variance)[0] + self._floor**2
            return Spread(1 / cv2.sqrt(variance))
        mean = total / count
        deviation = self._smooth(np.sqrt(np.maximum(squares / count - mean**2, 0)))
        mean = self._smooth(mean)
        typical = max(float(deviation.mean()), self._floor * float(mean.mean()), 1e-9)
        return Spread(1 / (deviation + np.float32(typical)), mean)

    def _smooth(self, values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (2 * round(2 * self._blur) + 1,) * 2, self._blur)
