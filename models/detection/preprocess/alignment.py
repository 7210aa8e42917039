"""Finding a part's shift, turn and scale, to a fraction of a pixel, whatever the light.

Small patches of the reference are matched coarse to fine by Gauss-Newton steps. Each patch is
normalised by itself, so uneven light does not matter, and weighted by how well it matches, so a
defect or a loose piece does not drag the rest along. The cost barely depends on image size.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numba import njit

from ..grids import placement, pyramid, read_only, to_grey
from ..records import Pose
from ..stored import stored

MAX_SHIFT = 0.15
"""Of the longer side. The aligner follows no part further than this from where it starts."""
MAX_TURN_DEG = 15.0
MAX_RESCALE = 0.12

_PATCH = 10
_PATCHES_PER_LEVEL = 96


@dataclass(frozen=True)
class Fix:
    """Where the canvas lies: its centre from the image's in pixels, and its turn in radians."""

    x: float = 0.0
    y: float = 0.0
    turn: float = 0.0
    scale: float = 1.0
    match: float = 0.0
    """The coarse patches' mean correlation, up to 1."""

    @classmethod
    def of(cls, matrix: np.ndarray, canvas: tuple[int, ...], image: tuple[int, ...]) -> "Fix":
        """The reverse of `matrix`."""
        x, y, _ = matrix @ ((canvas[1] - 1) / 2, (canvas[0] - 1) / 2, 1)
        cos, sin = matrix[:2, 0].tolist()
        shift = float(x - (image[1] - 1) / 2), float(y - (image[0] - 1) / 2)
        return cls(*shift, math.atan2(sin, cos), math.hypot(cos, sin))

    def matrix(self, canvas: tuple[int, ...], image: tuple[int, ...]) -> np.ndarray:
        return placement(Pose(self.x, self.y, math.degrees(self.turn)), canvas, image, self.scale)


