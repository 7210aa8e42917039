"""An image as the recipe sees it: in its place and light, and at the sizes that later stages use.

The *canvas* is the recipe's own pixel grid. The *fine* grid is the canvas, or for large images the
canvas smoothed by σ = 1 pixel and kept at every second pixel. The *small* image has about 256²
pixels in the canvas's proportions.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from .alignment import Aligner
from .grids import (
    covered_spans,
    enlargement,
    inverse,
    placement,
    pyramid,
    resample,
    shrink,
    span_mask,
    to_grey,
)
from .intake import Format
from .lighting import UNIT_GAIN, cell_means, fit_gain, gain_surface
from .records import Pose

_SMALL_MULTIPLE = 16
_CLIPPED = 0.97
_APART_FROM_BACKDROP = 0.15
_LEAST_PART = 0.05


@dataclass(frozen=True)
class Small:
    image: np.ndarray
    """float32 from 0 to 1, lit like the reference, which also fills what is not to be seen."""
    trust: np.ndarray | None = None
    """For each cell of 8×8 pixels, from 1 down to 0 where it is out of frame or overexposed."""

    def trusted(self, values: np.ndarray) -> np.ndarray:
        """A map over the image, faded where the image says nothing."""
        return values if self.trust is None else values * shrink(self.trust, values.shape)


@dataclass(frozen=True)
class View:
    fine: np.ndarray
    """On the fine grid, in the camera's own levels."""
    spans: np.ndarray
    """For each row of `fine`, the columns that the image covers."""
    gain: np.ndarray
    small: Small
    raw: np.ndarray
    """`small` in grey, before the light is evened and anything is filled."""
    pose: Pose
    match: float
    """How well the aligned image's outline agrees with the reference's, up to 1."""
    matrix: np.ndarray
    """From the canvas to `levels[0]`."""
    to_image: np.ndarray
    """From `levels[0]` to the image as it was given."""
    image_shape: tuple[int, int]
    levels: tuple[np.ndarray, ...]
    """The image before alignment, from the canvas's scale down to the fine grid's."""
    unscaled: np.ndarray
    """The last of `levels`, unless the canvas has another resolution than the camera."""


