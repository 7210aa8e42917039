"""The mean good image, and what brings a new image onto it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..grids import (
    covered_spans,
    per_channel,
    resample,
    shrink,
    span_mask,
)
from ..records import Pose
from ..stored import stored
from .alignment import Aligner, Fix
from .canvas import SMALL_SIDE_PX, reduced_shape
from .image_format import ImageFormat
from .part_finder import PartFinder

MATCH_SLACK = 0.15
"""How far below the usual match a good one may lie."""

_THUMBNAIL = (32, 32)


@stored("reference", "image aligner good_match far_match finder usual silhouette inspects_part")
@dataclass(frozen=True)
class Reference:
    image: np.ndarray
    """The mean small image."""
    aligner: Aligner | None = None
    """None for a texture."""
    good_match: float = 1.0
    far_match: float = 0.0
    finder: PartFinder | None = None
    """None where the part fills the frame, and never turns far."""
    usual: Pose = field(default_factory=Pose)
    """Of the canvas in the frame."""
    silhouette: np.ndarray | None = None
    """Booleans on the small image: the part that `finder` looks for."""
    inspects_part: bool = False
    """Whether the region of interest is that part and its surroundings, not one that was given."""

    def locate(self, levels: list[np.ndarray]) -> tuple[Fix, float]:
        """Where the canvas lies in a `pyramid`, and the area of the objects there, in parts."""
        if self.aligner is None:
            return Fix(), 1
        if self.finder is None:
            return self.aligner.locate(levels, self.good_match, self.far_match), 1
        turn = math.radians(self.usual.turn_deg)
        return self.finder.locate(levels, self.aligner, self.good_match, turn)

    def pose_of(self, fix: Fix) -> Pose:
        turn_deg = math.remainder(math.degrees(fix.turn) - self.usual.turn_deg, 360)
        return Pose(fix.x - self.usual.shift_x_px, fix.y - self.usual.shift_y_px, turn_deg)


def mean_image(
    images: Sequence[np.ndarray], matrices: Sequence[np.ndarray | None], shape: tuple[int, int]
) -> np.ndarray:
    """Of the images that have a matrix from the canvas, each at the median brightness."""
    total, weight, levels = np.float32(0), np.zeros(shape, np.float32), []
    for image, matrix in zip(images, matrices, strict=True):
        if matrix is not None:
            covered = span_mask(covered_spans(matrix, shape, image.shape), shape[1])
            # Where no image reaches, their stretched edges are the best guess.
            share = np.where(covered, np.float32(1), np.float32(1e-4))
            seen = resample(image, matrix, shape)
            levels.append(max(float(np.mean(seen[::8, ::8])), 1.0))
            total = total + seen * per_channel(share / np.float32(levels[-1]), seen)
            weight += share
    return total * per_channel(np.float32(np.median(levels)) / weight, np.asarray(total))


def small_image(mean: np.ndarray, form: ImageFormat) -> np.ndarray:
    return (shrink(mean, reduced_shape(mean.shape, SMALL_SIDE_PX)) / form.white).clip(0, 1)


def most_typical(greys: Iterable[np.ndarray]) -> int:
    rows = np.array([shrink(grey, _THUMBNAIL).ravel() for grey in greys])
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
    return int(np.argmax(np.median(rows @ rows.T, axis=1)))


def median_fix(fixes: Sequence[Fix]) -> Fix:
    turns = np.unwrap([fix.turn for fix in fixes])
    x, y = np.median([(fix.x, fix.y) for fix in fixes], axis=0).tolist()
    return Fix(x, y, float(np.median(turns)))
