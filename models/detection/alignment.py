"""Finding a part's shift and turn, to a fraction of a pixel, whatever the light.

Small patches of the reference are matched coarse to fine by Gauss-Newton steps. Each patch is
normalised by itself, so uneven light does not matter, and weighted by how well it matches, so a
defect or a loose piece does not drag the rest along. The cost barely depends on image size.
"""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from .grids import pyramid, to_grey
from .records import Pose

MAX_SHIFT = 0.15
"""Of the longer side. A part further off than this, or turned more, is not followed."""
MAX_TURN_DEG = 15.0

_PATCH = 10
_PATCHES_PER_LEVEL = 96


@dataclass(frozen=True)
class Aligner:
    """The reference's most telling patches at each level of its pyramid."""

    shape: tuple[int, int]
    places: np.ndarray
    """(patches, 4) float32: level, left, top and weight."""
    patches: np.ndarray
    """(patches, 3, pixels) float32: each patch at unit length, and its x and y derivatives."""

    @classmethod
    def fit(cls, reference: np.ndarray, roi: np.ndarray | None = None) -> "Aligner":
        """Choose patches from `reference`, preferring those in the boolean mask `roi`."""
        places, patches = [], []
        focus = np.ones(reference.shape[:2], np.float32) if roi is None else roi.astype(np.float32)
        levels = zip(pyramid(to_grey(reference).astype(np.float32)), pyramid(focus), strict=True)
        for level, (grey, inside) in enumerate(levels):
            slope_x = cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
            slope_y = cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)
            energy = (slope_x**2 + slope_y**2) * (inside + 1e-3)
            for left, top, weight in _strongest_patches(energy):
                window = np.s_[top : top + _PATCH, left : left + _PATCH]
                rows = np.stack([part[window].ravel() for part in (grey, slope_x, slope_y)])
                rows -= rows.mean(axis=1, keepdims=True)
                rows /= max(float(np.linalg.norm(rows[0])), 1e-6)
                rows[1:] -= np.outer(rows[1:] @ rows[0], rows[0])
                places.append((level, left, top, weight))
                patches.append(rows)
        shape = (reference.shape[0], reference.shape[1])
        return cls(shape, np.array(places, np.float32), np.array(patches, np.float32))

    def locate(self, levels: list[np.ndarray], good_match: float = 1.0) -> tuple[Pose, float]:
        """The pose of the part in a `pyramid`, and the coarse patches' mean correlation.

        A match below `good_match` starts a wider search.
        """
        top = min(int(self.places[-1, 0]), len(levels) - 1)
        greys = [to_grey(level) for level in levels[: top + 1]]
        coarse, fine = range(top, max(top - 2, -1), -1), range(top - 2, -1, -1)
        pose, match = self._descend(greys, coarse, np.zeros(3))
        if match < good_match:
            reach = np.linspace(-0.1, 0.1, 5)
            starts = itertools.product(reach * self.shape[1], reach * self.shape[0], (-0.12, 0.12))
            tries = [self._descend(greys, coarse[:1], np.array(start), 5) for start in starts]
            other, better = self._descend(greys, coarse, max(tries, key=lambda t: t[1])[0])
            # On a repeating pattern a far pose fits about as well; move only for a clear gain.
            if better > match + 0.1:
                pose, match = other, better
        pose, _ = self._descend(greys, fine, pose, 3)
        return Pose(float(pose[0]), float(pose[1]), math.degrees(pose[2])), match

    def _descend(
        self, greys: list[np.ndarray], levels: range, start: np.ndarray, steps: int = 10
    ) -> tuple[np.ndarray, float]:
        pose, match = start.copy(), 0.0
        centres = (np.array([*self.shape[::-1], *greys[0].shape[::-1]]) - 1) / 2
        for level in levels:
            first, last = np.searchsorted(self.places[:, 0], (level, level + 1))
            places, patches = self.places[first:last], self.patches[first:last]
            grey = np.ascontiguousarray(greys[level])
            match = _refine(grey, places, patches, centres, 0.5**level, pose, steps)
        too_far = math.hypot(pose[0], pose[1]) > MAX_SHIFT * max(self.shape)
        if too_far or abs(math.degrees(pose[2])) > MAX_TURN_DEG:
            return np.zeros(3), 0.0
        return pose, match

    def __post_init__(self) -> None:
        # Mapped arrays are read-only; matching them keeps the kernel to one compiled form.
        self.places.setflags(write=False)
        self.patches.setflags(write=False)


