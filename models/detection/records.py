"""What a detector hands back. This module imports no numerical library."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING

from .stored import stored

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
    zone: str | None = None
    """Where it is not allowed, or else where most of it lies. None if the recipe has no zones."""
    length_px: float | None = None
    """The longest distance across it. Only a recipe with a specification measures this."""
    width_px: float | None = None
    """The shorter side of the smallest box around it, at any angle."""
    length_mm: float | None = None
    width_mm: float | None = None
    area_mm2: float | None = None
    zones: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """All that it touches."""
    found: "Region | None" = field(default=None, repr=False, compare=False)
    """As the maps outlined it, if it was measured since. Its type is decided from this box."""

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.width, self.height

    @property
    def length_text(self) -> str | None:
        """In millimetres if the pixel size is known."""
        if self.length_mm is not None:
            return f"{self.length_mm:.{2 if self.length_mm >= 0.1 else 3}f} mm"
        return None if self.length_px is None else f"{self.length_px:.0f} px"

    def moved(self, x: int, y: int) -> "Region":
        return replace(
            self, x=self.x + x, y=self.y + y, found=self.found and self.found.moved(x, y)
        )

    def described(self, zone: str | None, pixel_mm: float | None) -> "Region":
        if pixel_mm is None or self.length_px is None or self.width_px is None:
            return self if zone is None else replace(self, zone=zone)
        sizes = self.length_px * pixel_mm, self.width_px * pixel_mm, self.area_px * pixel_mm**2
        length, width, area = (float(f"{size:.5g}") for size in sizes)
        return replace(self, zone=zone, length_mm=length, width_mm=width, area_mm2=area)


@stored("pose", "shift_x_px shift_y_px turn_deg")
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
    allowed: tuple[Region, ...] = ()
    """The defects that a rule of the specification lets pass, worst first."""
    grade: str | None = None
    """Of a pass that needed a rule with a grade: the worst such grade."""


@stored("outlier", "index name score reason")
@dataclass(frozen=True)
class Outlier:
    """A training image that stood out from the rest."""

    index: int
    name: str
    score: float
    reason: str


@stored("sensitivity", "contrast size_px")
@dataclass(frozen=True)
class Sensitivity:
    """The smallest simulated spot of one contrast that the recipe rejects nine times in ten."""

    contrast: int
    """Grey levels out of 255."""
    size_px: int | None
    """None when no size that was tried is seen."""


@stored("tolerance", "brightness shift_px turn_deg scale")
@dataclass(frozen=True)
class Tolerance:
    """The light and pose within which good parts were seen to pass. None means any."""

    brightness: tuple[float, float]
    """The least and the most, as multiples of the usual."""
    shift_px: float | None
    turn_deg: float | None
    scale: tuple[float, float] | None

    def exceeded_by(self, brightness: float, pose: Pose, scale: float) -> str | None:
        """The reason to reject a frame that lies beyond it."""
        shift_px, (least, most) = math.hypot(pose.shift_x_px, pose.shift_y_px), self.brightness
        if not least <= brightness <= most:
            found = f"the light is too {'dim' if brightness < least else 'bright'}"
            found += f": {brightness:.0%} of the usual brightness"
            taken = f"{least:.0%} to {most:.0%}"
        elif self.shift_px is not None and shift_px > self.shift_px:
            found = f"the part lies {shift_px:.0f} pixels from its usual place"
            taken = f"up to {self.shift_px:.0f}"
        elif self.turn_deg is not None and abs(pose.turn_deg) > self.turn_deg:
            found = f"the part is turned by {abs(pose.turn_deg):.0f}°"
            taken = f"up to {self.turn_deg:.0f}°"
        elif self.scale is not None and not self.scale[0] <= scale <= self.scale[1]:
            found = f"the part appears at {scale:.0%} of its usual size"
            taken = f"{self.scale[0]:.0%} to {self.scale[1]:.0%}"
        else:
            return None
        return f"{found}, and this recipe takes {taken}"


@stored("test defects", "kind found total")
@dataclass(frozen=True)
class SelfTestCount:
    """How many simulated defects of one kind the recipe found."""

    kind: str
    found: int
    total: int


class Fitness(StrEnum):
    GOOD = "good"
    WEAK = "weak"
    UNFIT = "unfit"


@stored("finding", "cause next_step")
@dataclass(frozen=True)
class Finding:
    """Something that keeps a recipe from being good, in whole sentences."""

    cause: str
    next_step: str


@dataclass(frozen=True)
class LabelledDefect:
    """A photo of a bad part."""

    image: "np.ndarray"
    mask: "np.ndarray | None" = None
    """Booleans of the image's size. None if all that is known is that the part is bad."""
    name: str = "a labelled defect"


@stored("teaching", "defects used escapes_before escapes_after escape_range note")
@dataclass(frozen=True)
class Teaching:
    """What labelled defects did for a recipe. Each is judged by a scorer that has not seen it."""

    defects: int
    used: bool
    escapes_before: int
    escapes_after: int
    escape_range: tuple[float, float]
    """A 90% interval for the share of such defects that escape now."""
    note: str


@stored(
    "report",
    "images distinct_images atoms outliers false_reject_range sensitivity scores brightness poses "
    "warnings choice weights fitness self_test findings tolerance part teaching",
)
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
    fitness: str | None = None
    """A `Fitness`. None for a recipe that has had no self-test, whose limit may be too loose."""
    self_test: tuple[SelfTestCount, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Why it is weak or unfit, the gravest first."""
    tolerance: Tolerance | None = None
    part: str | None = None
    """What it takes for the part, in a sentence."""
    teaching: Teaching | None = None
