"""From features to eigenimage coefficients: the paper's section 2.2."""

from dataclasses import dataclass

import numba
import numpy as np

from .novelty import feature_scale

_PENALTIES = 20
_PENALTY_RANGE = 100
"""The largest penalty over the smallest: glmnet's choice for fewer samples than features."""
_SEARCH_TOLERANCE = 1e-3
_FINAL_TOLERANCE = 1e-9
_MAX_SWEEPS = 20_000


@dataclass(frozen=True, eq=False)
class Regression:
    """Equation (8), Y = Xβ, on standardised features."""

    centre: np.ndarray
    scale: np.ndarray
    """(F,) each: what standardises a feature vector."""
    intercepts: np.ndarray
    """(outputs,): the first row of β in equation (11)."""
    weights: np.ndarray
    """(F, outputs): its other rows."""
    penalties: np.ndarray
    """(outputs,): λ; zero for least squares."""

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Equations (17) and (18)."""
        return self.intercepts + (features - self.centre) / self.scale @ self.weights


def standardise(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X of equation (9) without its column of ones, and the centre and scale that gave it."""
    features = features.astype(np.float64)
    centre, scale = features.mean(axis=0), feature_scale(features)
    return (features - centre) / scale, centre, scale


def least_squares(features: np.ndarray, outputs: np.ndarray) -> Regression:
    """Equations (12) and (13) for (N, F) and (N, outputs).

    XᵀX has no inverse with fewer samples than features, so this is the solution of least norm.
    """
    x, centre, scale = standardise(features)
    means = outputs.mean(axis=0, dtype=np.float64)
    weights = np.linalg.lstsq(x, outputs - means, rcond=1e-10)[0]
    return Regression(centre, scale, means, weights, np.zeros(len(means)))


def elastic_net(features: np.ndarray, outputs: np.ndarray, *, mixing: float = 0.5) -> Regression:
    """Equations (14) to (16), with `mixing` as α.

    Each output gets the penalty λ with the least leave-one-out absolute error.
    """
    x, centre, scale = standardise(features)
    y = outputs.astype(np.float64)
    grid = penalty_grid(x, y, mixing=mixing)
    errors = leave_one_out_errors(x, y, grid, mixing=mixing)
    penalties = grid[np.arange(len(grid)), errors.argmin(axis=1)]
    weights = _paths(x, y, penalties[:, None], mixing, _FINAL_TOLERANCE)[:, 0].T
    return Regression(centre, scale, y.mean(axis=0), weights, penalties)


def penalty_grid(x: np.ndarray, y: np.ndarray, *, mixing: float) -> np.ndarray:
    """(outputs, penalties), falling from the least λ that leaves every weight zero."""
    largest = np.abs(x.T @ (y - y.mean(axis=0))).max(axis=0) / (len(x) * max(mixing, 1e-3))
    return np.outer(np.maximum(largest, 1e-12), np.geomspace(1, 1 / _PENALTY_RANGE, _PENALTIES))


def leave_one_out_errors(
    x: np.ndarray, y: np.ndarray, grid: np.ndarray, *, mixing: float
) -> np.ndarray:
    """The paper's risk: mean absolute error for each output and penalty of `grid`."""
    errors = np.zeros(grid.shape)
    for row in range(len(x)):
        rest_x, rest_y = np.delete(x, row, axis=0), np.delete(y, row, axis=0)
        paths = _paths(rest_x, rest_y, grid, mixing, _SEARCH_TOLERANCE)
        change = paths @ (x[row] - rest_x.mean(axis=0))
        errors += np.abs(change - (y[row] - rest_y.mean(axis=0))[:, None])
    return errors / len(x)


def _paths(
    x: np.ndarray, y: np.ndarray, grid: np.ndarray, mixing: float, tolerance: float
) -> np.ndarray:
    """Weights (outputs, penalties, F). One Gram matrix serves every output and penalty."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    gram, covariances = x.T @ x / len(x), y.T @ x / len(x)
    limits = tolerance * y.std(axis=0)
    return _descend(gram, covariances, np.ascontiguousarray(grid), float(mixing), limits)


@numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _descend(
    gram: np.ndarray, covariances: np.ndarray, grid: np.ndarray, mixing: float, limits: np.ndarray
) -> np.ndarray:
    """Coordinate descent with covariance updates; each penalty starts from the one before."""
    count = len(gram)
    paths = np.zeros((grid.shape[0], grid.shape[1], count))
    for output in range(grid.shape[0]):
        weights = np.zeros(count)
        slopes = covariances[output].copy()
        for step in range(grid.shape[1]):
            lasso, ridge = grid[output, step] * mixing, grid[output, step] * (1 - mixing)
            for _ in range(_MAX_SWEEPS):
                largest = 0.0
                for feature in range(count):
                    old = weights[feature]
                    if old == 0 and abs(slopes[feature]) <= lasso:
                        continue
                    pull = slopes[feature] + gram[feature, feature] * old
                    shrunk = max(pull - lasso, 0.0) + min(pull + lasso, 0.0)
                    weights[feature] = shrunk / (gram[feature, feature] + ridge + 1e-300)
                    change = weights[feature] - old
                    for other in range(count):
                        slopes[other] -= change * gram[feature, other]
                    largest = max(largest, abs(change))
                if largest <= limits[output]:
                    break
            for feature in range(count):
                paths[output, step, feature] = weights[feature]
    return paths
