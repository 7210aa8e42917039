"""A linear classifier on each cell: is what the atoms leave of it like a defect?

The length of a residual cannot tell a thread that is broken from one that lies a little aside. Its
direction can, and simulated defects are enough to learn which directions matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...stored import stored

FOLDS = 2

_REGULARISATION = 0.003


@dataclass(frozen=True)
class Coded:
    """One level of one image: arrays of (height, width, ·)."""

    features: np.ndarray
    residual: np.ndarray
    """Whitened, and without its signs."""
    error: np.ndarray
    """(height, width): the residual's length."""

    @classmethod
    def of(cls, features: np.ndarray, left: np.ndarray, whitening: np.ndarray | None) -> "Coded":
        """`left` is what the atoms leave of `features`, and may be overwritten."""
        if whitening is not None:
            left = (left.reshape(-1, left.shape[2]) @ whitening).reshape(left.shape)
        error = np.sqrt(np.einsum("ijk,ijk->ij", left, left))
        return cls(features, np.abs(left, out=left), error)

    def faded(self, share: float) -> "Coded":
        return Coded(self.features, self.residual * share, self.error * share)

    def inputs(self) -> tuple[np.ndarray, ...]:
        return self.residual, self.features, np.log(self.error + np.float32(1e-3))[..., None]


@stored("cell classifier", "weights bias")
@dataclass(frozen=True)
class CellClassifier:
    weights: np.ndarray
    """For each level in turn, those of `Coded.inputs`."""
    bias: float

    @classmethod
    def fit(cls, rows: np.ndarray, defective: np.ndarray) -> "CellClassifier":
        """From `rows_at` of good and defective cells."""
        from sklearn.linear_model import LogisticRegression

        mean, deviation = rows.mean(axis=0), rows.std(axis=0) + np.float32(1e-6)
        model = LogisticRegression(
            C=_REGULARISATION, class_weight="balanced", solver="newton-cholesky", tol=1e-3
        )
        model.fit(((rows - mean) / deviation).astype(np.float64), defective)
        weights = (model.coef_[0] / deviation).astype(np.float32)
        return cls(weights, float(np.ravel(model.intercept_)[0] - mean @ weights))

    @classmethod
    def mean(cls, fits: "Sequence[CellClassifier]") -> "CellClassifier":
        weights = np.mean([fit.weights for fit in fits], axis=0)
        return cls(weights, float(np.mean([fit.bias for fit in fits])))

    def rescaled(self, zero: float, scale: float) -> "CellClassifier":
        return CellClassifier(self.weights * np.float32(scale), (self.bias - zero) * scale)

    def odds(self, levels: Sequence[Coded]) -> np.ndarray:
        """The log odds of a defect, on the first level's grid."""
        total, start = np.full(levels[0].error.shape, self.bias, np.float32), 0
        for level in levels:
            own = np.zeros(level.error.shape, np.float32)
            for values in level.inputs():
                length = values.shape[2]
                weights, start = self.weights[start : start + length], start + length
                own += (values.reshape(-1, length) @ weights).reshape(own.shape)
            total += cv2.resize(own, total.shape[::-1])
        return total


def rows_at(levels: Sequence[Coded], cells: np.ndarray) -> np.ndarray:
    """The classifier's inputs at flat `cells` of the first level's grid, interpolated."""
    shape, columns = levels[0].error.shape, []
    for level in levels:
        taps = []
        for at, fine, coarse in zip(
            np.unravel_index(cells, shape), shape, level.error.shape, strict=True
        ):
            place = np.clip((at + 0.5) * coarse / fine - 0.5, 0, coarse - 1)
            low, share = place.astype(int), (place % 1).astype(np.float32)[:, None]
            taps.append(((low, 1 - share), (np.minimum(low + 1, coarse - 1), share)))
        for values in level.inputs():
            columns.append(sum(values[y, x] * (v * u) for y, v in taps[0] for x, u in taps[1]))
    return np.hstack(columns)
