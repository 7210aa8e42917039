"""A defect's true outline and size, from the residual at every pixel.

The maps that find a defect are smoothed or coarse, so they say where it is but not how large.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..records import Region
from ..scorers.pixel.bands import magnitude, smooth
from ..scorers.pixel.dictionary import Window

Residual = Callable[[Window], np.ndarray]
"""e′ in a window of the image."""

_MARGIN_PX = 14
_CLEAR = 6.0
"""In deviations of the noise. Half of such a peak still stands above nearly all of the noise."""
_LEAST_NOISE = 0.25
_LAG_PX = 4
_NOISE_SAMPLES = 1024
_GROWTHS = 4
_KEPT_WINDOWS = 16
_FRINGE = np.ones((7, 7), np.uint8)
_BROAD_PX = 9


def smoothed(residual: Residual) -> Residual:
    """The residual as this module reads it. A window within an earlier one is cut from that."""
    kept: deque[tuple[Window, np.ndarray]] = deque(maxlen=_KEPT_WINDOWS)

    def read(window: Window) -> np.ndarray:
        x, y, width, height = window
        for (left, top, across, down), values in kept:
            if left <= x <= left + across - width and top <= y <= top + down - height:
                return values[y - top : y - top + height, x - left : x - left + width].copy()
        kept.append((window, smooth(residual(window))))
        return kept[-1][1].copy()

    return read


def retraced(found: Region, residual: Residual, shape: Sequence[int], halo_px: float) -> Region:
    """The region with the outline at which the residual has half of the defect's contrast.

    It stays as it was found if the residual does not show it clearly, or shows only a part of it.

    Args:
        shape: of the image.
        halo_px: how far the maps may have smeared it.
    """
    margin_px = _MARGIN_PX
    for _ in range(_GROWTHS):
        left, top, width, height = window = around(found.box, margin_px, shape)
        seed = painted([found], window).view(np.bool_)
        if (outline := _half_contrast(residual(window), seed)) is None:
            return found
        x, y, across, down = cv2.boundingRect(outline.view(np.uint8))
        box = (left + x, top + y, across, down)
        # A faint scratch may reach the limit in one place only, and go on beyond the window.
        wider = around(box, 1, shape)
        if (
            left <= wider[0] <= left + width - wider[2]
            and top <= wider[1] <= top + height - wider[3]
        ):
            break
        margin_px *= 3
    else:
        return found
    side_px = max(found.width, found.height)
    if max(across, down) < 0.8 * side_px - 2 * halo_px - 4:
        return found
    outline = outline[y : y + down, x : x + across]
    return Region(*box, int(np.count_nonzero(outline)), found.score, outline=outline, found=found)


def measured(region: Region) -> Region:
    """With its length, the longest distance across it, and its width, the least."""
    pixels = np.ascontiguousarray(region.outline).view(np.uint8)
    lines = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.convexHull(np.concatenate(lines))
    corners = hull[:, 0, 0] + 1j * hull[:, 0, 1]
    # The corners are the centres of pixels, which reach half a pixel further at either end.
    length_px = float(np.abs(corners[:, None] - corners).max()) + 1
    width_px = min(cv2.minAreaRect(hull)[1]) + 1
    return replace(region, length_px=round(length_px, 2), width_px=round(width_px, 2))


def has_more(window: Window, regions: Sequence[Region], residual: Residual) -> bool:
    """Whether the window's residual shows anything but noise beside the regions."""
    values = residual(window)
    noise = _noise(values)
    values[cv2.dilate(painted(regions, window), _FRINGE) > 0] = 0
    broad = magnitude(cv2.blur(values, (_BROAD_PX, _BROAD_PX)))
    return bool(broad.max() > _CLEAR / 2 * noise or magnitude(values).max() > _CLEAR * noise)


def around(box: Window, margin_px: float, shape: Sequence[int]) -> Window:
    """The box with a margin, as far as an image of `shape` goes."""
    (x, y, width, height), margin = box, math.ceil(margin_px)
    left, top = max(x - margin, 0), max(y - margin, 0)
    right, bottom = min(x + width + margin, shape[1]), min(y + height + margin, shape[0])
    return left, top, right - left, bottom - top


def painted(regions: Sequence[Region], window: Window) -> np.ndarray:
    """uint8: 1 where the window has one of the regions' outlines."""
    left, top, width, height = window
    canvas = np.zeros((height, width), np.uint8)
    for region in regions:
        x, y = region.x - left, region.y - top
        if -region.width < x < width and -region.height < y < height:
            seen = np.asarray(region.outline)[max(-y, 0) : height - y, max(-x, 0) : width - x]
            canvas[max(y, 0) : y + region.height, max(x, 0) : x + region.width] |= seen
    return canvas


def _half_contrast(values: np.ndarray, seed: np.ndarray) -> np.ndarray | None:
    noise = _noise(values)
    strength = magnitude(values)
    within = strength[seed]
    if (peak := within.max()) < _CLEAR * noise:
        return None
    # The peak has the noise on top of it, and the median has the blurred rim below it.
    core = within[within >= peak / 2]
    level = (np.partition(core, core.size // 2)[core.size // 2] + peak) / 4
    count, labels = cv2.connectedComponents((strength >= level).view(np.uint8))
    own = np.zeros(count, np.bool_)
    own[labels[seed & (strength >= max(1.4 * level, _CLEAR * noise))]] = True
    own[0] = False
    return own[labels] if own.any() else None


def _noise(values: np.ndarray) -> float:
    """The deviation, from the differences of near pixels, which a wide defect does not raise."""
    flat = values.reshape(-1)
    lag = _LAG_PX * (values.size // (values.shape[0] * values.shape[1]))
    step = max(flat.size // _NOISE_SAMPLES, 1) | 1
    steps = np.abs(flat[lag::step] - flat[:-lag:step])
    if not (steps := steps[steps > 0]).size:  # it is zero wherever nothing is inspected
        return _LEAST_NOISE
    return max(1.05 * float(np.partition(steps, steps.size // 2)[steps.size // 2]), _LEAST_NOISE)
