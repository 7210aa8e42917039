"""A crop taken apart into pose, structure and grain, so that each can change alone.

Structure is the defect: it is turned and stretched. Grain is the surface's fine texture: it is
only ever copied pixel for pixel, since any resampling would blur it away.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from .blob import find_blobs, focus, rim, surround
from .features import to_grey

_GRAIN_SIGMA_PX = 1.5
_SPAN = 2.0
"""Deviations either side of a defect's centre that its upright square covers."""
POSE_VALUES = 7


@dataclass(frozen=True, eq=False)
class Ellipse:
    """A crop's size, and the ellipse of its defect, which holds the dominant orientation."""

    size_px: np.ndarray
    """Width and height."""
    centre: np.ndarray
    """x and y as shares of the size."""
    log_axes: np.ndarray
    """(2, 2): the matrix logarithm of the ellipse. Unlike an angle, it can be averaged."""

    @classmethod
    def of(cls, weights: np.ndarray) -> "Ellipse":
        """From how much each pixel of (H, W) belongs to the defect."""
        moments = cv2.moments(weights.astype(np.float64) + 1e-9)
        spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
        values, vectors = np.linalg.eigh(spread / moments["m00"] + 0.5 * np.eye(2))
        size_px = np.array(weights.shape[::-1], float)
        centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
        return cls(size_px, centre / size_px, vectors * np.log(values) / 2 @ vectors.T)

    @classmethod
    def from_vector(cls, vector: np.ndarray) -> "Ellipse":
        log_axes = np.array([[vector[4], vector[5]], [vector[5], vector[6]]])
        return cls(np.exp(vector[:2]), vector[2:4], log_axes)

    def to_vector(self) -> np.ndarray:
        """`POSE_VALUES` numbers that can be regressed and interpolated."""
        return np.array([*np.log(self.size_px), *self.centre, *self.log_axes[np.triu_indices(2)]])

    @property
    def shape(self) -> tuple[int, int]:
        return max(1, round(self.size_px[1])), max(1, round(self.size_px[0]))

    @property
    def angle(self) -> float:
        """Of the long axis, in radians."""
        (xx, xy), (_, yy) = self.log_axes
        return math.atan2(2 * xy, xx - yy) / 2

    @property
    def log_elongation(self) -> float:
        (xx, xy), (_, yy) = self.log_axes
        return math.hypot(2 * xy, xx - yy)

    def placement(self, angle: float = 0.0) -> np.ndarray:
        """(3, 3): from the unit disc, turned by `angle`, to the ellipse in pixels."""
        values, vectors = np.linalg.eigh(self.log_axes)
        matrix = np.eye(3)
        matrix[:2, :2] = vectors * np.exp(values) @ vectors.T @ rotation(angle)
        matrix[:2, 2] = self.centre * self.shape[::-1] - 0.5
        return matrix

    def upright(self, side_px: int) -> np.ndarray:
        """(3, 3): from a square in which the defect lies along x, to this crop's pixels."""
        step = 2 * _SPAN / side_px
        start = step / 2 - _SPAN
        square = np.array([[step, 0, start], [0, step, start], [0, 0, 1]])
        return self.placement(self.angle) @ square


def rotation(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def warp(
    image: np.ndarray, to_source: np.ndarray, shape: tuple[int, int], border: int
) -> np.ndarray:
    """Resample (H, W, C) through a (3, 3) map from the result's pixels to its own."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(image, to_source[:2], shape[::-1], flags=flags, borderMode=border)
    return np.atleast_3d(moved)


@dataclass(frozen=True, eq=False)
class Layers:
    """`structure + grain` is the crop; both are float32 (H, W, channels)."""

    structure: np.ndarray
    grain: np.ndarray
    pose: Ellipse
    cover: np.ndarray
    """(H, W, 1): from 0 outside the defect's main blob to 1 inside."""
    level: np.ndarray
    """(channels,): the blob's mean difference from the surface around it."""
    isolation: float
    """1 for a lone defect on a plain surface; 0 for a texture that fills the crop."""

    @classmethod
    def of(cls, crop: np.ndarray, channels: int) -> "Layers":
        """Split a uint8 crop; a grey one is repeated over `channels`."""
        shape = (*crop.shape[:2], channels)
        levels = np.broadcast_to(np.atleast_3d(crop), shape).astype(np.float32, order="C")
        detail = levels - _blur(levels, _GRAIN_SIGMA_PX)
        # Detail far stronger than the surface's own is the defect's edge, and moves with it.
        energy = _blur(np.square(detail).mean(axis=2, keepdims=True), _GRAIN_SIGMA_PX)
        usual = np.quantile(energy, 0.3) + 1e-3
        grain = detail * np.minimum(1, 3 * usual / (energy + 1e-6), dtype=np.float32)
        structure = levels - grain
        grey = to_grey(structure) if channels == 3 else structure[..., 0]
        difference, weights = grey - surround(grey), focus(grey.shape)
        strength = math.copysign(1, np.vdot(difference, weights**2)) * difference
        blob = find_blobs(strength, weights)[1]
        depth = max(float(strength[blob].mean()), 1e-3)
        beside = ~cv2.dilate(blob.astype(np.uint8), np.ones((5, 5))).astype(bool)
        cover = (strength / depth).clip(0, 1) * ~beside
        clutter = float(np.abs(difference[beside]).mean()) if beside.any() else depth
        isolation = float(np.clip(2 - 5 * clutter / depth, 0, 1))
        # The main blob of a texture is an accident, and would stretch it for no reason.
        spread = np.abs(difference)
        poses = Ellipse.of(blob).to_vector(), Ellipse.of(spread).to_vector()
        pose = Ellipse.from_vector(isolation * poses[0] + (1 - isolation) * poses[1])
        level = structure[blob].mean(axis=0) - surround(structure)
        return cls(structure, grain, pose, cover[..., None], level, isolation)

    def structure_at(self, to_source: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """The structure through a map as for `warp`, with more surface beyond the crop's edge."""
        source = self.structure
        mirrored = warp(source, to_source, shape, cv2.BORDER_REFLECT)
        inside = warp(np.ones(source.shape[:2], np.float32), to_source, shape, cv2.BORDER_CONSTANT)
        if inside.min() > 0.99:
            return mirrored
        # The mirror image would repeat the defect, so it is held to the levels of the rim.
        ranked = rim(source)
        cut = int(len(ranked) * (0.1 + 0.2 * self.isolation))
        surface = mirrored.clip(ranked[cut], ranked[-1 - cut])
        kept = np.minimum(2 * _blur(inside, _GRAIN_SIGMA_PX), 1)
        return surface + kept * (mirrored - surface)

    def grain_at(self, shape: tuple[int, int]) -> np.ndarray:
        """The grain cut or mirrored to `shape`, at its own scale."""
        height, width = self.grain.shape[:2]
        shift = np.eye(3)
        shift[:2, 2] = (width - shape[1]) // 2, (height - shape[0]) // 2
        return warp(self.grain, shift, shape, cv2.BORDER_REFLECT)


def _blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return np.atleast_3d(cv2.GaussianBlur(image, (0, 0), sigma_px))
