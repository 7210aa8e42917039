"""Whether a version is fit for the line, in the words that every way in shows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..detection.records import Finding, Fitness

_HEADLINES = {
    Fitness.GOOD: "This recipe is good.",
    Fitness.WEAK: "This recipe is weak: it can be used, but with care.",
    Fitness.UNFIT: "This recipe is unfit for use.",
}
_UNTESTED = Finding(
    "It was trained by Sparsight 0.2.0 or earlier, which set limits that let many real defects "
    "pass, and it has had no self-test.",
    "Train it again from its stored images, with `sparsight train RECIPE` or the button on its "
    "page in the dashboard.",
)
_NOT_EVALUATED = (
    "It has not been evaluated on real defects yet, so nobody knows how many it misses. "
    "`sparsight evaluate` measures that on labelled photos."
)


@dataclass(frozen=True)
class Assessment:
    """All in whole sentences."""

    headline: str
    findings: tuple[Finding, ...]
    """Why it is not good, the gravest first."""
    notes: tuple[str, ...]
    """What the self-test found, what it takes for the part, and what it tolerates."""
    caution: str | None
    """Until it has been evaluated on real defects."""


def assess(report: Mapping[str, Any], *, limit_scale: float, evaluated: bool) -> Assessment:
    """`report` holds the fields of a `TrainingReport`, of any release."""
    if not report.get("fitness"):
        return Assessment("This recipe's limit may be too loose.", (_UNTESTED,), (), None)
    return Assessment(
        _HEADLINES[Fitness(report["fitness"])],
        tuple(Finding(**each) for each in report["findings"]),
        tuple(_notes(report, limit_scale)),
        None if evaluated else _NOT_EVALUATED,
    )


def _notes(report: Mapping[str, Any], limit_scale: float) -> Iterator[str]:
    found, total = (sum(each[key] for each in report["self_test"]) for key in ("found", "total"))
    moved = "" if limit_scale == 1 else ", at the limit that training set and not the moved one"
    yield f"In its self-test it found {found} of {total} simulated defects{moved}."
    if report["part"]:
        yield report["part"]
    if report["tolerance"]:
        yield _tolerated(**report["tolerance"])


def _tolerated(
    brightness: tuple[float, float],
    shift_px: float | None,
    turn_deg: float | None,
    scale: tuple[float, float] | None,
) -> str:
    taken = [
        f"{brightness[0]:.0%} to {brightness[1]:.0%} of the usual brightness",
        "any position" if shift_px is None else f"a shift of up to {shift_px:.0f} pixels",
        "any angle" if turn_deg is None else f"a turn of up to {turn_deg:.0f}°",
        *([f"{scale[0]:.0%} to {scale[1]:.0%} of the usual size"] if scale else []),
    ]
    return f"It tolerates {', '.join(taken[:-1])} and {taken[-1]}."
