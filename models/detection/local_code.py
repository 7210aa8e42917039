"""Sparse reconstruction position by position: a few atoms explain each cell's features.

One global code cannot follow a part whose pieces vary independently. Here each cell takes its own
nearest atoms, from the same place in the good images or next to it, and is reconstructed by
weights that sum to one. What is left over is the cell's residual.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

ACTIVE_ATOMS = 8
_KEY_LENGTH = 24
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
    """(height, width, key length, atoms) float32: the atoms along those directions."""
    reach: int
    """How many cells away an atom may come from."""
    whitening: np.ndarray | None = None
    """Scales each direction of the residual by how little good images leave in it."""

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
        keys = np.empty((*atoms.shape[:2], _KEY_LENGTH, atoms.shape[2]), np.float32)
        for row in range(len(atoms)):
            keys[row] = (atoms[row].astype(np.float32) @ projection).transpose(0, 2, 1)
        book = cls(sources, atoms, unit, projection, keys, reach or 0)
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
        cells = np.divide(features, self.unit, dtype=np.float32, order="C")
        barred = np.where(self.owners == without, np.float32(1e30), np.float32(0))
        queries = (cells.reshape(-1, cells.shape[2]) @ self.projection).reshape(
            *cells.shape[:2], -1
        )
        nearest = _nearest(queries, self.keys, barred, self.reach)
        _subtract_code(cells, self.atoms.reshape(-1, cells.shape[2]), nearest)
        return np.multiply(cells, self.unit, out=cells)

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


@njit(nogil=True, cache=True, fastmath=True)
def _nearest(queries: np.ndarray, keys: np.ndarray, barred: np.ndarray, reach: int) -> np.ndarray:
    """Each cell's nearest atoms, as indices into the flattened atoms; −1 if there are too few."""
    height, width = queries.shape[:2]
    rows, columns, _, count = keys.shape
    best = np.full((height, width, ACTIVE_ATOMS), np.float32(1e29))
    nearest = np.full((height, width, ACTIVE_ATOMS), -1, np.int64)
    distance = np.empty(count, np.float32)
    if rows * columns == 1:
        reach = max(height, width)
    # A cell's own place comes first and is usually best, which lets the others be dismissed.
    for own in (True, False):
        for row in range(rows):
            for column in range(columns):
                key, first = keys[row, column], (row * columns + column) * count
                for y in range(max(row - reach, 0), min(row + reach + 1, height)):
                    for x in range(max(column - reach, 0), min(column + reach + 1, width)):
                        if (y == row and x == column) != own:
                            continue
                        query, kept, index = queries[y, x], best[y, x], nearest[y, x]
                        for n in range(count):
                            distance[n] = barred[n]
                        closer = 0
                        for k in range(0, _KEY_LENGTH, 4):
                            a, b, c, d = key[k], key[k + 1], key[k + 2], key[k + 3]
                            qa, qb, qc, qd = query[k], query[k + 1], query[k + 2], query[k + 3]
                            closer, worst = np.int32(0), kept[-1]
                            for n in range(count):
                                da, db, dc, dd = a[n] - qa, b[n] - qb, c[n] - qc, d[n] - qd
                                total = distance[n] + (da * da + db * db + dc * dc + dd * dd)
                                distance[n] = total
                                closer = np.int32(closer | np.int32(total < worst))
                            if not closer:
                                break
                        if not closer:
                            continue
                        worst = kept[-1]
                        for n in range(count):
                            if distance[n] < worst:
                                at = ACTIVE_ATOMS - 1
                                while at > 0 and kept[at - 1] > distance[n]:
                                    kept[at], index[at] = kept[at - 1], index[at - 1]
                                    at -= 1
                                kept[at], index[at] = distance[n], first + n
                                worst = kept[-1]
    return nearest


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _subtract_code(cells: np.ndarray, atoms: np.ndarray, nearest: np.ndarray) -> None:
    """Replace each cell by its residual under ridge weights that sum to one."""
    length = cells.shape[2]
    # Padded, since the compiler's vector loop takes 32 values a step and leaves the rest slow.
    offsets = np.zeros((ACTIVE_ATOMS, (length + 31) // 32 * 32), np.float32)
    gram, weights = np.empty((ACTIVE_ATOMS, ACTIVE_ATOMS)), np.empty(ACTIVE_ATOMS)
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            cell, count, trace = cells[y, x], 0, 0.0
            for atom in nearest[y, x]:
                if atom < 0:
                    break
                for d in range(length):
                    offsets[count, d] = cell[d] - np.float32(atoms[atom, d])
                for other in range(count + 1):
                    dot = np.float32(0)
                    for d in range(offsets.shape[1]):
                        dot += offsets[count, d] * offsets[other, d]
                    gram[count, other] = gram[other, count] = dot
                trace += gram[count, count]
                count += 1
            for i in range(count):
                gram[i, i] += _RIDGE * trace / count + 1e-6
                weights[i] = 1
            for i in range(count):
                for j in range(i + 1, count):
                    factor = gram[i, j] / gram[i, i]
                    weights[j] -= factor * weights[i]
                    for k in range(j, count):
                        gram[j, k] -= factor * gram[i, k]
            total = 0.0
            for i in range(count - 1, -1, -1):
                for j in range(i + 1, count):
                    weights[i] -= gram[i, j] * weights[j]
                weights[i] /= gram[i, i]
                total += weights[i]
            for d in range(length):
                cell[d] = 0
            for i in range(count):
                share = np.float32(weights[i] / total)
                for d in range(length):
                    cell[d] += share * offsets[i, d]
