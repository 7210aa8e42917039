"""What a user may set when training. This module imports no numerical library."""
# ruff: noqa: RUF009

import math
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from ..errors import UsageError
from .methods import DEFAULT_METHOD, METHODS, Method
from .stored import stored


class Side(StrEnum):
    """Which threshold with at least η regions equation (4) takes: the lowest or the highest."""

    RISING = "rising"
    FALLING = "falling"


def _option(default: Any, help_text: str) -> Any:
    return field(default=default, metadata={"help": help_text})


@stored(
    "options",
    "method grid sparsity min_regions threshold_side threshold min_size_px max_size_px "
    "kernel_size_px resolution false_reject_rate min_defect_px min_defect_mm pixel_size_mm "
    "max_atoms keep time_budget_ms",
)
@dataclass(frozen=True, kw_only=True)
class Options:
    """A detector's settings. Build them with `Options.of`, which knows each method's defaults."""

    method: str = _option("sparse", "How to detect defects.")
    grid: int = _option(
        10, "Cells along each side of the small image on which equation (1) is solved."
    )
    sparsity: float = _option(1.0, "λ of equation (1); larger values use fewer atoms.")
    min_regions: int = _option(
        1, "η of equation (4), the regions that the adaptive threshold must find."
    )
    threshold_side: Side = _option(
        Side.RISING, "Whether equation (4) takes the lowest such threshold or the highest."
    )
    threshold: int = _option(20, "The universal T of the method original, in grey levels.")
    min_size_px: int = _option(
        0, "D_l, the least longer side of a region in the paper's mask; it changes no verdict."
    )
    max_size_px: int = _option(
        1000,
        "D_u, the greatest longer side of a region in the paper's mask; it changes no verdict.",
    )
    kernel_size_px: int = _option(
        0, "S_k, the square that opens and closes the paper's mask; 0 turns that off."
    )
    resolution: int | None = _option(
        None, "Side of the square output image of the methods paper and original."
    )
    false_reject_rate: float = _option(0.01, "The share of good parts that the limit may reject.")
    min_defect_px: float | None = _option(
        None, "Defects that are shorter than this, at any angle, are allowed."
    )
    min_defect_mm: float | None = _option(
        None, "The smallest defect that rejects, in millimetres; needs the pixel size."
    )
    pixel_size_mm: float | None = _option(None, "The width of one pixel on the part.")
    max_atoms: int = _option(69, "The most images that the full-resolution dictionary holds.")
    keep: bool = _option(False, "Keep training images that stand out from the rest.")
    time_budget_ms: float = _option(
        500.0, "A slower, stronger network is tried only if it takes at most this long an image."
    )

    @classmethod
    def of(cls, method: str = DEFAULT_METHOD, **given: Any) -> "Options":
        """The defaults of `method`, overridden by each value given that is not None."""
        unknown = set(given) - {each.name for each in fields(cls)}
        if unknown:
            raise UsageError(f"unknown option: {', '.join(sorted(unknown))}")
        defaults = METHODS[_one_of(METHODS, "method", method)].defaults
        return cls(
            method=method, **{**defaults, **{k: v for k, v in given.items() if v is not None}}
        )

    def __post_init__(self) -> None:
        _one_of(METHODS, "method", self.method)
        side = Side(_one_of(list(Side), "threshold_side", self.threshold_side))
        object.__setattr__(self, "threshold_side", side)
        require_ranges(self, _RANGES)
        if self.min_size_px > self.max_size_px:
            raise UsageError(
                f"min_size_px {self.min_size_px} is above max_size_px {self.max_size_px}"
            )
        if self.min_defect_mm is not None and self.pixel_size_mm is None:
            raise UsageError("min_defect_mm needs pixel_size_mm")
        if self.min_defect_mm is not None and self.min_defect_px is not None:
            raise UsageError("give min_defect_px or min_defect_mm, not both")
        if not self.steps.as_printed and self.resolution is not None:
            raise UsageError("resolution is for the methods paper and original")
        if self.steps.one_step:
            if self.resolution is None or self.resolution > MAX_GRID:
                raise UsageError(
                    f"original solves a linear program over every output pixel, which takes too "
                    f"long at resolution {self.resolution}: use at most {MAX_GRID}, or the "
                    "method paper"
                )
        elif self.grid > MAX_GRID:
            raise UsageError(f"grid must be at most {MAX_GRID}, not {self.grid}")

    @property
    def steps(self) -> Method:
        """The method's entry in the table."""
        return METHODS[self.method]

    @property
    def solved_grid(self) -> int:
        """The side of equation (1)'s image: for `original`, the output itself."""
        if self.steps.one_step and self.resolution is not None:
            return self.resolution
        return self.grid

    @property
    def max_sparsity(self) -> float:
        """The top of λ's search range. With unit atoms, λ ≥ √p forces α = 0."""
        return float(self.solved_grid)

    @property
    def smallest_defect_px(self) -> float:
        """The smallest defect that rejects, whichever unit it was given in."""
        if self.min_defect_mm is not None and self.pixel_size_mm is not None:
            return self.min_defect_mm / self.pixel_size_mm
        return self.min_defect_px or 0.0


MAX_GRID = 160

Ranges = dict[str, tuple[type, float, float]]
"""Each option's kind of number, and its least and greatest value."""

_RANGES: Ranges = {
    "grid": (int, 2, math.inf),
    "sparsity": (float, 1e-6, 1e6),
    "min_regions": (int, 1, 10**9),
    "threshold": (int, 1, 255),
    "min_size_px": (int, 0, 10**6),
    "max_size_px": (int, 1, 10**6),
    "kernel_size_px": (int, 0, 255),
    "resolution": (int, 5, 16_384),
    "false_reject_rate": (float, 1e-6, 0.5),
    "min_defect_px": (float, 0, 10**6),
    "min_defect_mm": (float, 0, 10**6),
    "pixel_size_mm": (float, 1e-9, 10**6),
    "max_atoms": (int, 2, 1000),
    "time_budget_ms": (float, 0, 10**6),
}


def require_ranges(options: object, ranges: Ranges) -> None:
    for name, (kind, low, high) in ranges.items():
        value = getattr(options, name)
        is_number = isinstance(value, (int, kind)) and not isinstance(value, bool)
        if value is not None and not (is_number and low <= value <= high):
            number = "a whole number" if kind is int else "a number"
            raise UsageError(f"{name} must be {number} from {low} to {high}, not {value!r}")


def _one_of(choices: Collection[str], name: str, value: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value
