"""The three kinds of simulated defect, each as a small stamp to lay over the metal."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class DefectStamp:
    """Square float arrays of one shape, with the defect at the centre."""

    cover: np.ndarray
    """From 0 to 1; the defect's mask is where this exceeds a half."""
    shading: np.ndarray
    """Change of brightness under the cover, about 1 at its strongest."""
    smoothing: float
    """The share of the tool marks that the defect wipes out at full strength."""


def smooth_noise(shape: tuple[int, ...], cells: int, rng: np.random.Generator) -> np.ndarray:
    """A float32 field of about unit spread that varies `cells` times along each side."""
    coarse = rng.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _blob_depth(radius_px: float, roughness: float, rng: np.random.Generator) -> np.ndarray:
    """An irregular spot: 1 at its centre, 0 on its edge and negative outside."""
    reach = int(2 * radius_px) + 2
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    angle = np.arctan2(y, x)
    edge = np.ones(angle.shape)
    for lobes in range(2, 8):
        edge += roughness / lobes * rng.uniform(0.3, 1) * np.cos(lobes * angle + rng.uniform(0, 7))
    return 1 - np.hypot(x, y) / (radius_px * edge)


def _melt(side_px: int, rng: np.random.Generator) -> DefectStamp:
    """A dark, rippled pool with a pale rim, where the surface has run."""
    radius_px = max(3.5, side_px * rng.uniform(0.009, 0.026))
    depth = _blob_depth(radius_px, 0.4, rng)
    ripples = np.cos(16 * depth + 1.5 * smooth_noise(depth.shape, 8, rng))
    rim = np.exp(-(((depth - 0.06) / 0.07) ** 2)) * min(1, radius_px / 12)
    shading = -0.8 + 0.1 * ripples + 0.14 * smooth_noise(depth.shape, 14, rng) + 1.1 * rim
    return DefectStamp(np.clip(0.5 + depth * radius_px / 2, 0, 1), shading, smoothing=1.0)


def _plus_metal(side_px: int, rng: np.random.Generator) -> DefectStamp:
    """A bright bead of extra metal, lit from the top left and shaded on the far side."""
    radius_px = max(2.5, side_px * rng.uniform(0.004, 0.013))
    depth = _blob_depth(radius_px, 0.3, rng)
    height = np.sqrt(np.clip(1 - (1 - depth) ** 2, 0, 1))
    height *= radius_px * (1 + 0.06 * smooth_noise(depth.shape, 12, rng))
    slope_y, slope_x = np.gradient(height)
    shading = np.clip(0.65 + 0.8 * (0.6 * slope_x + 0.8 * slope_y), -1.1, 1.1)
    return DefectStamp(np.clip(0.5 + depth * radius_px, 0, 1), shading, smoothing=1.0)


def _scuff(side_px: int, rng: np.random.Generator) -> DefectStamp:
    """A slightly curved bundle of fine scratches."""
    half_length_px = max(7.0, side_px * rng.uniform(0.025, 0.065))
    half_width_px = max(1.6, half_length_px * rng.uniform(0.06, 0.16))
    reach = int(1.15 * half_length_px) + 2
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    angle = rng.uniform(0, np.pi)
    along = (x * np.cos(angle) + y * np.sin(angle)) / half_length_px
    across = y * np.cos(angle) - x * np.sin(angle)
    across = across + rng.uniform(-0.15, 0.15) * half_length_px * along**2
    # Every scratch of the bundle has its own brightness and its own length.
    places = np.linspace(-half_width_px, half_width_px, int(min(half_width_px, 14)) + 2)
    streaks = np.interp(across, places, rng.uniform(0.25, 1.15, len(places)))
    ends = np.interp(across, places, rng.uniform(0.65, 1, len(places)))
    inside_px = half_width_px * (1 - (along / ends) ** 4) - np.abs(across)
    shading = streaks * (0.9 + 0.14 * smooth_noise(across.shape, 20, rng))
    return DefectStamp(np.clip(0.5 + inside_px / 1.5, 0, 1), shading, smoothing=0.5)


STAMPS: dict[str, Callable[[int, np.random.Generator], DefectStamp]] = {
    "melt": _melt,
    "plus_metal": _plus_metal,
    "scuff": _scuff,
}
"""For each type, a function of the frame's shorter side in pixels."""
