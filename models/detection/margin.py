"""Spots in the strip of an image that the recipe never saw, because the part has moved.

Nothing can be reconstructed there. But a spot that is brighter or darker than a whole ring around
it stands out with no reference, while edges and lines, which cross the ring, do not.
"""

import numpy as np
from numba import njit

from .alignment import covered_spans, to_grey
from .view import View, Viewer

LEAST_CONTRAST = 10.0
"""Grey levels out of 255. The limit is never lower."""

_RADII = (4, 11)
_CALIBRATED_SHARE = 0.05


def margin_spots(viewer: Viewer, view: View) -> np.ndarray | None:
    """Each spot's contrast, on the unaligned image at the fine scale; None if there is none."""
    to_canvas = np.linalg.inv(viewer.from_fine) @ np.linalg.inv(view.matrix) @ viewer.from_fine
    shape = view.levels[-1].shape
    known = covered_spans(to_canvas, shape, viewer.fine_shape, inset_px=1)
    return _spots(viewer, view.levels[-1], known)


def border_contrast(viewer: Viewer, view: View) -> float:
    """The strongest spot along a good image's border: what a margin may hold when all is well."""
    height, width = viewer.fine_shape
    rim = max(round(_CALIBRATED_SHARE * max(height, width)), 2)
    known = np.zeros((height, 2), np.int64)
    known[rim:-rim] = (min(rim, width // 2), max(width - rim, width // 2))
    spots = _spots(viewer, view.fine, known)
    return 0.0 if spots is None else float(spots.max())


def _spots(viewer: Viewer, image: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    levels = viewer.format.white / 255
    contrast = np.zeros(image.shape[:2], np.float32)
    least = 0.5 * LEAST_CONTRAST * levels
    found = _ring_contrast(np.require(to_grey(image), requirements="CW"), known, least, contrast)
    return np.divide(contrast, levels, out=contrast) if found else None


@njit(nogil=True, cache=True)
def _ring_contrast(grey: np.ndarray, known: np.ndarray, least: float, out: np.ndarray) -> bool:
    height, width = grey.shape
    found = False
    for y in range(height):
        for start, stop in ((0, known[y, 0]), (known[y, 1], np.int64(width))):
            for x in range(start, min(stop, width)):
                centre = float(grey[y, x])
                for radius in _RADII:
                    above = below = 1e9
                    for k in range(8 * radius):
                        # Sides alternate, so that plain ground is dismissed in a few steps.
                        side, along = k & 3, (k >> 2) - radius
                        dx, dy = (along, -radius) if side & 1 else (radius, along)
                        i, j = (y - dy, x - dx) if side & 2 else (y + dy, x + dx)
                        if 0 <= i < height and 0 <= j < width:
                            step = centre - float(grey[i, j])
                            above, below = min(above, step), min(below, -step)
                            if max(above, below) < least:
                                break
                    if max(above, below) >= least:
                        out[y, x] = max(out[y, x], above, below)
                        found = True
    return found
