"""What a trained detector holds, and the maps that it makes of a view."""

from collections.abc import Sequence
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
from .view import View, Viewer

_LEVEL_WEIGHTS = (1.0, 0.5)
_LOCAL_BLUR_CELLS = 0.8


class Source(Enum):
    PIXELS = auto()
    """Equation (2)'s residual, on a grid over the canvas."""
    MARGIN = auto()
    """Spots outside the canvas, on the unaligned image at the fine scale."""
    LOCAL = auto()
    """The residual of the local codes, on a grid over the canvas."""


@dataclass(frozen=True)
class Layer:
    """One map of evidence, and the value in it that rejects."""

    source: Source
    values: np.ndarray
    limit: float

    @cached_property
    def peak(self) -> float:
        """The highest value, as a multiple of the limit."""
        return float(self.values.max()) / self.limit


@dataclass(frozen=True)
class Coders:
    """The stages that reconstruct a view. Without codebooks they are the paper's two steps."""

    viewer: Viewer
    dictionary: Dictionary
    codebooks: tuple[Codebook, ...] = ()
    network: Network | None = None

    def pixel_errors(self, view: View, code: np.ndarray) -> list[np.ndarray]:
        residual = self.dictionary.residual(self.viewer, view, code)
        if not self.codebooks:
            return [magnitude(smooth(residual))]
        return split_bands(self.viewer, residual)

    def local_errors(self, features: Sequence[np.ndarray], without: int = -1) -> list[np.ndarray]:
        return [
            cv2.GaussianBlur(book.error(level, without), (5, 5), _LOCAL_BLUR_CELLS)
            for book, level in zip(self.codebooks, features, strict=True)
        ]


@dataclass(frozen=True)
class Spreads:
    """Empty for the paper's methods, which judge the residual in grey levels."""

    pixels: tuple[Spread, ...] = ()
    local: tuple[Spread, ...] = ()

    def of_pixels(self, errors: list[np.ndarray]) -> list[np.ndarray]:
        if not self.pixels:
            return errors
        return [spread.deviations(e) for spread, e in zip(self.pixels, errors, strict=True)]

    def of_local(self, viewer: Viewer, errors: Sequence[np.ndarray]) -> np.ndarray:
        """The levels' deviations added up on the finest grid."""
        total = np.zeros(errors[0].shape, np.float32)
        for spread, error, weight in zip(self.local, errors, _LEVEL_WEIGHTS, strict=True):
            total += weight * cv2.resize(spread.deviations(error), total.shape[::-1])
        roi = viewer.roi_on(total.shape)
        return np.maximum(total if roi is None else total * roi, 0)


@dataclass(frozen=True)
class Limits:
    pixels: tuple[float, ...]
    local: float | None = None
    margin: float | None = None

    def scaled(self, scale: float) -> "Limits":
        local, margin = (limit and limit * scale for limit in (self.local, self.margin))
        return Limits(tuple(limit * scale for limit in self.pixels), local, margin)


@dataclass(frozen=True)
class Model:
    coders: Coders
    spreads: Spreads
    limits: Limits

    def pixel_layers(self, view: View, code: np.ndarray) -> list[Layer]:
        """The layers that depend on α."""
        maps = self.spreads.of_pixels(self.coders.pixel_errors(view, code))
        return [Layer(Source.PIXELS, *pair) for pair in zip(maps, self.limits.pixels, strict=True)]

    def other_layers(self, view: View, without: int = -1) -> list[Layer]:
        viewer, limits, layers = self.coders.viewer, self.limits, []
        if limits.local is not None:
            features = features_of(view.small, self.coders.network)
            errors = self.coders.local_errors(features, without)
            layers.append(Layer(Source.LOCAL, self.spreads.of_local(viewer, errors), limits.local))
        if limits.margin is not None and (spots := margin_spots(viewer, view)) is not None:
            layers.append(Layer(Source.MARGIN, spots, limits.margin))
        return layers


def features_of(small: np.ndarray, network: Network | None) -> list[np.ndarray]:
    return describe(small) if network is None else network.describe(small)


def cells_of(viewer: Viewer, view: View, grid: int) -> np.ndarray:
    """The x of equation (1)."""
    if viewer.reference is not None:
        return downsample(view.small, grid)
    return downsample(view.fine if viewer.roi is None else view.fine * viewer.roi, grid)
