"""N_c(t): the 8-connected regions at or above a threshold, joined from runs of pixels.

Equation (4) needs N_c(t) only from either end up to the first t with enough regions. Labelling
those few thresholds skips the noisy middle, where a whole table would spend its time.
"""

import numpy as np
from numba import njit

LEVELS = 256

Weights = tuple[np.ndarray, np.ndarray, np.ndarray]
"""What a pixel adds to a region's two sums: as the first three fields of tuning's `Truth`."""

_BLOCK = 32
"""Pixels whose lowest and highest levels are kept, so that most thresholds pass over them."""
_PARENT, _LEFT, _RIGHT, _TOP, _BOTTOM, _AREA, _TRUE = range(7)


@njit(nogil=True, cache=True)
def count_runs(
    levels: np.ndarray,
    weights: Weights,
    sizes: tuple[int, int],
    lowest: int,
    enough: int,
    rising: bool,
    falling: bool,
) -> np.ndarray:
    """The kernel of `threshold.region_table`."""
    height, width = levels.shape
    blocks = np.empty((height, (width + _BLOCK - 1) // _BLOCK, 2), np.uint8)
    tops = np.zeros(height, np.uint8)
    for y in range(height):
        for block in range(blocks.shape[1]):
            pixels = levels[y, block * _BLOCK : (block + 1) * _BLOCK]
            low = high = pixels[0]
            for index in range(pixels.size):
                low, high = min(low, pixels[index]), max(high, pixels[index])
            blocks[y, block, 0], blocks[y, block, 1] = low, high
            tops[y] = max(tops[y], high)
    # Runs that start a region never touch each other, which bounds their number.
    regions = np.empty((((height + 1) // 2) * ((width + 1) // 2), 7), np.int32)
    table = np.zeros((3, LEVELS), np.int64)
    highest = int(np.int64(tops.max()))
    while rising and lowest <= highest:
        _label(levels, blocks, tops, lowest, weights, sizes, regions, table)
        lowest += 1
        if table[0, lowest - 1] >= enough:
            break
    while falling and lowest <= highest:
        _label(levels, blocks, tops, highest, weights, sizes, regions, table)
        highest -= 1
        if table[0, highest + 1] >= enough:
            break
    return table


@njit(nogil=True, cache=True, inline="always")
def _find_runs(row: np.ndarray, blocks: np.ndarray, threshold: int, edges: np.ndarray) -> int:
    """Write the start and the end of each run at or above `threshold`, and count the runs."""
    count = 0
    for block in range(len(blocks)):
        inside = count & 1
        if blocks[block, 0] >= threshold if inside else blocks[block, 1] < threshold:
            continue
        start = block * _BLOCK
        pixels = row[start : start + _BLOCK]
        for index in range(pixels.size):
            # No branch here: in noise it would be guessed wrong half of the time.
            above = int(pixels[index] >= threshold)
            edges[np.uint64(count)] = start + index
            count += above ^ inside
            inside = above
    edges[count] = row.size
    return (count + 1) // 2


@njit(nogil=True, cache=True)
def _label(
    levels: np.ndarray,
    blocks: np.ndarray,
    tops: np.ndarray,
    threshold: int,
    weights: Weights,
    sizes: tuple[int, int],
    regions: np.ndarray,
    table: np.ndarray,
) -> None:
    """Join the runs into 8-connected regions, and fill the table's column for `threshold`."""
    row_edges, column_edges, running = weights
    height, width = levels.shape
    edges, edges_above = np.empty(width + 2, np.int32), np.empty(width + 2, np.int32)
    owners, owners_above = np.empty(width, np.int32), np.empty(width, np.int32)
    born = runs_above = 0
    for y in range(height):
        if tops[y] < threshold:
            runs_above = 0
            continue
        runs = _find_runs(levels[y], blocks[y], threshold, edges)
        rows, defective, first = row_edges[y + 1] - row_edges[y], running[y, -1] > 0, 0
        for run in range(runs):
            start, end = edges[2 * run], edges[2 * run + 1]
            while first < runs_above and edges_above[2 * first + 1] < start:
                first += 1
            root, touching = -1, first
            while touching < runs_above and edges_above[2 * touching] <= end:
                other = owners_above[touching]
                touching += 1
                while regions[other, _PARENT] != other:
                    regions[other, _PARENT] = regions[regions[other, _PARENT], _PARENT]
                    other = regions[other, _PARENT]
                if root < 0:
                    root = other
                elif other != root:
                    # The older region takes in the younger, so its top stays right.
                    root, other = min(root, other), max(root, other)
                    regions[other, _PARENT] = root
                    regions[root, _LEFT] = min(regions[root, _LEFT], regions[other, _LEFT])
                    regions[root, _RIGHT] = max(regions[root, _RIGHT], regions[other, _RIGHT])
                    regions[root, _AREA] += regions[other, _AREA]
                    regions[root, _TRUE] += regions[other, _TRUE]
            if root < 0:
                root = born
                born += 1
                regions[root, _PARENT], regions[root, _TOP] = root, y
                regions[root, _LEFT], regions[root, _RIGHT] = start, end
                regions[root, _AREA] = regions[root, _TRUE] = 0
            owners[run] = root
            regions[root, _LEFT] = min(regions[root, _LEFT], start)
            regions[root, _RIGHT] = max(regions[root, _RIGHT], end)
            regions[root, _BOTTOM] = y + 1
            regions[root, _AREA] += rows * (column_edges[end] - column_edges[start])
            if defective:
                regions[root, _TRUE] += running[y, end] - running[y, start]
        edges, edges_above = edges_above, edges
        owners, owners_above, runs_above = owners_above, owners, runs
    for index in range(born):
        across = regions[index, _RIGHT] - regions[index, _LEFT]
        down = regions[index, _BOTTOM] - regions[index, _TOP]
        if regions[index, _PARENT] == index and sizes[0] <= max(across, down) <= sizes[1]:
            table[0, threshold] += 1
            table[1, threshold] += regions[index, _AREA]
            table[2, threshold] += regions[index, _TRUE]
