"""The choices of synthesis. This module imports no numerical library."""

from dataclasses import dataclass

from ..errors import UsageError

METHODS = ("textured", "paper")
REGRESSIONS = ("elastic-net", "least-squares")
MAX_COUNT = 1000
"""The most samples of one pair in one run."""


@dataclass(frozen=True, kw_only=True)
class SynthesisOptions:
    method: str = "textured"
    """"paper" is the method as printed; "textured" factors out orientation and keeps grain."""
    regression: str = "elastic-net"
    side_px: int = 32
    """n: the side of an eigenimage."""
    variance_share: float = 0.95
    """γ of equation (5)."""
    mixing: float = 0.5
    """α of equation (15)."""

    def __post_init__(self) -> None:
        for name, holds, wanted in (
            ("method", self.method in METHODS, " or ".join(METHODS)),
            ("regression", self.regression in REGRESSIONS, " or ".join(REGRESSIONS)),
            ("side_px", 4 <= self.side_px <= 256, "from 4 to 256"),
            ("variance_share", 0 < self.variance_share <= 1, "above 0 and at most 1"),
            ("mixing", 0 <= self.mixing <= 1, "from 0 to 1"),
        ):
            if not holds:
                raise UsageError(f"{name} must be {wanted}, not {getattr(self, name)!r}")


def check_count(count: int) -> None:
    if not 1 <= count <= MAX_COUNT:
        raise UsageError(f"the count of samples must be from 1 to {MAX_COUNT}, not {count}")
