"""A good photo shot again, in simulation, under other light or in another pose."""

import math

import cv2
import numpy as np

from ..grids import per_channel

_MOST_NOISE = 5 / 255
"""Finer grain beyond this is the surface's, and dims with the light."""
_GOLDEN_WARP = 0.0015
"""Of the longer side."""
_GOLDEN_SHADING = 0.05
_GOLDEN_NOISE = 2 / 255


def reshot(
    pixels: np.ndarray,
    white: int,
    *,
    exposure: float = 1.0,
    motion: np.ndarray | None = None,
) -> np.ndarray:
    """`motion` is a matrix from the photo to the new one."""
    if motion is not None:
        size = pixels.shape[1::-1]
        pixels = cv2.warpAffine(
            pixels, motion[:2], size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
        )
    if exposure == 1:
        return np.minimum(pixels, white)
    shot = pixels * np.float32(exposure) + np.float32(0.5)
    if exposure < 1:  # dimming the picture dims its noise, which a real sensor would add in full
        lost = min(_noise_level(pixels), _MOST_NOISE * white) * math.sqrt(12 * (1 - exposure**2))
        shot += (np.random.default_rng(0).random(shot.shape, np.float32) - 0.5) * np.float32(lost)
    return shot.clip(0, white, out=shot).astype(pixels.dtype)


def sibling(pixels: np.ndarray, white: int, seed: int) -> np.ndarray:
    """A guess at another part like a lone golden sample: slightly bent, shaded and noisy."""
    rng, (height, width) = np.random.default_rng(seed), pixels.shape[:2]

    def field(deviation: float, cells: int) -> np.ndarray:
        coarse = rng.normal(0, deviation, (cells, cells)).astype(np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    y, x = np.indices((height, width), np.float32)
    x, y = (each + field(_GOLDEN_WARP * max(height, width), 6) for each in (x, y))
    bent = cv2.remap(pixels, x, y, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    shot = bent * per_channel(1 + field(_GOLDEN_SHADING, 16), bent)
    shot += rng.standard_normal(shot.shape, np.float32) * np.float32(_GOLDEN_NOISE * white)
    return np.rint(shot.clip(0, white)).astype(pixels.dtype)


def _noise_level(image: np.ndarray) -> float:
    """The standard deviation of white noise that would bend the rows as much as most of them do."""
    bends = np.abs(np.diff(image[:: -(-len(image) // 64)].astype(np.float32), n=2, axis=1)).ravel()
    return float(np.sort(bends)[: 9 * len(bends) // 10].mean()) / (0.657 * 6**0.5)
