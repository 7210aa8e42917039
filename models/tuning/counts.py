"""What equation (3) marks at each threshold that a search can choose, against the truth.

A search needs N_c(t) only from either end up to the first t with enough regions. Labelling runs
of pixels at those few thresholds skips the noisy middle, where a whole table spends its time.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numba import njit

from ..detection.threshold import LEVELS
from .records import Rule

_BLOCK = 32


@dataclass(frozen=True)
class Truth:
    """A truth mask, summed over the camera's pixels that each output pixel stands for."""

    row_edges: np.ndarray
    column_edges: np.ndarray
    """Output column x covers the camera's columns from entry x up to entry x + 1."""
    running: np.ndarray
    """(height, width + 1): the defect pixels to the left of each column, row by row."""
    defect_px: int
    clean_px: int

    @classmethod
    def of(cls, mask: np.ndarray, output_shape: tuple[int, ...]) -> "Truth":
        """`mask` is boolean. The output is enlarged to its shape by nearest neighbour."""
        rows, columns = (
            np.searchsorted(nearest_cells(side, cells), np.arange(cells + 1))
            for side, cells in zip(mask.shape, output_shape, strict=True)
        )
        running = np.zeros((len(rows) - 1, len(columns)), np.int32)
        # Rows without a defect are never written, so they cost no memory.
        for row in np.unique(np.searchsorted(rows, np.flatnonzero(mask.any(1)), "right") - 1):
            summed = mask[rows[row] : rows[row + 1]].sum(0).cumsum()
            running[row] = np.concatenate(([0], summed))[columns]
        defect_px = int(np.count_nonzero(mask))
        return cls(rows, columns, running, defect_px, mask.size - defect_px)


def nearest_cells(side_px: int, cells: int) -> np.ndarray:
    """The output cell that holds the centre of each of the camera's rows or columns."""
    return (2 * np.arange(side_px) + 1) * cells // (2 * side_px)


def count_by_threshold(
    levels: np.ndarray,
    truth: Truth,
    *,
    min_size_px: int,
    max_size_px: int,
    rules: Collection[Rule],
    most_regions: int,
) -> np.ndarray:
    """(3, 256) int64: N_c(t), the camera's pixels that are marked, and those truly defective.

    A threshold that none of `rules` can choose with η ≤ `most_regions` may be left at zero.
    """
    every = Rule.UNIVERSAL in rules
    return _count(
        np.ascontiguousarray(levels),
        (truth.row_edges, truth.column_edges, truth.running),
        (min_size_px, max_size_px),
        levels.size + 1 if every else most_regions,
        every or Rule.RISING in rules,
        Rule.FALLING in rules,
    )


_PARENT, _LEFT, _RIGHT, _TOP, _BOTTOM, _AREA, _TRUE = range(7)


@njit(nogil=True, cache=True)
def _count(
    levels: np.ndarray,
    truth: tuple[np.ndarray, np.ndarray, np.ndarray],
    sizes: tuple[int, int],
    enough: int,
    rising: bool,
    falling: bool,
) -> np.ndarray:
    height, width = levels.shape
    blocks = np.empty((height, (width + _BLOCK - 1) // _BLOCK, 2), np.uint8)
    for y in range(height):
        for block in range(blocks.shape[1]):
            pixels = levels[y, block * _BLOCK : (block + 1) * _BLOCK]
            low = high = pixels[0]
            for index in range(pixels.size):
                low, high = min(low, pixels[index]), max(high, pixels[index])
            blocks[y, block, 0], blocks[y, block, 1] = low, high
    # Runs that start a region never touch each other, which bounds their number.
    regions = np.empty((((height + 1) // 2) * ((width + 1) // 2), 7), np.int32)
    table = np.zeros((3, LEVELS), np.int64)
    lowest, highest = 1, int(np.int64(blocks.max()))
    while rising and lowest <= highest:
        _label(levels, blocks, lowest, truth, sizes, regions, table)
        lowest += 1
        if table[0, lowest - 1] >= enough:
            break
    while falling and lowest <= highest:
        _label(levels, blocks, highest, truth, sizes, regions, table)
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
    threshold: int,
    truth: tuple[np.ndarray, np.ndarray, np.ndarray],
    sizes: tuple[int, int],
    regions: np.ndarray,
    table: np.ndarray,
) -> None:
    """Join the runs into 8-connected regions, and fill the table's column for `threshold`."""
    row_edges, column_edges, running = truth
    height, width = levels.shape
    edges, edges_above = np.empty(width + 2, np.int32), np.empty(width + 2, np.int32)
    owners, owners_above = np.empty(width, np.int32), np.empty(width, np.int32)
    born = runs_above = 0
    for y in range(height):
        runs = _find_runs(levels[y], blocks[y], threshold, edges)
        rows, defective, first = row_edges[y + 1] - row_edges[y], running[y, width] > 0, 0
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