@stored("aligner", "shape places patches loose")
@dataclass(frozen=True)
class Aligner:
    """The reference's most telling patches at each level of its pyramid."""

    shape: tuple[int, int]
    places: np.ndarray
    """(patches, 4) float32: level, left, top and weight."""
    patches: np.ndarray
    """(patches, 3, pixels) float32: each patch at unit length, and its x and y derivatives."""
    loose: bool
    """Whether the part lies on a backdrop, which goes on beyond the frame, and may change size."""

    @classmethod
    def fit(
        cls, reference: np.ndarray, roi: np.ndarray | None = None, *, loose: bool = False
    ) -> "Aligner":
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
        return cls(shape, np.array(places, np.float32), np.array(patches, np.float32), loose)

    def locate(self, levels: list[np.ndarray], good_match: float, far_match: float = 0) -> Fix:
        """The part in a `pyramid`, near its usual place.

        Below `good_match` it looks further, for a pose that reaches `far_match`.
        """
        greys = [to_grey(level) for level in levels[: self._top(levels) + 1]]
        best = self.coarse(greys, Fix())
        if best.match < good_match:
            top, reach = len(greys) - 1, np.linspace(-0.1, 0.1, 5)
            starts = itertools.product(reach * self.shape[1], reach * self.shape[0], (-0.12, 0.12))
            tries = [self._descend(greys, [top], Fix(*start), Fix(), 5) for start in starts]
            other = self.coarse(greys, max(tries, key=lambda each: each.match), Fix())
            # On a repeating pattern a far pose fits about as well; move only for a clear gain.
            if other.match > max(best.match + 0.1, far_match):
                best = other
        return self.fine(greys, best, Fix())

    def coarse(self, greys: list[np.ndarray], start: Fix, origin: Fix | None = None) -> Fix:
        """Improve `start` on the two coarsest levels. It may not stray far from `origin`."""
        top = self._top(greys)
        return self._descend(greys, range(top, max(top - 2, -1), -1), start, origin or start, 10)

    def fine(self, greys: list[np.ndarray], start: Fix, origin: Fix | None = None) -> Fix:
        """Improve the outcome of `coarse` on the other levels."""
        levels = range(self._top(greys) - 2, -1, -1)
        return replace(self._descend(greys, levels, start, origin or start, 3), match=start.match)

    def _top(self, levels: list[np.ndarray]) -> int:
        return min(int(self.places[-1, 0]), len(levels) - 1)

    def _descend(
        self, greys: list[np.ndarray], levels: Sequence[int], start: Fix, origin: Fix, steps: int
    ) -> Fix:
        pose, match = np.array([start.x, start.y, start.turn, start.scale]), 0.0
        centres = (np.array([*self.shape[::-1], *greys[0].shape[::-1]]) - 1) / 2
        for level in levels:
            first, last = np.searchsorted(self.places[:, 0], (level, level + 1))
            places, patches = (
                read_only(self.places[first:last]),
                read_only(self.patches[first:last]),
            )
            grey = np.ascontiguousarray(greys[level])
            match = _refine(grey, places, patches, centres, 0.5**level, pose, steps, self.loose)
        x, y, turn, scale = pose.tolist()
        if (
            math.hypot(x - origin.x, y - origin.y) > MAX_SHIFT * max(self.shape)
            or abs(math.degrees(turn - origin.turn)) > MAX_TURN_DEG
        ):
            return replace(origin, match=0.0)
        return Fix(x, y, turn, scale, match)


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
    loose: bool,
) -> float:
    """Improve `pose` (x, y, radians, scale) in place on one level; return the mean correlation."""
    height, width = grey.shape
    centre_x, centre_y = centres[0] * scale, centres[1] * scale
    radius = max(centre_x, centre_y)
    seen = np.empty(_PATCH * _PATCH, np.float32)
    moves, match = np.eye(4, 2), 0.0
    for _ in range(steps):
        cos, sin = pose[3] * math.cos(pose[2]), pose[3] * math.sin(pose[2])
        origin_x, origin_y = (centres[2] + pose[0]) * scale, (centres[3] + pose[1]) * scale
        normal, pulls, matched, total = np.zeros((4, 4)), np.zeros(4), 0.0, 0.0
        for p in range(len(places)):
            u, v = places[p, 1] - centre_x, places[p, 2] - centre_y
            x0, y0 = origin_x + cos * u - sin * v, origin_y + sin * u + cos * v
            slack = _PATCH * abs(sin)
            cut = min(x0, y0) < slack or max(x0 - width, y0 - height) + _PATCH + slack >= 0
            if cut and not loose:
                continue
            for row in range(_PATCH):
                for column in range(_PATCH):
                    x, y = x0 + cos * column - sin * row, y0 + sin * column + cos * row
                    x, y = min(max(x, 0), width - 1.001), min(max(y, 0), height - 1.001)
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
            # How the patch moves when the part turns or grows, in units that make both lengths.
            out_x, out_y = (u + _PATCH / 2) / radius, (v + _PATCH / 2) / radius
            moves[2, 0], moves[2, 1] = -out_y, out_x
            moves[3, 0], moves[3, 1] = out_x * loose, out_y * loose
            for m in range(4):
                mx, my = moves[m, 0], moves[m, 1]
                pulls[m] += pull * (gx * mx + gy * my)
                bend_x, bend_y = weight * (hxx * mx + hxy * my), weight * (hxy * mx + hyy * my)
                for n in range(4):
                    normal[m, n] += bend_x * moves[n, 0] + bend_y * moves[n, 1]
        if matched == 0:
            return 0.0
        match = matched / total
        # Damping holds still what the patches cannot tell, such as the turn of a round part.
        damping = 0.005 * (normal[0, 0] + normal[1, 1]) + 1e-12
        move_x, move_y, turn, growth = np.linalg.solve(normal + damping * np.eye(4), pulls)
        pose[0] -= (cos * move_x - sin * move_y) / scale
        pose[1] -= (sin * move_x + cos * move_y) / scale
        pose[2] -= turn / radius
        pose[3] = min(max(pose[3] - growth / radius, 1 - MAX_RESCALE), 1 + MAX_RESCALE)
        if abs(move_x) + abs(move_y) + abs(turn) + abs(growth) < 0.03:
            break
    return match
