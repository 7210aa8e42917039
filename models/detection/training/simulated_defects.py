"""Simulated defects, painted on pictures of good parts: float32 from 0 to 1, grey or RGB.

One family teaches a recipe and another tests it, so that the test is not of what was taught.
"""

import math
from collections.abc import Callable, Mapping

import cv2
import numpy as np

from ..grids import per_channel, resample, translation

Painter = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
"""From a square window, one from elsewhere on a good part, and chance, to the changed window."""

_TEACHING_DEFECTS = 4
_TEACHING_SIZES = (0.025, 0.15)
"""Of the picture's side."""
_LEAST_CHANGE = 10 / 255
"""A defect that changes the picture less than this is none."""


def paint(
    picture: np.ndarray,
    donor: np.ndarray,
    places: np.ndarray,
    painter: Painter,
    size_px: int,
    rng: np.random.Generator,
    *,
    however_faint: bool = False,
) -> np.ndarray:
    """Paint one defect into `picture`, and return the mask of what it changed.

    Args:
        donor: another good picture, of the same shape.
        places: (n, 2), the rows and columns on the part.
    """
    size_px = min(size_px, *picture.shape[:2])
    middle = rng.choice(places)
    top, left = np.clip(middle - size_px // 2, 0, np.array(picture.shape[:2]) - size_px)
    box = np.s_[top : top + size_px, left : left + size_px]
    turn = cv2.getRotationMatrix2D((size_px / 2,) * 2, rng.uniform(0, 360), rng.uniform(0.8, 1.25))
    source = translation(*(rng.choice(places)[::-1] - size_px / 2)) @ np.vstack([turn, (0, 0, 1)])
    painted = painter(picture[box], resample(donor, source, (size_px, size_px)), rng).clip(0, 1)
    change = np.abs(painted - picture[box]).reshape(size_px, size_px, -1).max(axis=2)
    mask = np.zeros(picture.shape[:2], np.bool_)
    if however_faint or np.count_nonzero(change > 2 * _LEAST_CHANGE) >= min(size_px, 6):
        picture[box], mask[box] = painted, change > _LEAST_CHANGE
    return mask


def paint_teaching_defects(
    picture: np.ndarray, donor: np.ndarray, places: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`paint` a few of any kind and size."""
    mask = np.zeros(picture.shape[:2], np.bool_)
    for painter in rng.choice(np.array([_blob, _line, _graft]), _TEACHING_DEFECTS):
        share = math.exp(rng.uniform(*np.log(_TEACHING_SIZES))) * (2 if painter is _line else 1)
        size_px = max(round(share * math.sqrt(mask.size)), 4)
        mask |= paint(picture, donor, places, painter, size_px, rng)
    return mask


def _blob(window: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _shaded(window, _blob_shape(len(window), rng), rng.uniform(25, 80), rng)


def _line(window: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    headings = rng.uniform(0, 2 * math.pi) + np.cumsum(rng.normal(0, 0.35, 10))
    cover = _stroke(len(window), headings, int(rng.integers(1, 4)))
    return _shaded(window, cover, rng.uniform(25, 100), rng)


def _graft(window: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _blended(window, donor, _blob_shape(len(window), rng) * rng.uniform(0.6, 1))


def _stain(window: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Darker and tinted, with a soft rim and the surface still showing through."""
    cover = np.clip(2.5 * (1 - _radii(len(window), rng.uniform(1, 1.6), rng)), 0, 1)
    tint = rng.uniform(0.35, 0.65) * rng.uniform(0.85, 1.15, window.shape[2:])
    # On a dark surface, residue shows as a pale film.
    return _blended(window, window * tint if window.mean() > 0.25 else window + 0.5 * tint, cover)


def _scratch(window: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A straight groove, with one side lit and the other in shade."""
    turn, width_px = rng.uniform(0, math.pi), 1 + len(window) // 30
    groove = _stroke(len(window), np.full(10, turn), width_px)
    across = translation(-width_px * math.sin(turn), width_px * math.cos(turn))
    relief = groove - resample(groove, across, groove.shape, beyond=0)
    return window + per_channel(relief, window) * rng.uniform(50, 100) / 255


def _dent(window: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The surface pushed aside, and sloping towards the light and away from it."""
    size, turn = len(window), rng.uniform(0, 2 * math.pi)
    depth = np.square(np.clip(1 - _radii(size, 1.0, rng) ** 2, 0, 1))
    y, x = np.mgrid[:size, :size].astype(np.float32)
    dx, dy = math.cos(turn) * size / 4, math.sin(turn) * size / 4
    pushed = cv2.remap(window, x + dx * depth, y + dy * depth, cv2.INTER_LINEAR, None, 1)
    slope = np.gradient(depth, axis=1) * dx + np.gradient(depth, axis=0) * dy
    return pushed + per_channel(slope, window) * rng.uniform(50, 100) / 255


def _chip(window: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A piece with straight sides broken out, and a rough face left behind."""
    size = len(window)
    turns = 2 * math.pi * (np.arange(5) + rng.random(5)) / 5
    corners = size / 2 + np.stack([np.cos(turns), np.sin(turns)], 1) * 0.45 * size
    cover = cv2.fillPoly(np.zeros((size, size), np.uint8), [corners.astype(np.int32)], (255,))
    grain = cv2.GaussianBlur(rng.normal(0, 0.2, (size, size)).astype(np.float32), (0, 0), 0.8)
    face = _shaded(cv2.blur(window, (5, 5)), np.ones_like(grain), rng.uniform(40, 90), rng)
    return _blended(window, face + per_channel(grain, window), cover / np.float32(255))


TESTING: Mapping[str, Painter] = {
    "stain": _stain,
    "scratch": _scratch,
    "dent": _dent,
    "chip": _chip,
}


def spot(contrast: float) -> Painter:
    """A sharp disc, `contrast` grey levels out of 255 from what lies under it."""

    def painter(window: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _shaded(window, _radii(len(window), 1.0, rng) <= 1, contrast, rng, tinted=False)

    return painter


def _shaded(
    window: np.ndarray,
    cover: np.ndarray,
    contrast: float,
    rng: np.random.Generator,
    *,
    tinted: bool = True,
) -> np.ndarray:
    """Darker or brighter, whichever the surface has room for."""
    step, level = contrast / 255, window.mean()
    darker = level + step > 1 or (level > step and rng.random() < 0.5)
    tint = rng.uniform(0.2, 1.3, window.shape[2:]) if tinted and rng.random() < 0.4 else 1
    return window + per_channel(cover, window) * tint * (-step if darker else step)


def _blended(window: np.ndarray, other: np.ndarray, cover: np.ndarray) -> np.ndarray:
    return window + per_channel(cover, window) * (other - window)


def _blob_shape(size: int, rng: np.random.Generator) -> np.ndarray:
    lumps = rng.normal(0, 0.25, (5, 5)).astype(np.float32)
    rim = _radii(size, rng.uniform(1, 3), rng) + cv2.resize(lumps, (size, size), None, 0, 0, 2)
    inside = (rim < 0.8) & (_radii(size, 1.0, rng) < 0.95)
    return cv2.GaussianBlur(inside.astype(np.float32), (0, 0), rng.uniform(0.5, 0.5 + size / 20))


def _stroke(size: int, headings: np.ndarray, width_px: int) -> np.ndarray:
    points = np.cumsum(np.stack([np.cos(headings), np.sin(headings)], 1), axis=0) * size / 10
    points += (size - points.min(axis=0) - points.max(axis=0)) / 2
    cover = np.zeros((size, size), np.uint8)
    cv2.polylines(cover, [points.astype(np.int32)], False, (255,), width_px, cv2.LINE_AA)
    return cover / np.float32(255)


def _radii(size: int, elongation: float, rng: np.random.Generator) -> np.ndarray:
    """1 on an ellipse, at any angle, that is as long as the square is wide."""
    offsets = (np.arange(size, dtype=np.float32) - (size - 1) / 2) / np.float32(size / 2)
    (x, y), turn = np.meshgrid(offsets, offsets), rng.uniform(0, math.pi)
    cos, sin = math.cos(turn), math.sin(turn)
    return np.hypot(cos * x + sin * y, elongation * (cos * y - sin * x))
