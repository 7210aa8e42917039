"""What a detector hands back. This module imports no numerical library."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np


class Verdict(StrEnum):
    PASS = "pass"
    REJECT = "reject"
    ERROR = "error"


@dataclass(frozen=True)
class Region:
    """A defect's box in the inspected image's own pixels. A score of 1.0 is the limit."""

    x: int
    y: int
    width: int
    height: int
    area_px: int
    score: float
    type: str | None = None
    confidence: float | None = None
    outline: "np.ndarray | None" = field(default=None, repr=False, compare=False)
    """Booleans of shape (height, width): the pixels of the box that belong to the defect."""


@dataclass(frozen=True)
class Pose:
    """How far the part's centre lies from the recipe's, and its clockwise turn."""

    shift_x_px: float = 0.0
    shift_y_px: float = 0.0
    turn_deg: float = 0.0


@dataclass(frozen=True)
class Inspection:
    """One image's result. A reject has at least one region, worst first.

    A pass has none, unless they were all typed as false alarms and the user lets those pass.
    """

    verdict: Verdict
    score: float
    regions: tuple[Region, ...] = ()
    reason: str | None = None
    """Why the frame as a whole was rejected: black, blurred, another part and so on."""
    pose: Pose = Pose()
    brightness: float = 1.0
    """Mean grey level as a multiple of the training images' median."""


@dataclass(frozen=True)
class Outlier:
    """A training image that stood out from the rest."""

    index: int
    name: str
    score: float
    reason: str


@dataclass(frozen=True)
class Sensitivity:
    """The smallest planted spot of one contrast that the recipe rejects nine times in ten."""

    contrast: int
    """Grey levels out of 255."""
    size_px: int | None
    """None when no size that was tried is seen."""


@dataclass(frozen=True)
class TrainingReport:
    """What training found. `dataclasses.asdict` makes it ready for JSON."""

    images: int
    distinct_images: int
    """Images that set the limit, with each group of near duplicates counted once."""
    atoms: int
    outliers: tuple[Outlier, ...]
    """Left out of the atoms and the limit, unless `Options.keep`."""
    false_reject_range: tuple[float, float]
    """A 90% interval for the share of good parts that the limit rejects."""
    sensitivity: tuple[Sensitivity, ...]
    scores: tuple[float, ...]
    """Leave-one-out score, brightness and pose of each image kept: the baseline for drift."""
    brightness: tuple[float, ...]
    poses: tuple[Pose, ...]
    warnings: tuple[str, ...] = ()
    choice: str | None = None
    """Why `auto` took the method that it did."""
    weights: str | None = None
    """The name of the network of `deep`."""
