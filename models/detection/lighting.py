"""Undoing exposure and uneven light with one smooth gain over the frame."""

from functools import cache

import cv2
import numpy as np

UNIT_GAIN = np.array([1.0, 0, 0, 0, 0, 0])

_CELLS = 24
_GAIN_RANGE = (0.1, 10.0)


def fit_gain(
    grey: np.ndarray, reference: np.ndarray, usable: np.ndarray, white: float
) -> np.ndarray:
    """The quadratic surface that brings `grey` to the light of `reference`, as six coefficients.

    All three arrays are one small size. The fit is robust and has few degrees of freedom, so it
    cannot explain a defect away. Cells that are clipped at `white` or not `usable` barely count.
    """
    seen, wanted, weight = (
        cv2.resize(array, (_CELLS, _CELLS), interpolation=cv2.INTER_LINEAR).ravel()
        for array in _smoothed(grey, reference, (usable & (grey < 0.98 * white)))
    )
    weight = weight.astype(np.float64) ** 4 + 1e-6
    design = _basis(_CELLS, _CELLS).reshape(-1, 6) * seen[:, None].astype(np.float64)
    ratio = wanted / np.maximum(seen, 1e-3)
    order = np.argsort(ratio)
    votes = np.cumsum((weight * wanted)[order])
    flat = np.zeros(6)
    flat[0] = np.clip(ratio[order[np.searchsorted(votes, votes[-1] / 2)]], *_GAIN_RANGE)
    gain = flat
    for _ in range(6):
        error = design @ gain - wanted
        typical = np.median(np.abs(error[weight >= 0.5 * weight.max()])) + 1e-3 * wanted.mean()
        weighted = design.T * (weight / (1 + (error / (2 * typical + 1e-9)) ** 2))
        normal = weighted @ design
        # Where dark cells say nothing about the light, the surface stays flat.
        stiffness = 2e-4 * normal[0, 0] + 1e-9
        gain = np.linalg.solve(normal + stiffness * np.eye(6), weighted @ wanted + stiffness * flat)
    return gain


def gain_surface(gain: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The surface at every pixel of `shape`, as float32."""
    u = axis(shape[1]).astype(np.float32)
    rows = row_gains(gain, shape[0])
    return rows[:, :1] + u * (rows[:, 1:2] + u * rows[:, 2:])


def row_gains(gain: np.ndarray, height: int) -> np.ndarray:
    """(height, 3) float32: the surface along each row, as coefficients of 1, u and u²."""
    v = axis(height)
    terms = [gain[0] + v * (gain[2] + v * gain[5]), gain[1] + v * gain[4], np.full(height, gain[3])]
    return np.stack(terms, axis=1).astype(np.float32)


def axis(size: int) -> np.ndarray:
    """Pixel centres on a scale from −1 to 1, the same at every resolution."""
    return (np.arange(size) + 0.5) * (2 / size) - 1


def _smoothed(*arrays: np.ndarray) -> list[np.ndarray]:
    height, width = arrays[0].shape
    window = (max(width // _CELLS, 1) | 1, max(height // _CELLS, 1) | 1)
    return [cv2.blur(array.astype(np.float32, copy=False), window) for array in arrays]


@cache
def _basis(height: int, width: int) -> np.ndarray:
    u, v = np.meshgrid(axis(width), axis(height))
    return np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=-1)
