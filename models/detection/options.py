"""What a user may set when training. This module imports no numerical library."""
# ruff: noqa: RUF009

import math
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from ..errors import UsageError


class Method(StrEnum):
    AUTO = "auto"
    SPARSE = "sparse"
    DEEP = "deep"
    PAPER = "paper"
    ORIGINAL = "original"

    @property
    def as_printed(self) -> bool:
        """The paper's own methods: no alignment, no colour and no local codes."""
        return self in (Method.PAPER, Method.ORIGINAL)


DEFAULT_METHOD = Method.AUTO


class Side(StrEnum):
    """Which threshold with at least η regions equation (4) takes: the lowest or the highest."""

    RISING = "rising"
    FALLING = "falling"


def _option(default: Any, help_text: str) -> Any:
    return field(default=default, metadata={"help": help_text})


@dataclass(frozen=True, kw_only=True)
class Options:
    """A detector's settings. Build them with `Options.of`, which knows each method's defaults."""

    method: Method = _option(Method.SPARSE, "How to detect defects.")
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
        None, "Defects whose longer side is shorter than this do not reject."
    )
    min_defect_mm: float | None = _option(
        None, "The smallest defect that rejects, in millimetres; needs the pixel size."
    )
    pixel_size_mm: float | None = _option(None, "The width of one pixel on the part.")
    max_atoms: int = _option(69, "The most images that the full-resolution dictionary holds.")
    keep: bool = _option(False, "Keep training images that stand out from the rest.")

    @classmethod
    def of(cls, method: str = DEFAULT_METHOD, **given: Any) -> "Options":
        """The defaults of `method`, overridden by each value given that is not None."""
        unknown = set(given) - {each.name for each in fields(cls)}
        if unknown:
            raise UsageError(f"unknown option: {', '.join(sorted(unknown))}")
        chosen = _member(Method, "method", method)
        values = _DEFAULTS[chosen] | {k: v for k, v in given.items() if v is not None}
        if "threshold_side" in values:
            values["threshold_side"] = _member(Side, "threshold_side", values["threshold_side"])
        return cls(method=chosen, **values)

    def __post_init__(self) -> None:
        require_ranges(self, _RANGES)
        if self.min_size_px > self.max_size_px:
            raise UsageError(
                f"min_size_px {self.min_size_px} is above max_size_px {self.max_size_px}"
            )
        if self.min_defect_mm is not None and self.pixel_size_mm is None:
            raise UsageError("min_defect_mm needs pixel_size_mm")
        if self.min_defect_mm is not None and self.min_defect_px is not None:
            raise UsageError("give min_defect_px or min_defect_mm, not both")
        if not self.method.as_printed and self.resolution is not None:
            raise UsageError("resolution is for the methods paper and original")
        if self.method is Method.ORIGINAL:
            if self.resolution is None or self.resolution > MAX_GRID:
                raise UsageError(
                    f"original solves a linear program over every output pixel, which takes too "
                    f"long at resolution {self.resolution}: use at most {MAX_GRID}, or the "
                    "method paper"
                )
        elif self.grid > MAX_GRID:
            raise UsageError(f"grid must be at most {MAX_GRID}, not {self.grid}")

    @property
    def solved_grid(self) -> int:
        """The side of equation (1)'s image: for `original`, the output itself."""
        if self.method is Method.ORIGINAL and self.resolution is not None:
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

_DEFAULTS: dict[Method, dict[str, Any]] = {
    **{
        method: {"threshold_side": Side.FALLING, "min_regions": 4, "max_size_px": 100_000}
        for method in (Method.AUTO, Method.SPARSE, Method.DEEP)
    },
    Method.PAPER: {"grid": 5, "sparsity": 0.1, "min_regions": 1000},
    Method.ORIGINAL: {"resolution": 64, "sparsity": 0.1},
}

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
}


def require_ranges(options: object, ranges: Ranges) -> None:
    for name, (kind, low, high) in ranges.items():
        value = getattr(options, name)
        is_number = isinstance(value, (int, kind)) and not isinstance(value, bool)
        if value is not None and not (is_number and low <= value <= high):
            number = "a whole number" if kind is int else "a number"
            raise UsageError(f"{name} must be {number} from {low} to {high}, not {value!r}")


def _member(choices: type[StrEnum], name: str, value: str) -> Any:
    try:
        return choices(value)
    except ValueError:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}") from None
