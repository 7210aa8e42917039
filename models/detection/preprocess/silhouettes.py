"""What lies on the backdrop: whatever cannot be reached from the frame's edge without a step.

The step is the minimum barrier distance (Strand, Ciesielski, Malmberg and Saha, 2013): the least
range of levels along any path from the edge. A belt, its rails and the side of a tray all run out
of the frame, so they count as backdrop in any colour. It is weak for a part that touches the edge.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from ..grids import enlargement, shrink

_SIDE_PX = 128
_CLEAR = 5.0
"""The step up to the object over those on the backdrop. It is 14 or more for five real parts on a
backdrop, and about 3 for two textures and a part on a patterned board."""
_LEAST_STEP = 0.05
_RIM = 0.06
"""Of a tray's size: how far within its outline the floor is taken to begin."""


@dataclass(frozen=True)
class Silhouettes:
    """The objects in a thumbnail, largest first."""

    barrier: np.ndarray
    labels: np.ndarray
    numbers: np.ndarray
    areas: np.ndarray
    """Shares of the frame."""
    centres: np.ndarray
    """(objects, 2): x and y in the frame."""
    to_frame: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, frame: tuple[int, ...], *, in_tray: bool) -> "Silhouettes":
        """`image` shows a whole frame of shape `frame`, at any resolution.

        With `in_tray`, the largest object is a tray, and those that lie in it are returned.
        """
        scale = min(_SIDE_PX / math.sqrt(frame[0] * frame[1]), 1)
        shape = (max(round(frame[0] * scale), 8), max(round(frame[1] * scale), 8))
        thumbnail = cv2.GaussianBlur(shrink(image, shape), (3, 3), 0)
        thumbnail /= thumbnail.max() + np.float32(1e-6)
        to_frame = enlargement(frame[1] / shape[1], frame[0] / shape[0])
        found = cls._within(thumbnail, np.ones(shape, np.bool_), to_frame)
        if not in_tray or not len(found.areas):
            return found
        depth = cv2.distanceTransform(found.mask.view(np.uint8), cv2.DIST_L2, 3)
        floor = depth > _RIM * math.sqrt(found.areas[0] * depth.size)
        return cls._within(thumbnail, floor, to_frame)

    @classmethod
    def _within(cls, image: np.ndarray, area: np.ndarray, to_frame: np.ndarray) -> "Silhouettes":
        barrier = barrier_distance(image, area)
        # On the root, the weaker tones of a part stay with the part.
        levels = cv2.convertScaleAbs(np.sqrt(barrier / (barrier.max() + 1e-6)), alpha=255)
        solid = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1]
        _, labels, stats, centres = cv2.connectedComponentsWithStats(solid)
        numbers = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")
        areas = stats[numbers, cv2.CC_STAT_AREA] / solid.size
        in_frame = centres[numbers] @ to_frame[:2, :2].T + to_frame[:2, 2]
        return cls(barrier, labels, numbers, areas, in_frame, to_frame)

    @property
    def mask(self) -> np.ndarray:
        """Of the largest object."""
        return self.labels == self.numbers[0]

    @property
    def is_lone_part(self) -> bool:
        """Whether the largest object is most of what there is, and stands clear of the backdrop."""
        if not len(self.areas) or self.areas[0] < 0.7 * self.areas.sum():
            return False
        backdrop = np.quantile(self.barrier[self.labels == 0], 0.75)
        return bool(np.median(self.barrier[self.mask]) >= max(_CLEAR * backdrop, _LEAST_STEP))


def barrier_distance(image: np.ndarray, area: np.ndarray) -> np.ndarray:
    """For each pixel of `area`, from beyond it or the edge; the highest over the colours."""
    inside = np.pad(area[1:-1, 1:-1], 1)
    return np.max([_barrier(channel, inside) for channel in cv2.split(image)], axis=0)


@njit(nogil=True, cache=True, fastmath=True)
def _barrier(image: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Three sweeps, each extending the best paths found so far, come close to the true least."""
    height, width = image.shape
    low, high = image.copy(), image.copy()
    barrier = inside * np.float32(1e30)
    for step in (1, -1, 1):
        for row in range(1, height - 1):
            y = row if step > 0 else height - 1 - row
            for column in range(1, width - 1):
                x = column if step > 0 else width - 1 - column
                for j, i in ((y - step, x), (y, x - step)):
                    least, most = min(low[j, i], image[y, x]), max(high[j, i], image[y, x])
                    if most - least < barrier[y, x]:
                        barrier[y, x], low[y, x], high[y, x] = most - least, least, most
    return barrier
