"""Finding each cell's few nearest atoms, by their keys."""

import numpy as np
from numba import njit

ACTIVE_ATOMS = 8

_BARRED = np.float32(1e30)
_VECTOR = 32
"""The compiler's vector loop takes this many values a step, and leaves the rest slow."""


def nearest_atoms(
    queries: np.ndarray, keys: np.ndarray, barred: np.ndarray, reach: int, roaming: float
) -> np.ndarray:
    """(height, width, ACTIVE_ATOMS) indices into the flattened atoms; −1 if there are too few.

    Args:
        queries: (height, width, key length) float32; the length is a multiple of four.
        keys: (height, width, key length, atoms), or on a 1×1 grid that all cells share.
        barred: (atoms,) booleans.
        reach: how many cells away an atom may come from.
        roaming: the share of cells that look beyond their own place: those that it suits least.
    """
    shape = (*queries.shape[:2], ACTIVE_ATOMS)
    gaps = np.full(shape, _BARRED / 10, np.float32)
    nearest, asking = np.full(shape, -1, np.int32), np.ones(shape[:2], np.bool_)
    penalties = barred * _BARRED
    _search(queries, asking, keys, penalties, 0, gaps.view(np.uint32), nearest)
    if keys.shape[:2] == (1, 1):
        reach = max(shape[:2])
    elif reach and roaming < 1:
        least = gaps[..., 0]
        asking = least >= np.sort(least, axis=None)[int((1 - roaming) * least.size)]
    if reach:
        _search(queries, asking, keys, penalties, reach, gaps.view(np.uint32), nearest)
    return nearest


@njit(nogil=True, cache=True, fastmath=True)
def _search(
    queries: np.ndarray,
    asking: np.ndarray,
    keys: np.ndarray,
    penalties: np.ndarray,
    reach: int,
    gaps: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Offer each place's atoms to its own cell or, given a `reach`, to the cells around it.

    `gaps` and `nearest` hold each cell's best squared distances in order, and their atoms. The
    bits of a positive float sort as it does. With the atom's number in the lowest of them, the
    next nearest atom is one integer minimum, which is far quicker than comparing one by one.
    """
    height, width = asking.shape
    rows, columns, length, count = keys.shape
    distance = np.full(-(-count // _VECTOR) * _VECTOR, _BARRED, np.float32)
    ranks, last = distance.view(np.uint32), ACTIVE_ATOMS - 1
    number = np.uint32((1 << int(np.ceil(np.log2(len(ranks))))) - 1)
    for row in range(rows):
        for column in range(columns):
            key, first = keys[row, column], (row * columns + column) * count
            for y in range(max(row - reach, 0), min(row + reach + 1, height)):
                for x in range(max(column - reach, 0), min(column + reach + 1, width)):
                    if not asking[y, x] or (reach and y == row and x == column):
                        continue
                    for n in range(count):
                        distance[n] = penalties[n]
                    for k in range(0, length, 4):
                        qa, qb = queries[y, x, k], queries[y, x, k + 1]
                        qc, qd = queries[y, x, k + 2], queries[y, x, k + 3]
                        for n in range(count):
                            da, db = np.float32(key[k, n]) - qa, np.float32(key[k + 1, n]) - qb
                            dc, dd = np.float32(key[k + 2, n]) - qc, np.float32(key[k + 3, n]) - qd
                            distance[n] += da * da + db * db + dc * dc + dd * dd
                    for n in range(len(ranks)):
                        ranks[n] = np.uint32(ranks[n] & ~number) | np.uint32(n)
                    floor = np.uint32(0)
                    while True:
                        # What lies below the floor wraps around to the top.
                        above = np.uint32(0xFFFFFFFF)
                        for n in range(len(ranks)):
                            above = min(above, np.uint32(ranks[n] - floor))
                        rank = np.uint32(above + floor)
                        if rank < floor or rank >= gaps[y, x, last]:
                            break
                        at = last
                        while at > 0 and gaps[y, x, at - 1] > rank:
                            gaps[y, x, at] = gaps[y, x, at - 1]
                            nearest[y, x, at] = nearest[y, x, at - 1]
                            at -= 1
                        gaps[y, x, at], nearest[y, x, at] = rank, first + (rank & number)
                        floor = np.uint32(rank + 1)
