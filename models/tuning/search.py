"""Algorithms 1 and 2 as a state machine: give it accuracies, and it names the next candidates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from ..detection.options import Options
from .options import TuningOptions
from .records import Candidate, Rule, Trial, best_of

_WIDER, _WIDEST = 10, 10_000


@dataclass(frozen=True, kw_only=True)
class Search:
    """Where one search stands. It is finished once it has no `candidates`; `best` is its answer.

    Attributes:
        fixed: holds the value of the parameter that this round does not vary.
        low, high: this round's interval.
        iteration: N_m, the pass of Algorithm 1.
        narrowings: the rounds that this call of Algorithm 2 has finished.
        leader: the best that this call of Algorithm 2 has seen.
        reach: the highest η that this call of Algorithm 2 may try.
        widens: while the answer lies on the top of η's range, call Algorithm 2 again above it.
        best: the pair that the last whole pass of Algorithm 1 kept.
    """

    tolerance: float
    max_rounds: int
    steps: int
    sparsities: tuple[float, float]
    cuts: tuple[int, int]
    fixed: Candidate
    low: float
    high: float
    reach: int
    widens: bool
    varies_sparsity: bool = True
    iteration: int = 1
    narrowings: int = 0
    leader: Trial | None = None
    best: Trial | None = None
    finished: bool = False

    @property
    def parameter(self) -> str:
        return "sparsity" if self.varies_sparsity else self.fixed.rule.parameter

    @property
    def candidates(self) -> list[Candidate]:
        if self.finished:
            return []
        if self.varies_sparsity:
            return [replace(self.fixed, sparsity=value) for value in self._values()]
        return [replace(self.fixed, cut=int(value)) for value in self._values()]

    def after(self, accuracies: Sequence[float]) -> "Search":
        """Algorithm 2's loop, given the mean accuracy of each of `candidates`.

        It narrows the interval to the best two, or else returns to Algorithm 1.
        """
        trials = [Trial(*pair) for pair in zip(self.candidates, accuracies, strict=True)]
        # The sort is stable, so a tie goes to the lower value.
        top = sorted(range(len(trials)), key=lambda index: -accuracies[index])[:2]
        leader = best_of([self.leader, trials[top[0]]])
        assert leader is not None
        values = self._values()
        low, high = values[min(top)], values[max(top)]
        if (
            accuracies[top[0]] - accuracies[top[-1]] > self.tolerance
            and self.narrowings + 1 < self.max_rounds
            and (low, high) != (values[0], values[-1])
        ):
            return replace(self, low=low, high=high, narrowings=self.narrowings + 1, leader=leader)
        if self.varies_sparsity:  # Algorithm 1, line 5: η next, at the λ that was found
            return self._call(leader.candidate, *self.cuts, varies_sparsity=False)
        return self._end_iteration(leader)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Search":
        return _FROM_JSON.validate_python(data)

    def _values(self) -> list[float]:
        """Algorithm 2, line 5: N + 1 evenly spaced values, less any that repeat."""
        span = self.high - self.low
        spaced = [self.low + step / self.steps * span for step in range(self.steps + 1)]
        if self.varies_sparsity:
            # Rounded, an interval's ends are the very values that were scored a round earlier.
            return sorted({float(f"{value:.6g}") for value in spaced})
        return sorted({math.floor(value + 0.5) for value in spaced})

    def _call(
        self, fixed: Candidate, low: float, high: float, *, varies_sparsity: bool
    ) -> "Search":
        """Call Algorithm 2 afresh."""
        fresh = replace(self, fixed=fixed, low=low, high=high, narrowings=0, leader=None)
        return replace(fresh, varies_sparsity=varies_sparsity)

    def _end_iteration(self, found: Trial) -> "Search":
        """Algorithm 1's loop: go round again, or end with the better of the last two pairs."""
        gain = found.accuracy - (self.best.accuracy if self.best else 0.0)
        best = self.best if self.best and gain < 0 else found
        top = self.reach
        beyond = top > self.cuts[1]
        if gain > self.tolerance and self.iteration < self.max_rounds and not beyond:
            following = self._call(found.candidate, *self.sparsities, varies_sparsity=True)
            return replace(following, best=best, iteration=self.iteration + 1)
        if self.widens and best.candidate.cut == top < _WIDEST:
            following = self._call(best.candidate, top, _WIDER * top, varies_sparsity=False)
            return replace(following, best=best, reach=_WIDER * top)
        return replace(self, best=best, finished=True)


_FROM_JSON = TypeAdapter(Search)


def start_searches(recipe: Options, options: TuningOptions) -> tuple[Search, ...]:
    """Algorithm 1, line 1, once for each rule that is to be tried."""
    sparsities = (options.min_sparsity, options.top_sparsity(recipe))
    top = options.top_regions(recipe)

    def start(rule: Rule) -> Search:
        cuts, cut = (options.fewest_regions, top), top
        if rule is Rule.UNIVERSAL:
            cuts = (options.min_threshold, options.max_threshold)
            cut = min(max(recipe.threshold, cuts[0]), cuts[1])
        return Search(
            tolerance=options.tolerance,
            max_rounds=options.max_rounds,
            steps=options.steps,
            sparsities=sparsities,
            cuts=cuts,
            reach=cuts[1],
            widens=options.most_regions is None and rule is not Rule.UNIVERSAL,
            fixed=Candidate(rule, recipe.sparsity, cut),
            low=sparsities[0],
            high=sparsities[1],
        )

    return tuple(map(start, options.rules(recipe.method)))
