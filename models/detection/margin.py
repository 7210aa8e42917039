"""Spots in the strip of an image that the recipe never saw, because the part has moved.

Nothing can be reconstructed there. But a spot that is brighter or darker than a whole ring around
it stands out with no reference, while edges and lines, which cross the ring, do not.
"""

import cv2
import numpy as np
from numba import njit

from .grids import covered_spans, inverse, to_grey
from .view import View, Viewer

_LEAST_CONTRAST = 10.0
"""Grey levels out of 255. The limit is never lower."""
_RADII = (4, 11)
_MOST_CUT = 0.02
_BORDER_SHARE = 0.05
_ZONES = 8


def margin_spots(viewer: Viewer, view: View, limits: np.ndarray) -> np.ndarray | None:
    """Each spot's contrast over its zone's limit, on the unaligned image at the fine scale."""
    image = view.levels[-1]
    to_canvas = inverse(view.matrix @ viewer.from_fine) @ viewer.from_fine
    known = covered_spans(to_canvas, image.shape, viewer.fine_shape, inset_px=1)
    spots, contrasts = _spots(viewer, image, known)
    if not len(contrasts):
        return None
    shares = np.zeros(image.shape[:2], np.float32)
    shares[spots] = contrasts / limits[_zones(spots, image.shape)]
    return shares


def border_contrasts(viewer: Viewer, view: View) -> np.ndarray:
    """The strongest spot in each zone of a good image's border."""
    height, width = viewer.fine_shape
    rim = max(round(_BORDER_SHARE * min(height, width)), 2)
    known = np.zeros((height, 2), np.int64)
    known[rim:-rim] = (rim, width - rim)
    spots, contrasts = _spots(viewer, view.fine, known)
    strongest = np.zeros((_ZONES, _ZONES), np.float32)
    np.maximum.at(strongest, _zones(spots, view.fine.shape), contrasts)
    return strongest


def zone_limits(contrasts: np.ndarray) -> np.ndarray:
    """From many images' `border_contrasts`: where a border has spots, so may what lies beyond."""
    usual = np.quantile(contrasts, 0.9, axis=0).astype(np.float32)
    return np.maximum(2.5 * cv2.dilate(usual, np.ones((3, 3), np.uint8)), _LEAST_CONTRAST)


def _zones(spots: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    return spots[0] * _ZONES // shape[0], spots[1] * _ZONES // shape[1]


def _spots(
    viewer: Viewer, image: np.ndarray, known: np.ndarray
) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """The rows and columns of the spots outside the `known` spans, and their contrasts."""
    levels = viewer.format.white / 255
    grey = np.require(to_grey(image), requirements=("C", "W"))
    found, contrasts = _ring_contrast(grey, known, 0.6 * _LEAST_CONTRAST * levels)
    return np.unravel_index(found, grey.shape), contrasts / levels


@njit(nogil=True, cache=True)
def _ring_contrast(
    grey: np.ndarray, known: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray]:
    height, width = grey.shape
    found, contrasts = [np.int64(0) for _ in range(0)], [np.float32(0) for _ in range(0)]
    # A ring that the frame cuts may hold the tip of something beyond it, unless it is small.
    longest_cut = max(_RADII[0], _MOST_CUT * max(height, width))
    for y in range(height):
        for start, stop in ((0, known[y, 0]), (known[y, 1], np.int64(width))):
            for x in range(start, min(stop, width)):
                centre, strongest = float(grey[y, x]), 0.0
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
                        elif radius > longest_cut:
                            above = below = 0.0
                            break
                    strongest = max(strongest, above, below)
                if strongest >= least:
                    contrasts.append(np.float32(strongest))
                    found.append(y * width + x)
    return np.array(found), np.array(contrasts)
