"""What `sparse` codes at each position: colour, and the strength of edges in each direction."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from ..grids import halve
from ..preprocess.canvas import SMALL_SIDE_PX, reduced_shape
from ..stored import stored

_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [0.5, -0.5, 0], [0.25, 0.25, -0.5]], np.float32)
_EDGES = 10


@stored("edges")
@dataclass(frozen=True)
class Edges:
    smooth = True

    def input_shape(self, canvas: tuple[int, int]) -> tuple[int, int]:
        return reduced_shape(canvas, SMALL_SIDE_PX)

    def describe(self, picture: np.ndarray) -> list[np.ndarray]:
        return _describe(picture)


def _describe(small: np.ndarray) -> list[np.ndarray]:
    """Features of a small image: (h/8, w/8, ·) for detail and (h/16, w/16, ·) for structure."""
    # A square root makes sensor noise about equal in dark and bright areas.
    levels = cv2.sqrt(small + np.float32(0.02))
    tone = cv2.transform(levels, _OPPONENT) if levels.ndim == 3 else levels
    grey = cv2.extractChannel(tone, 0)
    edges = []
    for _ in range(3):
        edges.append(_edges(cv2.GaussianBlur(grey, (5, 5), 0.7)))
        grey = halve(grey)
    tone = halve(halve(tone))
    fine, middle = halve(edges[0]), edges[1]
    detail = _pool(np.dstack([fine, middle, tone]))
    structure = _pool(np.dstack([halve(middle), edges[2], halve(tone)]))
    height, width = structure.shape[:2]
    padded = np.pad(structure, ((1, 1), (1, 1), (0, 0)), mode="edge")
    around = [padded[y : y + height, x : x + width] for y in range(3) for x in range(3)]
    return [detail, np.dstack(around)]


def _pool(channels: np.ndarray) -> np.ndarray:
    pooled = cv2.pyrDown(channels)
    np.sqrt(pooled[..., : 2 * _EDGES], out=pooled[..., : 2 * _EDGES])
    return pooled


@njit(nogil=True, cache=True, fastmath=True)
def _edges(grey: np.ndarray) -> np.ndarray:
    """Both signs of four slopes and of the curvature, each averaged over 2×2 pixels."""
    height, width = grey.shape
    out = np.zeros((height // 2, width // 2, _EDGES), np.float32)
    zero, diagonal = np.float32(0), np.float32(0.7071)
    for y in range(height):
        above, row, below = grey[max(y - 1, 0)], grey[y], grey[min(y + 1, height - 1)]
        for x in range(width):
            left, right = row[max(x - 1, 0)], row[min(x + 1, width - 1)]
            across, down = (right - left) * np.float32(0.5), (below[x] - above[x]) * np.float32(0.5)
            curve = left + right + above[x] + below[x] - np.float32(4) * row[x]
            slopes = (across, down, (across + down) * diagonal, (across - down) * diagonal, curve)
            cell = out[y >> 1, x >> 1]
            for k in range(5):
                cell[2 * k] += max(slopes[k], zero) * np.float32(0.25)
                cell[2 * k + 1] += max(-slopes[k], zero) * np.float32(0.25)
    return out
