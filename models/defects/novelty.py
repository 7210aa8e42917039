"""Whether a crop resembles the type that the forest gives it.

A forest votes for some type however strange its input. So each type keeps reference vectors and a
limit, set from how far its own crops lie from their nearest neighbours.
"""

import math
from dataclasses import dataclass

import numba
import numpy as np

_MAX_REFERENCES = 400
_MIN_SCALE = 0.02
_PRIOR_CROPS = 3
_MAX_DEVIATIONS = 8
"""No single feature counts for more, so that one which barely varied in training can't rule."""
_QUANTILE = 0.9
"""Any higher, and a type's few oddest crops would set its limit."""
_HEADROOM = 1.7


def feature_scale(features: np.ndarray) -> np.ndarray:
    """Each column's deviation, kept above zero: the unit of standardised features."""
    return np.maximum(features.std(axis=0), _MIN_SCALE)


@dataclass(frozen=True, eq=False)
class Novelty:
    references: np.ndarray
    """float32 (M, F), sorted by type."""
    starts: np.ndarray
    """(K + 1,): where each type's references start."""
    scales: np.ndarray
    """float32 (K, F)."""
    limits: np.ndarray
    """(K,)."""

    @classmethod
    def fit(cls, features: np.ndarray, classes: np.ndarray) -> tuple["Novelty", np.ndarray]:
        """Also return, for each row, whether it is novel to its type when it is itself left out."""
        overall = feature_scale(features) ** 2
        references, scales, limits = [], [], []
        novel = np.zeros(len(features), bool)
        for index in range(classes.max() + 1):
            # Copies of a crop would be each other's neighbours, and shrink the limit to nothing.
            own, rows = np.unique(features[classes == index], axis=0, return_inverse=True)
            count = len(own)
            variance = count * feature_scale(own) ** 2 + _PRIOR_CROPS * overall
            scale = np.sqrt(variance / (count + _PRIOR_CROPS))
            chosen = np.random.default_rng(0).permutation(count)[:_MAX_REFERENCES]
            kept = own[chosen]
            places = dict(zip(chosen.tolist(), range(len(kept)), strict=True))
            nearest = np.ones(count)
            for row in range(count if count > 1 else 0):
                nearest[row] = _nearest(own[row], kept, scale, places.get(row, -1), 0.0)
            # Few crops show little of a type's range, so they get more room.
            limit = max(float(np.quantile(nearest, _QUANTILE)), 0.7) * (_HEADROOM + 1 / count)
            novel[classes == index] = (nearest > limit)[rows]
            references.append(kept)
            scales.append(scale)
            limits.append(limit)
        starts = np.cumsum([0, *map(len, references)])
        return cls(np.concatenate(references), starts, np.array(scales), np.array(limits)), novel

    def is_novel(self, features: np.ndarray, index: int) -> bool:
        """Whether one vector is unlike the type numbered `index`."""
        own = self.references[self.starts[index] : self.starts[index + 1]]
        limit = self.limits[index]
        return _nearest(features, own, self.scales[index], -1, limit) > limit


@numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _nearest(
    vector: np.ndarray, references: np.ndarray, scale: np.ndarray, without: int, near: float
) -> float:
    """The distance to the nearest reference but `without`, or to the first that is `near`."""
    least = float(_MAX_DEVIATIONS)
    for row in range(len(references)):
        total = np.float32(0)
        for column in range(len(vector)):
            deviation = (references[row, column] - vector[column]) / scale[column]
            total += min(deviation * deviation, np.float32(_MAX_DEVIATIONS**2))
        if row != without:
            least = min(least, math.sqrt(total / len(vector)))
        if least <= near:
            break
    return least
