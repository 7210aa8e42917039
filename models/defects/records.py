"""What goes into learning types, and what comes out. This module imports no numerical library."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..detection.records import Inspection
from ..errors import UsageError

if TYPE_CHECKING:
    import numpy as np

UNKNOWN = "unknown"
"""The type of a crop unlike any that was learned."""
FALSE_ALARM = "false alarm"
"""The type of a region that is no defect: the paper's "false positives from segmentation"."""


class TooFewSamplesError(UsageError):
    """A pair of types that has too few real crops to synthesise from."""


@dataclass(frozen=True)
class Example:
    """A crop and its true type."""

    image: "np.ndarray" = field(repr=False, compare=False)
    type: str
    name: str = ""
    """Where it came from, for messages and for showing beside a sample."""
    synthetic: bool = False
    """A synthesised crop that a user labelled: it teaches the forest and joins no score."""


@dataclass(frozen=True)
class Typing:
    """What the classifier makes of one crop. `dataclasses.asdict` makes it ready for JSON."""

    type: str
    """A learned type, or `UNKNOWN`."""
    confidence: float
    """The probability of `type`; 0 for `UNKNOWN`."""
    probabilities: dict[str, float]
    features: tuple[float, ...] = field(repr=False)
    """In the order of `features.FEATURE_NAMES`."""


@dataclass(frozen=True)
class TypedInspection:
    """An inspection whose regions have their `type` and `confidence`."""

    inspection: Inspection
    typings: tuple[Typing, ...]
    """One for each region that the detector found, in order, even if the part now passes."""


@dataclass(frozen=True)
class Scores:
    """How well real crops were typed. `dataclasses.asdict` makes it ready for JSON."""

    accuracy: float
    """The share typed rightly. An answer of `UNKNOWN` is wrong."""
    crops: int
    types: tuple[str, ...]
    confusion: tuple[tuple[int, ...], ...]
    """A row per true type; a column per answer, in the order of `types` and then `UNKNOWN`."""
    out_of_bag: bool
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sample:
    """A synthesised image, and how that very image is typed."""

    image: "np.ndarray" = field(repr=False, compare=False)
    """uint8, grey or RGB. Save it without loss (PNG), or its probabilities change."""
    pair: tuple[str, str]
    typing: Typing
    on_boundary: bool
    """Whether it meets the 5% rule for `pair`."""
