"""What equation (3) marks at each threshold that a search can choose, against the truth."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..detection.options import Side
from ..detection.regions.threshold import region_table
from .records import Rule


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
    sides = [Side.RISING] if every else [side for side in Side if Rule(side) in rules]
    return region_table(
        levels,
        (truth.row_edges, truth.column_edges, truth.running),
        min_size_px=min_size_px,
        max_size_px=max_size_px,
        sides=sides,
        enough_regions=None if every else most_regions,
    )
