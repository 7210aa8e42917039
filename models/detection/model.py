"""What a trained detector holds, and the maps that it makes of a view."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import cv2
import numpy as np

from .bands import magnitude, smooth, split_bands
from .features import describe
from .local_code import Codebook
from .margin import margin_spots
from .network import Network
from .residual import Dictionary
from .sparse_code import downsample
from .spread import Spread
from .view import Small, View, Viewer

EDGE_LEVELS = DETAIL, STRUCTURE = 0, 1
NETWORK_LEVELS = EIGHTH, SIXTEENTH = 2, 3
"""The levels of features, by the numbers that recipes store."""


class Source(Enum):
    PIXELS = auto()
    """Equation (2)'s residual, on a grid over the canvas."""
    MARGIN = auto()
    """Spots outside the canvas, on the unaligned image at the fine scale."""
    LOCAL = auto()
    """The residual of the local codes, on a grid over the canvas."""


@dataclass(frozen=True)
class Layer:
    """One map of evidence.

    Attributes:
        limit: the value that rejects, as calibrated.
        muted: cube the values below that limit. It changes no verdict, but keeps pixel noise from
            hiding what the local codes see in a part that nearly fails.
        scale: the user's factor on the limit, by which every heat is divided.
    """

    source: Source
    values: np.ndarray
    limit: float
    muted: bool = False
    scale: float = 1.0

    def heat(self, values: np.ndarray) -> np.ndarray:
        """Values of this map on the common scale, where 1.0 rejects."""
        shares = values / np.float32(self.limit)
        if self.muted:
            shares = shares * np.square(np.minimum(shares, 1))
        return shares / np.float32(self.scale)

    @property
    def bar(self) -> float:
        """The value whose heat is 1.0."""
        return self.limit * (max(self.scale ** (1 / 3), self.scale) if self.muted else self.scale)

    @cached_property
    def peak(self) -> float:
        return float(self.heat(self.values.max()))


@dataclass(frozen=True)
class PixelStage:
    """The paper's two steps. Without spreads, the residual is judged in grey levels."""

    dictionary: Dictionary
    spreads: tuple[Spread, ...] = ()
    margin_limits: np.ndarray | None = None

    def errors(self, viewer: Viewer, view: View, code: np.ndarray) -> list[np.ndarray]:
        residual = self.dictionary.residual(viewer, view, code)
        if viewer.reference is None:
            return [magnitude(smooth(residual))]
        return split_bands(viewer, residual)

    def deviations(self, errors: list[np.ndarray]) -> list[np.ndarray]:
        """Overwrites `errors`."""
        for spread, error in zip(self.spreads, errors, strict=False):
            error *= spread.scale
        return errors


@dataclass(frozen=True)
class LocalStage:
    """Local codes on several levels of features."""

    levels: tuple[int, ...]
    weights: tuple[float, ...]
    codebooks: tuple[Codebook, ...]
    network: Network | None = None
    spreads: tuple[Spread, ...] = ()
    attention: np.ndarray | None = None
    """A weight for each cell, below 1 on a backdrop that gathers dust."""

    def features(self, small: Small) -> dict[int, np.ndarray]:
        return features_of(small, self.network, self.levels)

    def errors(self, features: Mapping[int, np.ndarray], without: int = -1) -> list[np.ndarray]:
        return [
            cv2.GaussianBlur(book.error(features[level], without), (5, 5), book.pooling_cells)
            for book, level in zip(self.codebooks, self.levels, strict=True)
        ]

    def deviations(self, viewer: Viewer, small: Small, errors: Sequence[np.ndarray]) -> np.ndarray:
        """The levels' deviations, added up on the finest grid."""
        total = np.zeros(errors[0].shape, np.float32)
        for spread, error, weight in zip(self.spreads, errors, self.weights, strict=True):
            total += weight * cv2.resize(spread.deviations(error), total.shape[::-1])
        for weights in (viewer.roi_on(total.shape), self.attention):
            if weights is not None:
                total *= weights
        return small.trusted(total).clip(0)


@dataclass(frozen=True)
class Model:
    viewer: Viewer
    pixels: PixelStage
    local: LocalStage | None
    limits: tuple[float, ...]
    """Of each pixel band, then of the margin and the local codes, where the model has them."""

    def pixel_layers(self, view: View, code: np.ndarray) -> list[Layer]:
        """The layers that depend on α."""
        maps = self.pixels.deviations(self.pixels.errors(self.viewer, view, code))
        pairs = zip(maps, self.limits, strict=False)
        return [Layer(Source.PIXELS, *pair, muted=self.local is not None) for pair in pairs]

    def other_layers(self, view: View, without: int = -1) -> list[Layer]:
        layers = []
        if self.local is not None:
            errors = self.local.errors(self.local.features(view.small), without)
            values = self.local.deviations(self.viewer, view.small, errors)
            layers.append(Layer(Source.LOCAL, values, self.limits[-1]))
        if self.pixels.margin_limits is not None:
            spots = margin_spots(self.viewer, view, self.pixels.margin_limits)
            if spots is not None:
                limit = self.limits[len(self.pixels.spreads)]
                layers.append(Layer(Source.MARGIN, spots, limit, muted=True))
        return layers


def features_of(
    small: Small, network: Network | None, levels: Collection[int]
) -> dict[int, np.ndarray]:
    features: dict[int, np.ndarray] = {}
    if min(levels) in EDGE_LEVELS:
        features.update(zip(EDGE_LEVELS, describe(small.image), strict=True))
    if network is not None:
        features.update(zip(NETWORK_LEVELS, network.describe(small.image), strict=True))
    return features


def cells_of(viewer: Viewer, view: View, grid: int) -> np.ndarray:
    """The x of equation (1)."""
    if viewer.reference is not None:
        return downsample(view.small.image, grid)
    return downsample(view.fine if viewer.roi is None else view.fine * viewer.roi, grid)
