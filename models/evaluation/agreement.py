"""An attribute agreement study: do repeated shots of a part get one verdict, and the right one?"""

from collections.abc import Sequence
from dataclasses import dataclass

from .measures import Rate, rate_of


@dataclass(frozen=True)
class ShotPart:
    defective: bool
    """The reference: what the part is known to be."""
    rejected: tuple[bool, ...]
    """For each shot of it."""

    @property
    def wrong_shots(self) -> int:
        return sum(each != self.defective for each in self.rejected)


@dataclass(frozen=True)
class Agreement:
    """Of the parts that were shot more than once."""

    repeatability: Rate
    """Parts whose shots all have one verdict."""
    with_reference: Rate
    """Parts whose shots are all right."""
    kappa_within: float | None
    """Fleiss' kappa among the shots of a part. None if every shot has the same verdict."""
    kappa_reference: float | None
    """Cohen's kappa of each shot against the reference. None if both are always the same."""
    shots: tuple[tuple[int, int], tuple[int, int]]
    """Rows: good and defective parts. Columns: shots that passed and that were rejected."""


def error_rate(parts: Sequence[ShotPart], *, defective: bool) -> Rate:
    """Escapes, or else false rejects. One wrong shot makes a part wrong.

    Shots of one part are not independent, so an interval over shots would be too narrow.
    """
    chosen = [part for part in parts if part.defective == defective]
    return rate_of(sum(part.wrong_shots > 0 for part in chosen), len(chosen))


def study_agreement(parts: Sequence[ShotPart]) -> Agreement | None:
    """None if no part was shot twice."""
    if not (parts := [part for part in parts if len(part.rejected) > 1]):
        return None

    def row(defective: bool) -> tuple[int, int]:
        shots = [each for part in parts if part.defective == defective for each in part.rejected]
        return len(shots) - sum(shots), sum(shots)

    table = row(False), row(True)
    return Agreement(
        repeatability=rate_of(sum(len(set(part.rejected)) == 1 for part in parts), len(parts)),
        with_reference=rate_of(sum(not part.wrong_shots for part in parts), len(parts)),
        kappa_within=_fleiss_kappa(parts),
        kappa_reference=_cohen_kappa(*table[0], *table[1]),
        shots=table,
    )


def _fleiss_kappa(parts: Sequence[ShotPart]) -> float | None:
    """For two categories, in the form that allows each part its own number of shots."""
    counts = [(sum(part.rejected), len(part.rejected)) for part in parts]
    rejects, shots = map(sum, zip(*counts, strict=True))
    if rejects in (0, shots):
        return None
    within = sum(x * (m - x) / m for x, m in counts) / (shots - len(parts))
    return 1 - within / (rejects / shots * (1 - rejects / shots))


def _cohen_kappa(a: int, b: int, c: int, d: int) -> float | None:
    """Of the table [[a, b], [c, d]]."""
    by_chance = (a + b) * (b + d) + (a + c) * (c + d)
    return 2 * (a * d - b * c) / by_chance if by_chance else None
