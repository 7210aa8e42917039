"""Sparse reconstruction position by position: a few atoms explain each cell's features.

One global code cannot follow a part whose pieces vary independently. Here each cell takes its own
nearest atoms, from the same place in the good images or next to it, and is reconstructed by
weights that sum to one. What is left over is the cell's residual.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from ...stored import stored
from .nearest import ACTIVE_ATOMS, nearest_atoms

_KEY_LENGTH = 24
_ROAMING = 0.1
"""For each cell of reach."""
_RIDGE = 0.1


@stored("codebook", "owners atoms unit projection keys reach roaming")
@dataclass(frozen=True)
class Codebook:
    """Atoms for a grid of cells. A 1×1 grid is one dictionary that all cells share."""

    owners: np.ndarray
    """(atoms,): the training image that each atom comes from."""
    atoms: np.ndarray
    """(height, width, atoms, features) int16, in units of `unit`."""
    unit: float
    projection: np.ndarray
    """(features, key length): the directions in which the nearest atoms are sought."""
    keys: np.ndarray
    """(height, width, key length, atoms): the atoms along those directions."""
    reach: int
    """How many cells away an atom may come from."""
    roaming: float
    """The share of cells that look beyond their own place: those that it suits least."""

    @classmethod
    def fit(cls, features: Sequence[np.ndarray], owners: Sequence[int], reach: int) -> "Codebook":
        """One atom per cell from each of `features`, arrays of (height, width, features)."""
        height, width, length = features[0].shape
        unit = max(max(float(np.abs(each).max()) for each in features), 1e-6) / 32767
        atoms = np.empty((height, width, len(features), length), np.int16)
        for index, each in enumerate(features):
            atoms[:, :, index] = np.rint(each / np.float32(unit))
        projection = _telling_directions(atoms, reach)
        # The search goes at the speed of memory, so keys are 16-bit too, scaled to fit.
        projection /= np.abs(projection).sum(axis=0).max()
        keys = np.empty((*atoms.shape[:2], _KEY_LENGTH, atoms.shape[2]), np.int16)
        for row in range(len(atoms)):
            keys[row] = (atoms[row].astype(np.float32) @ projection).transpose(0, 2, 1)
        roaming = min(_ROAMING * (reach + 0.5), 1.0)
        return cls(np.array(owners, np.int32), atoms, unit, projection, keys, reach, roaming)

    def residual(self, features: np.ndarray, without: int = -1) -> np.ndarray:
        """What the atoms leave of each cell, with the training image `without` left out."""
        grid, length = features.shape[:2], features.shape[2]
        cells = np.divide(features, self.unit, dtype=np.float32, order="C").reshape(-1, length)
        queries, barred = (cells @ self.projection).reshape(*grid, -1), self.owners == without
        nearest = nearest_atoms(queries, self.keys, barred, self.reach, self.roaming)
        nearest = nearest.reshape(len(cells), -1)
        # Fetched together, the atoms arrive from memory several at a time.
        _subtract_code(cells, self.atoms.reshape(-1, length).take(nearest, axis=0), nearest)
        return np.multiply(cells, self.unit, out=cells).reshape(features.shape)

    def __post_init__(self) -> None:
        # Mapped arrays are read-only; matching them keeps each kernel to one compiled form.
        self.atoms.setflags(write=False)
        self.keys.setflags(write=False)


def _telling_directions(atoms: np.ndarray, reach: int) -> np.ndarray:
    """The principal directions in which a cell's candidate atoms differ from each other."""
    height, width, count, length = atoms.shape
    rng = np.random.default_rng(0)
    y, x, first, second = (rng.integers(size, size=8000) for size in (height, width, count, count))
    dy, dx = rng.integers(-reach, reach + 1, size=(2, len(y))) * (rng.random(len(y)) < 0.25)
    other = atoms[(y + dy).clip(0, height - 1), (x + dx).clip(0, width - 1), second]
    differences = atoms[y, x, first].astype(np.float32) - other
    directions = np.linalg.eigh(differences.T @ differences)[1][:, ::-1][:, :_KEY_LENGTH]
    return np.pad(directions, ((0, 0), (0, max(_KEY_LENGTH - length, 0)))).astype(np.float32)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _subtract_code(cells: np.ndarray, atoms: np.ndarray, nearest: np.ndarray) -> None:
    """Replace each cell by its residual under ridge weights, for its `atoms`, that sum to one."""
    length, size = cells.shape[1], ACTIVE_ATOMS
    # Padded, since the compiler's vector loop takes 32 values a step and leaves the rest slow.
    offsets = np.zeros((size, (length + 31) // 32 * 32), np.float32)
    gram, weights = np.empty((size, size), np.float32), np.empty(size, np.float32)
    for c in range(len(cells)):
        count = trace = np.float32(0)
        for i in range(size):
            used = weights[i] = np.float32(nearest[c, i] >= 0)
            count += used
            for d in range(length):
                offsets[i, d] = used * (cells[c, d] - np.float32(atoms[c, i, d]))
        for i in range(size):
            for j in range(i // 4 * 4, size, 4):
                p = q = r = s = np.float32(0)
                for d in range(offsets.shape[1]):
                    own = offsets[i, d]
                    p, q = p + own * offsets[j, d], q + own * offsets[j + 1, d]
                    r, s = r + own * offsets[j + 2, d], s + own * offsets[j + 3, d]
                gram[i, j], gram[i, j + 1], gram[i, j + 2], gram[i, j + 3] = p, q, r, s
            trace += gram[i, i]
        ridge = np.float32(_RIDGE * trace / count + 1e-6)
        for i in range(size):
            gram[i, i] = np.float32(1) / (gram[i, i] + ridge)
            for j in range(i + 1, size):
                factor = gram[i, j] * gram[i, i]
                weights[j] -= factor * weights[i]
                for k in range(j, size):
                    gram[j, k] -= factor * gram[i, k]
        total = np.float32(0)
        for i in range(size - 1, -1, -1):
            for j in range(i + 1, size):
                weights[i] -= gram[i, j] * weights[j]
            weights[i] *= gram[i, i]
            total += weights[i]
        for d in range(length):
            left = np.float32(0)
            for i in range(size):
                left += weights[i] * offsets[i, d]
            cells[c, d] = left * (np.float32(1) / total)
