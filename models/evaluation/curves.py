"""Histograms of heat in fixed bins, and areas under the curves that they give."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

# A float32's top 16 bits make 128 bins to each doubling, with no logarithm to compute.
_LOWEST_HEAT, _HIGHEST_HEAT = 2.0**-10, 2.0**10
_FIRST_CODE = int(np.float32(_LOWEST_HEAT).view(np.uint32)) >> 16
BINS = 20 * 128 + 1


@dataclass(frozen=True)
class Histogram:
    """The stretch of the fixed bins that is not empty."""

    first_bin: int
    counts: tuple[float, ...]

    @classmethod
    def of(cls, counts: np.ndarray) -> "Histogram":
        """From an array with an entry for each of the `BINS`."""
        used = np.flatnonzero(counts)
        if not len(used):
            return cls(0, ())
        return cls(int(used[0]), tuple(counts[used[0] : used[-1] + 1].tolist()))


def heat_bins(heat: np.ndarray) -> np.ndarray:
    """The bin of each value. Neighbouring bins are less than 0.8% apart."""
    clipped = np.fmin(np.fmax(heat, _LOWEST_HEAT), _HIGHEST_HEAT).astype(np.float32, copy=False)
    return (clipped.view(np.int32) >> 16) - _FIRST_CODE


def total(histograms: Iterable[Histogram]) -> np.ndarray:
    """Their sum, with an entry for each of the `BINS`."""
    counts = np.zeros(BINS)
    for histogram in histograms:
        counts[histogram.first_bin :][: len(histogram.counts)] += histogram.counts
    return counts


def area_under_curve(
    negatives: np.ndarray, positives: np.ndarray, *, max_false_rate: float = 1.0
) -> float | None:
    """The mean true positive rate over false positive rates up to `max_false_rate`.

    Both arrays hold weights by rising score. None when either is empty of weight.
    """
    if not negatives.any() or not positives.any():
        return None
    widths, rises = negatives[::-1] / negatives.sum(), positives[::-1] / positives.sum()
    # Within one bin the curve is straight, so that a tie counts as half right.
    within = np.clip(max_false_rate - (np.cumsum(widths) - widths), 0, widths)
    share = np.divide(within, widths, out=np.zeros_like(widths), where=widths > 0)
    heights = np.cumsum(rises) - rises + rises * share / 2
    return min(1.0, float(within @ heights / max_false_rate))
