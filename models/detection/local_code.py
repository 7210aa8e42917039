"""Sparse reconstruction position by position: a few atoms explain each cell's features.

One global code cannot follow a part whose pieces vary independently. Here each cell takes its own
nearest atoms, from the same place in the good images or next to it, and is reconstructed by
weights that sum to one. What is left over is the cell's residual.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from .nearest import ACTIVE_ATOMS, nearest_atoms

_KEY_LENGTH = 24
_ROAMING = 0.15
_RIDGE = 0.1
_WHITENING_FLOOR = 0.02
_FIT_IMAGES = 24
_SHARED_ATOMS = 3072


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
    whitening: np.ndarray | None = None
    """Scales each direction of the residual by how little good images leave in it."""
    roaming: float = 1.0
    """The share of cells that look beyond their own place: those that it suits least."""
    pooling_cells: float = 0.65
    """The σ by which its errors are smoothed."""

    @classmethod
    def fit(
        cls,
        features: Sequence[np.ndarray],
        owners: Sequence[int],
        *,
        reach: int | None,
        whiten: bool,
    ) -> "Codebook":
        """One atom per cell from each of `features`, arrays of (height, width, features).

        With a `reach` of None, a varied few of them make one shared dictionary.
        """
        height, width, length = features[0].shape
        unit = max(max(float(np.abs(each).max()) for each in features), 1e-6) / 32767
        atoms = np.empty((height, width, len(features), length), np.int16)
        for index, each in enumerate(features):
            atoms[:, :, index] = np.rint(each / np.float32(unit))
        sources = np.array(owners, np.int32)
        if reach is None:
            atoms, sources = _varied(atoms, sources)
        projection = _telling_directions(atoms, reach or 0)
        # The search goes at the speed of memory, so keys are 16-bit too, scaled to fit.
        projection /= np.abs(projection).sum(axis=0).max()
        keys = np.empty((*atoms.shape[:2], _KEY_LENGTH, atoms.shape[2]), np.int16)
        for row in range(len(atoms)):
            keys[row] = (atoms[row].astype(np.float32) @ projection).transpose(0, 2, 1)
        book = cls(sources, atoms, unit, projection, keys, reach or 0, roaming=_ROAMING)
        if not whiten:
            return book
        covariance = np.zeros((length, length))
        chosen = range(0, len(features), -(-len(features) // _FIT_IMAGES))
        for index in chosen:
            left = book.residual(features[index], owners[index]).reshape(-1, length)
            covariance += left.T @ left / (len(left) * len(chosen))
        variances, directions = np.linalg.eigh(covariance)
        scales = np.sqrt(variances.clip(0) + _WHITENING_FLOOR * variances.mean() + 1e-12)
        return replace(book, whitening=(directions / scales).astype(np.float32))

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

    def error(self, features: np.ndarray, without: int = -1) -> np.ndarray:
        """The length of each cell's residual: (height, width) float32."""
        left = self.residual(features, without).reshape(-1, features.shape[2])
        if self.whitening is not None:
            left = left @ self.whitening
        return np.sqrt(np.einsum("ij,ij->i", left, left)).reshape(features.shape[:2])

    def __post_init__(self) -> None:
        # Mapped arrays are read-only; matching them keeps each kernel to one compiled form.
        self.atoms.setflags(write=False)
        self.keys.setflags(write=False)


def _varied(atoms: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A 1×1 grid of atoms from anywhere, each the furthest from those before it."""
    flat = atoms.reshape(-1, atoms.shape[3])
    pool = np.random.default_rng(0).permutation(len(flat))[: 10 * _SHARED_ATOMS]
    keys = flat[pool].astype(np.float32) @ _telling_directions(flat[None, None], 0)
    keys -= keys.mean(axis=0)
    lengths = np.einsum("ij,ij->i", keys, keys)
    gaps, chosen = np.full(len(pool), np.inf, np.float32), []
    for _ in range(min(_SHARED_ATOMS, len(pool))):
        far = int(np.argmax(gaps))
        np.minimum(gaps, lengths + lengths[far] - 2 * (keys @ keys[far]), out=gaps)
        gaps[far] = -np.inf
        chosen.append(pool[far])
    return flat[chosen][None, None], owners[np.array(chosen) % len(owners)]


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
