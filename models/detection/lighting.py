"""Undoing exposure and uneven light with one smooth gain over the frame."""

from functools import cache, lru_cache

import numpy as np
from numba import njit

from .grids import shrink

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
    ratio = wanted / np.maximum(seen, 1e-3)
    order = np.argsort(ratio)
    votes = np.cumsum((weight * wanted)[order])
    flat = UNIT_GAIN * np.clip(ratio[order[np.searchsorted(votes, votes[-1] / 2)]], *_RANGE)
    judged, least = np.flatnonzero(weight >= 0.5 * weight.max()), 1e-3 * wanted.mean() + 1e-9
    gain, design = flat, _basis(_CELLS, _CELLS) * seen[:, None]
    for _ in range(5):
        error = design @ gain - wanted
        typical = np.sort(np.abs(error[judged]))[len(judged) // 2] + least
        gain = _weighted_fit(design, wanted, weight, error / (2 * typical), flat)
    return gain


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _weighted_fit(
    design: np.ndarray, wanted: np.ndarray, weight: np.ndarray, misfit: np.ndarray, flat: np.ndarray
) -> np.ndarray:
    """One step of reweighted least squares, by elimination on the normal equations."""
    size = UNIT_GAIN.size
    normal, gain = np.zeros((size, size)), np.zeros(size)
    for n in range(len(design)):
        share = weight[n] / (1 + misfit[n] ** 2)
        for i in range(size):
            gain[i] += share * design[n, i] * wanted[n]
            for j in range(size):
                normal[i, j] += share * design[n, i] * design[n, j]
    # Where dark cells say nothing about the light, the surface stays flat.
    stiffness = 2e-4 * normal[0, 0] + 1e-9
    for i in range(size):
        normal[i, i] += stiffness
        gain[i] += stiffness * flat[i]
    for i in range(size):
        for j in range(size):
            factor = (j != i) * normal[j, i] / normal[i, i]
            gain[j] -= factor * gain[i]
            for k in range(size):
                normal[j, k] -= factor * normal[i, k]
    for i in range(size):
        gain[i] /= normal[i, i]
    return gain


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
