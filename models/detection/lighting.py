"""Undoing exposure and uneven light with one smooth gain over the frame."""

from functools import cache

import numpy as np

from .grids import shrink

UNIT_GAIN = np.array([1.0, 0, 0, 0, 0, 0])

_CELLS = 24
_RANGE = (0.1, 10.0)


def fit_gain(
    grey: np.ndarray, reference: np.ndarray, usable: np.ndarray, white: float
) -> np.ndarray:
    """The quadratic surface that brings `grey` to the light of `reference`, as six coefficients.

    All three arrays are one small size. The fit is robust and has few degrees of freedom, so it
    cannot explain a defect away. Cells that are clipped at `white` or not `usable` barely count.
    """
    counted = (usable & (grey < 0.98 * white)).astype(np.float32)
    seen, wanted, weight = (_cell_means(array) for array in (grey, reference, counted))
    weight = np.square(np.square(weight)) + 1e-6
    design = _basis(_CELLS, _CELLS) * seen[:, None]
    ratio = wanted / np.maximum(seen, 1e-3)
    order = np.argsort(ratio)
    votes = np.cumsum((weight * wanted)[order])
    gain = flat = UNIT_GAIN * np.clip(ratio[order[np.searchsorted(votes, votes[-1] / 2)]], *_RANGE)
    judged, least = np.flatnonzero(weight >= 0.5 * weight.max()), 1e-3 * wanted.mean() + 1e-9
    for _ in range(5):
        error = design @ gain - wanted
        typical = np.sort(np.abs(error[judged]))[len(judged) // 2] + least
        weighted = design.T * (weight / (1 + np.square(error / (2 * typical))))
        normal = weighted @ design
        # Where dark cells say nothing about the light, the surface stays flat.
        stiffness = 2e-4 * normal[0, 0] + 1e-9
        normal.flat[::7] += stiffness
        gain = np.linalg.solve(normal, weighted @ wanted + stiffness * flat)
    return gain


def gain_surface(gain: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The surface at every pixel of `shape`, as float32."""
    powers = axis(shape[1]).astype(np.float32) ** np.arange(3, dtype=np.float32)[:, None]
    return row_gains(gain, shape[0]) @ powers


def row_gains(gain: np.ndarray, height: int) -> np.ndarray:
    """(height, 3) float32: the surface along each row, as coefficients of 1, u and u²."""
    v = axis(height)
    terms = [gain[0] + v * (gain[2] + v * gain[5]), gain[1] + v * gain[4], np.full(height, gain[3])]
    return np.stack(terms, axis=1).astype(np.float32)


def axis(size: int) -> np.ndarray:
    """Pixel centres on a scale from −1 to 1, the same at every resolution."""
    return (np.arange(size) + 0.5) * (2 / size) - 1


def _cell_means(array: np.ndarray) -> np.ndarray:
    return shrink(array, (_CELLS, _CELLS)).ravel().astype(np.float64)


@cache
def _basis(height: int, width: int) -> np.ndarray:
    u, v = np.meshgrid(axis(width), axis(height))
    return np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=-1).reshape(-1, 6)
