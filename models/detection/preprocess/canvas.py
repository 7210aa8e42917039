"""The recipe's own pixel grids.

The *canvas* is the frame or, where the part is found within it, a box around the part, at the
camera's resolution. The *fine* grid is the canvas or, for a large one, the canvas smoothed by
σ = 1 pixel and kept at every second pixel. The *small* image has about 256² pixels.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ...errors import UsageError
from ..grids import enlargement
from ..stored import stored

SMALL_SIDE_PX = 256

_SIDE_MULTIPLE = 16
_HALVED_ABOVE_PX = 200_000
_LEAST_ROI_PX = 64


@stored("canvas", "shape fine_level small_shape roi")
@dataclass(frozen=True)
class Canvas:
    shape: tuple[int, int]
    fine_level: int
    small_shape: tuple[int, int]
    roi: np.ndarray | None = None
    """Booleans: what is inspected. None for everything."""

    @classmethod
    def of(
        cls, shape: tuple[int, int], roi: np.ndarray | None = None, *, may_halve: bool = True
    ) -> "Canvas":
        if roi is not None and np.count_nonzero(roi) < _LEAST_ROI_PX:
            raise UsageError(
                f"the region of interest is empty, or smaller than {_LEAST_ROI_PX} pixels"
            )
        halved = may_halve and math.prod(shape) > _HALVED_ABOVE_PX and min(shape) >= 64
        return cls(shape, int(halved), reduced_shape(shape, SMALL_SIDE_PX), roi)

    @property
    def step(self) -> int:
        """Canvas pixels between two pixels of the fine grid."""
        return 1 << self.fine_level

    @property
    def fine_shape(self) -> tuple[int, int]:
        return (-(-self.shape[0] // self.step), -(-self.shape[1] // self.step))

    @property
    def from_fine(self) -> np.ndarray:
        return np.diag([self.step, self.step, 1.0])

    def from_grid(self, shape: tuple[int, ...]) -> np.ndarray:
        """The matrix from a grid of `shape` laid over the canvas, to the canvas."""
        if shape[:2] == self.fine_shape:
            return self.from_fine
        return enlargement(self.shape[1] / shape[1], self.shape[0] / shape[0])

    @cached_property
    def fine_roi(self) -> np.ndarray | None:
        if self.roi is None:
            return None
        # Taking every second pixel alone would lose a line that is one pixel wide.
        square = np.ones((self.step, self.step), np.uint8)
        widened = cv2.dilate(self.roi.view(np.uint8), square, anchor=(0, 0))
        return widened[:: self.step, :: self.step] > 0

    def roi_on(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """The cells of a coarser grid that hold any of the region of interest."""
        if self.roi is None:
            return None
        if shape not in self._coarse_rois:
            share = cv2.resize(self.roi.astype(np.float32), shape[::-1], None, 0, 0, cv2.INTER_AREA)
            self._coarse_rois[shape] = share > 0
        return self._coarse_rois[shape]

    def inspected_on(self, shape: tuple[int, ...]) -> np.ndarray:
        """`roi_on` as float32, also where there is no region of interest."""
        roi = self.fine_roi if shape == self.fine_shape else self.roi_on(shape)
        return np.ones(shape, np.float32) if roi is None else roi.astype(np.float32)

    @cached_property
    def _coarse_rois(self) -> dict[tuple[int, ...], np.ndarray]:
        return {}


def reduced_shape(
    shape: tuple[int, ...], side_px: int, most_zoom: float = 1.0, multiple: int = _SIDE_MULTIPLE
) -> tuple[int, int]:
    """About `side_px`² pixels in the proportions of `shape`, and at most `most_zoom` times it."""
    scale = min(most_zoom, side_px / math.sqrt(shape[0] * shape[1]))
    height, width = (max(round(side * scale / multiple), 2) * multiple for side in shape[:2])
    return height, width
