"""Undoing exposure and uneven light with one smooth gain over the frame."""

from functools import cache, lru_cache

import numpy as np
from numba import njit

from ..grids import shrink

UNIT_GAIN = np.array([1.0, 0, 0, 0, 0, 0])

_CELLS = 24
_RANGE = (0.1, 10.0)


def fit_gain(grey: np.ndarray, wanted: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The quadratic surface that brings `grey` to the reference's light, as six coefficients.

    `wanted` is the reference's `cell_means`. The fit is robust and has few degrees of freedom, so
    it cannot explain a defect away. Cells that are clipped or not `usable` barely count.
    """
    counted = usable & (grey < 0.98)
    seen = cell_means(grey)
    weight = np.ones_like(seen) if counted.all() else cell_means(counted.astype(np.float32))
    weight = np.square(np.square(weight)) + 1e-6
    # On a surface that is still mostly pure white, a dark mark would be all that counts.
    white = wanted > 0.98
    marks = white & (seen < 0.95)
    if marks.sum() < 0.5 * white.sum() and weight[marks].sum() > 0.5 * (weight @ wanted):
        weight[marks] = 1e-6
    ratio = wanted / np.maximum(seen, 1e-3)
    order = np.argsort(ratio)
    votes = np.cumsum((weight * wanted)[order])
    flat = UNIT_GAIN * np.clip(ratio[order[np.searchsorted(votes, votes[-1] / 2)]], *_RANGE)
    judged, least = np.flatnonzero(weight >= 0.5 * weight.max()), 1e-3 * wanted.mean() + 1e-9
    gain, design = flat, _basis(_CELLS, _CELLS) * seen[:, None]
    for _ in range(5):
        error = design @ gain - wanted
        typical = np.sort(np.abs(error[judged]))[len(judged) // 2] + least
        weighted = design.T * (weight / (1 + np.square(error / (2 * typical))))
        normal = weighted @ design
        # Where dark cells say nothing about the light, the surface stays flat.
        stiffness = 2e-4 * normal[0, 0] + 1e-9
        normal.flat[:: len(normal) + 1] += stiffness
        gain = np.linalg.solve(normal, weighted @ wanted + stiffness * flat)
    return gain


@njit(nogil=True, cache=True, fastmath=True)
def relight(
    seen: np.ndarray,
    typical: np.ndarray,
    out: np.ndarray,
    spans: np.ndarray,
    gains: np.ndarray,
    across: np.ndarray,
    white: np.float32,
) -> None:
    """`typical` stands in outside the spans, and is the least that a clipped pixel can be."""
    zero, half = np.float32(0), np.float32(0.5)
    for row in range(len(seen)):
        (start, stop), (g0, g1, g2) = spans[row], gains[row]
        for i in range(len(across)):
            x, usual = np.float32(seen[row, i]), typical[row, i]
            lit = max(x * (g0 + across[i] * (g1 + across[i] * g2)), usual if x >= white else zero)
            out[row, i] = np.int32(min(lit if start <= i < stop else usual, white) + half)


def gain_surface(gain: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The surface at every pixel of `shape`, as float32."""
    powers = axis(shape[1]).astype(np.float32) ** np.arange(3, dtype=np.float32)[:, None]
    return row_gains(gain, axis(shape[0])) @ powers


def row_gains(gain: np.ndarray, v: np.ndarray) -> np.ndarray:
    """(rows, 3) float32: the surface along the rows at `v`, as coefficients of 1, u and u²."""
    terms = np.empty((len(v), 3), np.float32)
    terms[:, 0], terms[:, 1] = gain[0] + v * (gain[2] + v * gain[5]), gain[1] + v * gain[4]
    terms[:, 2] = gain[3]
    return terms


@lru_cache(64)
def axis(size: int) -> np.ndarray:
    """Pixel centres on a scale from −1 to 1, the same at every resolution."""
    centres = (np.arange(size) + 0.5) * (2 / size) - 1
    centres.setflags(write=False)
    return centres


def cell_means(array: np.ndarray) -> np.ndarray:
    return shrink(array, (_CELLS, _CELLS)).ravel().astype(np.float64)


@cache
def _basis(height: int, width: int) -> np.ndarray:
    u, v = np.meshgrid(axis(width), axis(height))
    return np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=-1).reshape(-1, 6)
