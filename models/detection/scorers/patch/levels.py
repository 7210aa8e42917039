"""One level of a backbone's features, and how its cells are rebuilt and judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from ...stored import stored
from ..spread import Spread
from .classifier import Coded
from .codebook import Codebook


class Backbone(Protocol):
    """A `stored` frozen dataclass."""

    @property
    def smooth(self) -> bool:
        """Whether its features already take in the cells around them."""
        ...

    def input_shape(self, canvas: tuple[int, int]) -> tuple[int, int]: ...

    def describe(self, picture: np.ndarray) -> list[np.ndarray]:
        """Arrays of (height, width, features) for a float32 picture, finest first."""
        ...


@stored("patch level", "codebook centre_weight basis whitening smoothing_cells spread weight")
@dataclass(frozen=True)
class Level:
    codebook: Codebook
    centre_weight: int | None
    """Features are averaged over 3×3 cells, by the taps (1, this, 1). None leaves them as is."""
    basis: np.ndarray | None = None
    """The principal directions to which long features are reduced."""
    whitening: np.ndarray | None = None
    smoothing_cells: float = 0.65
    """The σ by which errors are smoothed."""
    spread: Spread | None = None
    weight: float = 1.0

    def code(self, features: np.ndarray, without: int) -> Coded:
        """`features` are `condensed`."""
        return Coded.of(features, self.codebook.residual(features, without), self.whitening)

    def smoothed(self, coded: Coded) -> np.ndarray:
        return cv2.GaussianBlur(coded.error, (5, 5), self.smoothing_cells)


def condensed(
    features: np.ndarray, centre_weight: int | None, basis: np.ndarray | None
) -> np.ndarray:
    """A backbone's output as a level codes it."""
    if basis is not None:
        features = (features.reshape(-1, len(basis)) @ basis).reshape(*features.shape[:2], -1)
    if centre_weight is None:
        return features
    for _ in range(2):
        total = features * np.float32(centre_weight)
        total[1:] += features[:-1]
        total[:-1] += features[1:]
        total[1:-1] /= centre_weight + 2
        total[[0, -1]] /= centre_weight + 1
        features = total.swapaxes(0, 1)
    return np.ascontiguousarray(features)


def principal_directions(features: Sequence[np.ndarray], count: int) -> np.ndarray | None:
    """None if the features are no longer than `count`."""
    length = features[0].shape[2]
    if length <= count:
        return None
    covariance = np.cov(np.concatenate([each.reshape(-1, length) for each in features]).T)
    return np.ascontiguousarray(np.linalg.eigh(covariance)[1][:, -count:], np.float32)
