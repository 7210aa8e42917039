"""The pixel residual split by scale, so that a small sharp defect is not lost in slow variation."""

import cv2
import numpy as np
from numba import njit

from ...grids import halve
from ...preprocess.canvas import Canvas

_LEAST_SIDE = 56


def split_bands(canvas: Canvas, residual: np.ndarray) -> list[np.ndarray]:
    """The size of the residual on the fine grid and on grids 4 and 16 times coarser.

    Each band is the residual at its scale less the mean of surroundings 16 cells wide.
    Overwrites `residual`.
    """
    if canvas.fine_level == 0:
        residual = smooth(residual)
    count = 1 + sum(min(residual.shape[:2]) >= _LEAST_SIDE * factor for factor in (4, 16))
    scales = [residual]
    while len(scales) < count + 2:
        height, width = scales[-1].shape[:2]
        # Smoothing the quarter-size means keeps a spot's response the same wherever it falls.
        quarter = cv2.resize(halve(scales[-1]), (-(-width // 4), -(-height // 4)))
        scales.append(smooth(quarter))
    bands = []
    for detail, around in zip(scales[:count], scales[2:], strict=True):
        widened = cv2.resize(around, (detail.shape[1], len(around)))
        _subtract_stretched(detail.reshape(len(detail), -1), widened.reshape(len(around), -1))
        band = detail if detail.ndim == 2 else magnitude(detail)
        roi = canvas.roi_on(band.shape) if bands else canvas.fine_roi
        bands.append(band if roi is None else np.multiply(band, roi, out=band))
    return bands


def smooth(residual: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(residual, (3, 3), 0)


def magnitude(residual: np.ndarray) -> np.ndarray:
    """|e′|, or its root mean square over the colours. Overwrites `residual`."""
    if residual.ndim == 2:
        return np.abs(residual, out=residual)
    squares = cv2.multiply(residual, residual, dst=residual)
    return cv2.sqrt(cv2.transform(squares, np.full((1, 3), 1 / 3, np.float32)))


@njit(nogil=True, cache=True, fastmath=True)
def _subtract_stretched(detail: np.ndarray, around: np.ndarray) -> None:
    """Make `detail` its distance from `around`, whose rows are interpolated to its height."""
    last = len(around) - 1
    for y in range(len(detail)):
        at = min(max((y + 0.5) * len(around) / len(detail) - 0.5, 0.0), last)
        row, above, below = detail[y], around[int(at)], around[min(int(at) + 1, last)]
        share = np.float32(at - int(at))
        for x in range(row.size):
            row[x] = abs(row[x] - above[x] - share * (below[x] - above[x]))
