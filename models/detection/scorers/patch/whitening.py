"""Scaling each direction of a residual by how little good images leave in it."""

from collections.abc import Sequence

import numpy as np

_FLOOR = 0.02
"""Of the mean variance."""


def whitenings(residuals: Sequence[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The matrix for new images, and one for each of `residuals` that is fitted without it.

    An image that helped to fit its own matrix would score low. With ten images that halves the
    scores, and so the limit. All the matrices give coordinates along the same axes.
    """
    rows = (each.reshape(-1, each.shape[2]) for each in residuals)
    covariances = [each.T @ each / len(each) for each in rows]
    total = np.array(covariances, np.float64).sum(axis=0)
    axes = np.linalg.eigh(total)[1]

    def whitening(covariance: np.ndarray) -> np.ndarray:
        variances, directions = np.linalg.eigh(covariance)
        scales = np.sqrt(variances.clip(0) + _FLOOR * abs(variances.mean()) + 1e-12)
        return (directions / scales @ directions.T @ axes).astype(np.float32)

    others = [whitening((total - own) / (len(covariances) - 1)) for own in covariances]
    return whitening(total / len(covariances)), others