@dataclass(frozen=True)
class Viewer:
    format: Format
    canvas: tuple[int, int]
    fine_level: int
    small_shape: tuple[int, int]
    reference: np.ndarray | None = None
    """The mean small image. Without it an image is taken as it comes, as in the paper."""
    aligner: Aligner | None = None
    good_match: float = 1.0
    roi: np.ndarray | None = None
    """Booleans on the canvas."""

    @property
    def step(self) -> int:
        """Canvas pixels between two pixels of the fine grid."""
        return 1 << self.fine_level

    @property
    def fine_shape(self) -> tuple[int, int]:
        return (-(-self.canvas[0] // self.step), -(-self.canvas[1] // self.step))

    @property
    def from_fine(self) -> np.ndarray:
        return np.diag([self.step, self.step, 1.0])

    def from_grid(self, shape: tuple[int, ...]) -> np.ndarray:
        """The matrix from a grid of `shape` laid over the canvas, to the canvas."""
        if shape[:2] == self.fine_shape:
            return self.from_fine
        return enlargement(self.canvas[1] / shape[1], self.canvas[0] / shape[0])

    @cached_property
    def fine_roi(self) -> np.ndarray | None:
        if self.roi is None:
            return None
        # Taking every second pixel alone would lose a line that is one pixel wide.
        square = np.ones((self.step, self.step), np.uint8)
        return (
            cv2.dilate(self.roi.view(np.uint8), square, anchor=(0, 0))[:: self.step, :: self.step]
            > 0
        )

    def roi_on(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """The cells of a coarser grid that hold any of the region of interest."""
        if self.roi is None:
            return None
        if shape not in self._coarse_rois:
            share = cv2.resize(self.roi.astype(np.float32), shape[::-1], None, 0, 0, cv2.INTER_AREA)
            self._coarse_rois[shape] = share > 0
        return self._coarse_rois[shape]

    @cached_property
    def subject(self) -> np.ndarray | None:
        """On the small image: the region of interest, or else what stands out from the border."""
        if self.reference is None:
            return None
        if self.roi is not None:
            return self.roi_on(self.small_shape)
        grey = self.typical
        border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
        low, high = np.quantile(border, (0.01, 0.99))
        part = (grey < low - _APART_FROM_BACKDROP) | (grey > high + _APART_FROM_BACKDROP)
        return part if part.mean() >= _LEAST_PART else None

    @cached_property
    def typical(self) -> np.ndarray:
        """The reference in grey."""
        assert self.reference is not None
        return to_grey(self.reference)

    @cached_property
    def _typical_cells(self) -> np.ndarray:
        return cell_means(self.typical)

    @cached_property
    def _coarse_rois(self) -> dict[tuple[int, ...], np.ndarray]:
        return {}

    def view(self, image: np.ndarray) -> View:
        image = given = self.format.conform(image)
        shape, to_image = (image.shape[0], image.shape[1]), np.eye(3)
        if self.canvas != self.format.shape:
            image = cv2.resize(image, self.canvas[::-1], interpolation=cv2.INTER_AREA)
            to_image = enlargement(shape[1] / self.canvas[1], shape[0] / self.canvas[0])
        levels = pyramid(image) if self.aligner or self.fine_level else [image]
        pose, match = self.aligner.locate(levels, self.good_match) if self.aligner else (Pose(), 1)
        matrix = placement(pose, self.canvas, image.shape)
        on_fine = inverse(self.from_fine) @ matrix @ self.from_fine
        source = levels[self.fine_level]
        still = pose == Pose() and image.shape[:2] == self.canvas
        fine = source if still else resample(source, on_fine, self.fine_shape)
        # Smoothing and interpolation both guess at what lies beyond an edge.
        rim = 0 if self.reference is None else 1
        spans = covered_spans(on_fine, self.fine_shape, source.shape, inset_px=rim)
        if rim:
            spans = spans.clip(rim, self.fine_shape[1] - rim)
            spans[:rim] = spans[-rim:] = 0
        small = Small(shrink(fine, self.small_shape) / np.float32(self.format.white))
        raw, gain = to_grey(small.image), UNIT_GAIN
        if self.reference is not None:
            small, gain = self._relight(small.image, raw, matrix, image.shape, self.reference)
        unscaled = source if image is given else given
        kept = tuple(levels[: self.fine_level + 1])
        return View(
            fine, spans, gain, small, raw, pose, match, matrix, to_image, shape, kept, unscaled
        )

    def small_cover(self, matrix: np.ndarray, image: tuple[int, ...]) -> np.ndarray:
        """The pixels of the small image that lie wholly within the image."""
        cell_px = self.canvas[1] / self.small_shape[1]
        to_source = matrix @ enlargement(cell_px, self.canvas[0] / self.small_shape[0])
        spans = covered_spans(to_source, self.small_shape, image, inset_px=0.45 * cell_px)
        return span_mask(spans, self.small_shape[1])

    def _relight(
        self,
        small: np.ndarray,
        grey: np.ndarray,
        matrix: np.ndarray,
        image: tuple[int, ...],
        reference: np.ndarray,
    ) -> tuple[Small, np.ndarray]:
        covered, roi = self.small_cover(matrix, image), self.roi_on(self.small_shape)
        usable = covered if roi is None else covered & roi
        gain = fit_gain(grey, self._typical_cells, usable)
        surface = gain_surface(gain, self.small_shape)
        lit = cv2.multiply(small, surface if small.ndim == 2 else cv2.merge([surface] * 3))
        # A clipped pixel says only that the part is at least this bright.
        clipped = small > _CLIPPED
        if clipped.any():
            np.maximum(lit, reference, out=lit, where=clipped)
            covered = covered & ~(
                (grey > _CLIPPED) & (surface < np.minimum(self.typical / 0.8, 0.95))
            )
        cv2.copyTo(reference, (~usable).view(np.uint8), lit)
        cells = (self.small_shape[0] // 8, self.small_shape[1] // 8)
        share = shrink(covered.view(np.uint8) * np.uint8(255), cells) / np.float32(255)
        # The seam of a filled area reaches into the features of the cells beside it.
        trust = np.square(np.minimum(share, cv2.GaussianBlur(share, (3, 3), 0)))
        return Small(lit.clip(0, 1, out=lit), trust), gain


def small_shape(canvas: tuple[int, int], side_px: int, zoom: float) -> tuple[int, int]:
    """About `side_px`² pixels in the canvas's proportions, at most its own, times `zoom`."""
    scale = zoom * min(1.0, side_px / math.sqrt(canvas[0] * canvas[1]))
    height, width = (
        max(round(side * scale / _SMALL_MULTIPLE), 2) * _SMALL_MULTIPLE for side in canvas
    )
    return height, width
