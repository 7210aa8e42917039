"""Teaching a classifier with real defects, and cross-validating it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .classifier import CellClassifier, Coded, rows_at

_FOLDS = 4
_WORST_CELLS = 30
"""Inside a mask, which is often drawn generously."""
_UNMASKED_CELLS = 6
_GOOD_CELLS = 6000
_FADED = 0.6
"""Each defect also teaches at this strength, since those that escape are the faint ones."""
_WEIGHT = 2.0
"""Beside 1 for the untaught map, to which it is added."""


@dataclass(frozen=True)
class Example:
    """One image as the patch scorer sees it."""

    coded: Sequence[Coded]
    total: np.ndarray
    """The untaught map, before its cells are weighted."""
    weights: np.ndarray
    mask: np.ndarray | None = None
    """The cells that are defective, if it is a bad part with a label."""

    def worst_cells(self, odds: np.ndarray | float, count: int) -> np.ndarray:
        values = ((self.total + odds) * self.weights).ravel()
        cells = np.flatnonzero(self.weights if self.mask is None else self.weights * self.mask)
        return cells[np.argsort(-values[cells], kind="stable")[:count]]


def teach(
    good: Sequence[Example], bad: Sequence[Example], progress: Callable[[float], object]
) -> tuple[CellClassifier, list[np.ndarray]]:
    """The classifier, and the odds of each of `good` and `bad` by one that has not seen it.

    It is fitted twice. The second time it also meets the good cells that it mistook, and looks
    again for the defects in the images that have no mask.
    """
    rng, folds = np.random.default_rng(0), min(_FOLDS, len(bad), len(good))
    count, fits = _GOOD_CELLS // (3 * len(good)) + 1, []
    usual = [
        rows_at(each.coded, np.r_[each.worst_cells(0, count), _any_cells(each, count, rng)])
        for each in good
    ]
    for fold in range(folds):
        progress(fold / folds)
        seen_good, seen_bad = (
            [each for at, each in enumerate(group) if at % folds != fold] for group in (good, bad)
        )
        negatives = [rows for at, rows in enumerate(usual) if at % folds != fold]
        first = _fit(negatives, [_defect_rows(each, 0) for each in seen_bad], seen_good)
        for each in seen_good:
            negatives.append(rows_at(each.coded, each.worst_cells(first.odds(each.coded), count)))
        positives = [_defect_rows(each, first.odds(each.coded)) for each in seen_bad]
        fits.append(_fit(negatives, positives, seen_good))
    held_out = [
        fits[at % folds].odds(each.coded) for group in (good, bad) for at, each in enumerate(group)
    ]
    return CellClassifier.mean(fits), held_out


def _any_cells(example: Example, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(np.flatnonzero(example.weights), count)


def _defect_rows(example: Example, odds: np.ndarray | float) -> np.ndarray:
    count = _UNMASKED_CELLS if example.mask is None else _WORST_CELLS
    cells, faded = example.worst_cells(odds, count), [each.faded(_FADED) for each in example.coded]
    return np.concatenate([rows_at(example.coded, cells), rows_at(faded, cells)])


def _fit(
    negatives: list[np.ndarray], positives: list[np.ndarray], good: Sequence[Example]
) -> CellClassifier:
    defective = np.repeat([False, True], [sum(map(len, rows)) for rows in (negatives, positives)])
    fit = CellClassifier.fit(np.concatenate(negatives + positives), defective)
    odds = np.array([fit.odds(each.coded) for each in good[:24]])
    weights = np.array([each.weights for each in good[:24]])
    middle = float(np.median(odds[weights > 0]))
    usual_peak = float(np.median(((odds - middle) * weights).max(axis=(1, 2))))
    return fit.rescaled(middle, _WEIGHT / max(usual_peak, 1e-3))
