"""What a search tries and finds. This module imports no numerical library."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Rule(StrEnum):
    """How T is chosen: by equation (4) on one side of N_c(t), or the same for every image."""

    RISING = "rising"
    FALLING = "falling"
    UNIVERSAL = "universal"

    @property
    def parameter(self) -> str:
        """The detector's option that the rule's whole number sets."""
        return "threshold" if self is Rule.UNIVERSAL else "min_regions"

    @property
    def symbol(self) -> str:
        return "T" if self is Rule.UNIVERSAL else "η"


@dataclass(frozen=True)
class Candidate:
    rule: Rule
    sparsity: float
    """λ."""
    cut: int
    """η, or T itself under the universal rule."""

    def __str__(self) -> str:
        side = "" if self.rule is Rule.UNIVERSAL else f" {self.rule}"
        return f"λ {self.sparsity:g}, {self.rule.symbol} {self.cut}{side}"


@dataclass(frozen=True)
class Trial:
    """A candidate and its mean accuracy, by equation (5)."""

    candidate: Candidate
    accuracy: float


@dataclass(frozen=True)
class Round:
    """One pass of Algorithm 2's loop."""

    number: int
    """Counted from 1 through the whole run."""
    iteration: int
    """The pass of Algorithm 1's loop that it belongs to, counted from 1."""
    parameter: str
    """The option that varies: `sparsity`, `min_regions` or `threshold`."""
    trials: tuple[Trial, ...]

    @property
    def rule(self) -> Rule:
        return self.trials[0].candidate.rule

    def to_json(self) -> dict[str, Any]:
        candidates = [
            {
                "sparsity": trial.candidate.sparsity,
                self.rule.parameter: trial.candidate.cut,
                "accuracy": trial.accuracy,
            }
            for trial in self.trials
        ]
        return {
            "number": self.number,
            "rule": self.rule.value,
            "iteration": self.iteration,
            "parameter": self.parameter,
            "candidates": candidates,
        }


def best_of(trials: Iterable[Trial | None]) -> Trial | None:
    """The most accurate, and of equals the first."""
    return max(filter(None, trials), key=lambda trial: trial.accuracy, default=None)
