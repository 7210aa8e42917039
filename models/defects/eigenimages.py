"""Principal components of equally sized images: the paper's section 2.1."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Eigenimages:
    mean: np.ndarray
    """μ: (n, n, channels)."""
    basis: np.ndarray
    """EI_rs of equation (7): (r, n, n, channels), orthonormal."""

    @classmethod
    def fit(cls, images: np.ndarray, *, variance_share: float) -> "Eigenimages":
        """Keep the fewest components of (N, n, n, channels) that hold `variance_share`, γ."""
        mean = images.mean(axis=0)
        centred = (images - mean).reshape(len(images), -1).astype(np.float64)  # Equation (1)
        # Equation (2), by way of the N×N products in place of the n²×n² covariance.
        values, vectors = np.linalg.eigh(centred @ centred.T)
        values, vectors = values[::-1], vectors[:, ::-1]
        values = values[values > max(values[0] * 1e-10, 1e-6)]
        # Equation (5)
        count = min(
            np.searchsorted(values.cumsum(), variance_share * values.sum()) + 1, len(values)
        )
        basis = (vectors[:, :count] / np.sqrt(values[:count])).T @ centred  # Equation (7)
        return cls(mean, basis.reshape(count, *mean.shape).astype(np.float32))

    def project(self, images: np.ndarray) -> np.ndarray:
        """Equations (3), (4) and (6): the coefficients C_s, (N, r)."""
        return np.tensordot(images - self.mean, self.basis, ((1, 2, 3), (1, 2, 3)))

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """Equation (19) as printed: an image's difference from `mean`."""
        return np.tensordot(coefficients.astype(np.float32), self.basis, 1)
