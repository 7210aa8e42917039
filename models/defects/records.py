"""What goes into learning types, and what comes out. This module imports no numerical library."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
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
MIN_CROPS_PER_TYPE = 3
"""For synthesis. A type can be learned from one."""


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
    """One for each region that the detector found, in order."""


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


def type_name(text: str) -> str:
    """A name as the user wrote it, but for "false alarm", which folders spell in many ways."""
    if re.fullmatch(r"false[ _-]?alarms?", text, re.IGNORECASE):
        return FALSE_ALARM
    return unicodedata.normalize("NFC", text)


def find_type(text: str, types: Sequence[str]) -> str:
    """The one of `types` that `text` names, or a `UsageError` that lists them."""
    if (name := type_name(text)) not in types:
        raise UsageError(f"there is no type {text!r}; the types are {', '.join(map(repr, types))}")
    return name


def pair_refusal(counts: Mapping[str, int]) -> str | None:
    """Why two types with these counts of real crops cannot be synthesised; None if they can."""
    if min(counts.values()) >= MIN_CROPS_PER_TYPE:
        return None
    found = " and ".join(f"{name!r} has {count}" for name, count in counts.items())
    return f"synthesis needs at least {MIN_CROPS_PER_TYPE} real crops of each type, but {found}"
