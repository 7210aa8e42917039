"""What every scorer does: fit on good images, turn an image into maps, and own their limits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..network import Network
from ..options import Options
from ..preprocess.prepared import Prepared, Preprocessor

Progress = Callable[[float, str], object]
"""Takes the share done, and the stage."""

Labelled = Sequence[tuple[Prepared, np.ndarray | None]]
"""Bad parts, each with its defects' cover of the small image if that is known."""

NO_IMAGE = -1
"""As `without`: no training image is left out."""


class Grid(Enum):
    """Where a map lies, and so how the defects in it are outlined."""

    RESIDUAL = auto()
    """Over the canvas. Outlines come from equation (2)'s residual at every pixel."""
    FRAME = auto()
    """Over the unaligned image, at the fine scale."""
    CELLS = auto()
    """Over the canvas, and coarse. A sharper outline of the same defect is preferred."""


@dataclass(frozen=True)
class ScoreMap:
    """
    Attributes:
        limit: the value that rejects, as calibrated.
        muted: cube the values below that limit. It changes no verdict, but keeps pixel noise from
            hiding what another scorer sees in a part that nearly fails.
        scale: the user's factor on the limit, by which every heat is divided.
        blur_cells: how far it smears a small defect.
    """

    grid: Grid
    values: np.ndarray
    limit: float
    muted: bool = False
    scale: float = 1.0
    blur_cells: float = 0.0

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

    def to_image(self, image: Prepared) -> np.ndarray:
        """The matrix from this map to the image as it was given."""
        if self.grid is Grid.FRAME:
            return image.canvas.from_fine
        return image.to_image @ image.matrix @ image.canvas.from_grid(self.values.shape)


class GoodImages(Protocol):
    """What training lends to a scorer. Images go by number; `without` takes the same numbers."""

    @property
    def options(self) -> Options: ...

    @property
    def preprocessor(self) -> Preprocessor: ...

    @property
    def network(self) -> Network | None: ...

    @property
    def numbers(self) -> Sequence[int]: ...

    @property
    def memo(self) -> dict[Any, Any]:
        """For work worth keeping: a scorer is fitted again when images have been left out."""
        ...

    def prepared(self, number: int) -> Prepared:
        """To save memory, it may lack its `levels`."""
        ...

    def with_photo(self, number: int) -> Prepared:
        """`prepared` with its `levels`, which is slower."""
        ...

    def covering(self, count: int) -> list[int]:
        """Up to `count` images that are like all the others between them."""
        ...

    def with_defects(self, count: int) -> Iterator[tuple[int, Callable[..., Any]]]:
        """An image's number, and a function that paints simulated defects on a copy of it.

        The function takes a shape, and returns the picture and the defects' mask in that shape.
        """
        ...


class Scorer(Protocol):
    """A `stored` frozen dataclass, whose `limits` training fills in."""

    @property
    def limits(self) -> tuple[float, ...]:
        """One for each of its maps."""
        ...

    @classmethod
    def fit(cls, good: GoodImages, progress: Progress) -> "Fit | None":
        """None if it has nothing to add for this part."""
        ...

    def maps(self, image: Prepared, without: int = NO_IMAGE) -> list[ScoreMap]:
        """The evidence of defects, with the training image `without` left out of the model."""
        ...


@dataclass(frozen=True)
class Fit:
    scorer: Scorer
    peaks: np.ndarray
    """(images, maps): each good image's highest values, with that image left out of the model."""
    floor: float
    """No limit is lower."""
    supporting: bool = False
    """Its maps are muted, and get a small share of the false rejects. It is for plain defects
    that are too small for another scorer, and specks of dust on good parts look like those."""
    teach: "Callable[[Labelled, Progress], tuple[Fit, np.ndarray]] | None" = None
    """If it can learn real defects: gives the fit with one more map, and that map's peak on each
    of the bad parts by cross-validation."""


def within(progress: Progress, start: float, end: float) -> Progress:
    """Progress for a step that takes up this stretch of the whole."""
    return lambda share, stage: progress(start + share * (end - start), stage)
