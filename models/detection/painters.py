"""Simulated defects for planting. Each painter changes a square window of an image in place."""

from collections.abc import Callable

import cv2
import numpy as np

Painter = Callable[[np.ndarray, int, np.random.Generator], None]
"""Takes the window, the image's white level and a source of chance."""


def spot(contrast: float) -> Painter:
    """A sharp disc, `contrast` grey levels out of 255 from what lies under it."""

    def paint(window: np.ndarray, white: int, rng: np.random.Generator) -> None:
        _shade(window, (_radii(len(window)) <= 1).astype(np.float32), contrast, white, rng)

    return paint


def stain(window: np.ndarray, white: int, rng: np.random.Generator) -> None:
    cover = np.clip(3 * (1 - _radii(len(window))), 0, 1)
    _shade(window, cover, rng.uniform(15, 70), white, rng)


def scratch(window: np.ndarray, white: int, rng: np.random.Generator) -> None:
    size, turn = len(window), rng.uniform(0, np.pi)
    ends = size / 2 + np.outer((-0.45, 0.45), (np.cos(turn), np.sin(turn))) * size
    cover = np.zeros((size, size), np.uint8)
    start, end = ends.astype(int).tolist()
    cv2.line(cover, start, end, 255, max(size // 16, 1), cv2.LINE_AA)
    _shade(window, cover / np.float32(255), rng.uniform(25, 100), white, rng)


def _shade(
    window: np.ndarray, cover: np.ndarray, contrast: float, white: int, rng: np.random.Generator
) -> None:
    """Darker or brighter, whichever the surface has room for."""
    step, level = contrast * white / 255, window.mean()
    darker = level + step > white or (level > step and rng.random() < 0.5)
    change = cover * (-step if darker else step)
    window[:] = np.rint(window + (change if window.ndim == 2 else change[..., None])).clip(0, white)


def _radii(size: int) -> np.ndarray:
    """Each pixel's distance from the middle of a square, with 1 at the middle of its sides."""
    offsets = (np.arange(size) - (size - 1) / 2) / (size / 2)
    return np.hypot(*np.meshgrid(offsets, offsets))