def _strongest_patches(energy: np.ndarray) -> list[tuple[int, int, float]]:
    """The best patch of each cell of a coarse grid, so that patches spread over the part."""
    summed = cv2.blur(energy, (_PATCH, _PATCH), anchor=(0, 0))[1 : -_PATCH - 1, 1 : -_PATCH - 1]
    cell = max(_PATCH // 2, round(math.sqrt(summed.size / (2 * _PATCHES_PER_LEVEL))))
    found = []
    for top, left in itertools.product(*(range(0, side, cell) for side in summed.shape)):
        _, strength, _, (x, y) = cv2.minMaxLoc(summed[top : top + cell, left : left + cell])
        found.append((left + x + 1, top + y + 1, math.sqrt(max(strength, 1e-12))))
    return sorted(found, key=lambda patch: -patch[2])[:_PATCHES_PER_LEVEL]


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _refine(
    grey: np.ndarray,
    places: np.ndarray,
    patches: np.ndarray,
    centres: np.ndarray,
    scale: float,
    pose: np.ndarray,
    steps: int,
) -> float:
    """Improve `pose` (x, y, radians) in place on one level; return the mean correlation."""
    height, width = grey.shape
    centre_x, centre_y = centres[0] * scale, centres[1] * scale
    radius = max(centre_x, centre_y)
    seen = np.empty(_PATCH * _PATCH, np.float32)
    match = 0.0
    for _ in range(steps):
        cos, sin = math.cos(pose[2]), math.sin(pose[2])
        origin_x, origin_y = (centres[2] + pose[0]) * scale, (centres[3] + pose[1]) * scale
        xx = xy = yy = xt = yt = tt = bx = by = bt = matched = total = 0.0
        for p in range(len(places)):
            u, v = places[p, 1] - centre_x, places[p, 2] - centre_y
            x0, y0 = origin_x + cos * u - sin * v, origin_y + sin * u + cos * v
            slack = _PATCH * abs(sin)
            if min(x0, y0) < slack or max(x0 - width, y0 - height) + _PATCH + slack >= 0:
                continue
            for row in range(_PATCH):
                for column in range(_PATCH):
                    x, y = x0 + cos * column - sin * row, y0 + sin * column + cos * row
                    i, j = np.uint32(y), np.uint32(x)
                    fx, fy = x - j, y - i
                    upper = grey[i, j] * (1 - fx) + grey[i, j + 1] * fx
                    lower = grey[i + 1, j] * (1 - fx) + grey[i + 1, j + 1] * fx
                    seen[row * _PATCH + column] = upper + (lower - upper) * fy
            mean = np.float32(0)
            for k in range(seen.size):
                mean += seen[k]
            mean /= np.float32(seen.size)
            power = dot = gx = gy = hxx = hxy = hyy = np.float32(0)
            for k in range(seen.size):
                value, dx, dy = seen[k] - mean, patches[p, 1, k], patches[p, 2, k]
                power += value * value
                dot += value * patches[p, 0, k]
                gx, gy = gx + value * dx, gy + value * dy
                hxx, hxy, hyy = hxx + dx * dx, hxy + dx * dy, hyy + dy * dy
            length = math.sqrt(power) + 1e-6
            correlation = dot / length
            total += places[p, 3]
            if correlation <= 0:
                continue
            matched += places[p, 3] * correlation
            weight = places[p, 3] * correlation**2 / (1.05 - correlation**2)
            pull = weight / (length * max(correlation, 0.5))
            # How the patch moves when the part turns, in units that make the turn a length.
            mx, my = -(v + _PATCH / 2) / radius, (u + _PATCH / 2) / radius
            xx, xy, yy = xx + weight * hxx, xy + weight * hxy, yy + weight * hyy
            xt, yt = xt + weight * (hxx * mx + hxy * my), yt + weight * (hxy * mx + hyy * my)
            tt += weight * (hxx * mx * mx + 2 * hxy * mx * my + hyy * my * my)
            bx, by, bt = bx + pull * gx, by + pull * gy, bt + pull * (gx * mx + gy * my)
        if matched == 0:
            return 0.0
        match = matched / total
        # Damping holds still what the patches cannot tell, such as the turn of a round part.
        damping = 0.005 * (xx + yy) + 1e-12
        xx, yy, tt = xx + damping, yy + damping, tt + damping
        a, b, c = yy * tt - yt * yt, xt * yt - xy * tt, xy * yt - xt * yy
        d, e, f = xx * tt - xt * xt, xy * xt - xx * yt, xx * yy - xy * xy
        determinant = xx * a + xy * b + xt * c
        move_x = (a * bx + b * by + c * bt) / determinant
        move_y = (b * bx + d * by + e * bt) / determinant
        turn = (c * bx + e * by + f * bt) / determinant
        pose[0] -= (cos * move_x - sin * move_y) / scale
        pose[1] -= (sin * move_x + cos * move_y) / scale
        pose[2] -= turn / radius
        if abs(move_x) + abs(move_y) + abs(turn) < 0.03:
            break
    return match
