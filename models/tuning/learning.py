"""Drive searches with the tables at hand. The job system and `learn` share this step."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from ..errors import UsageError
from .holdout import NEGLIGIBLE_GAIN
from .options import TuningOptions
from .records import Candidate, Round, Trial, best_of
from .scoring import Table, Tables, score_image
from .search import Search, start_searches

if TYPE_CHECKING:
    from ..detection.detector import Detector


@dataclass(frozen=True)
class Advance:
    """How far the searches got without a new table."""

    searches: tuple[Search, ...]
    rounds: tuple[Round, ...]
    accuracies: tuple[list[list[float]], ...]
    """By round, then by candidate, then by image."""
    wanted: dict[int, list[float]]
    """The values of λ that each image must be scored at next. Empty once all searches end."""

    @property
    def reach(self) -> int:
        """The highest η that the `wanted` tables must answer."""
        return max((search.reach for search in self.searches if not search.finished), default=0)

    @property
    def best(self) -> Trial | None:
        """The best so far and, once nothing is `wanted`, the answer."""
        return best_of(
            best_of([search.best, None if search.finished else search.leader])
            for search in self.searches
        )


def answers(tables: Tables, sparsity: float, image: int, reach: int) -> bool:
    """Whether the image needs no new table at this λ for any η up to `reach`."""
    table = tables.get(sparsity, {}).get(image)
    return table is not None and table.reach >= reach


def run_ahead(
    searches: Sequence[Search],
    images: Sequence[int],
    tables: Tables,
    *,
    beta: float,
    rounds_done: int = 0,
) -> Advance:
    """Play every round that the tables answer: each one over η, and any over known values of λ."""
    reached, rounds, accuracies = [], [], []
    wanted: defaultdict[int, set[float]] = defaultdict(set)
    for search in searches:
        while candidates := search.candidates:
            missing = [
                (image, sparsity)
                for sparsity in {candidate.sparsity for candidate in candidates}
                for image in images
                if not answers(tables, sparsity, image, search.reach)
            ]
            for image, sparsity in missing:
                wanted[image].add(sparsity)
            if missing:
                break
            scores = [
                [tables[candidate.sparsity][image].accuracy(candidate, beta) for image in images]
                for candidate in candidates
            ]
            means = list(map(fmean, scores))
            trials = tuple(map(Trial, candidates, means))
            number = rounds_done + len(rounds) + 1
            rounds.append(Round(number, search.iteration, search.parameter, trials))
            accuracies.append(scores)
            search = search.after(means)
        reached.append(search)
    by_image = {image: sorted(wanted[image]) for image in sorted(wanted)}
    return Advance(tuple(reached), tuple(rounds), tuple(accuracies), by_image)


def faster_rival(best: Trial, own_sparsity: float, options: TuningOptions) -> Candidate | None:
    """The answer with the recipe's own λ, if that is higher and within the range asked for.

    A lower λ uses more atoms and slows every inspection, yet Algorithm 2 gives it every tie.
    """
    if best.candidate.sparsity < own_sparsity <= (options.max_sparsity or own_sparsity):
        return replace(best.candidate, sparsity=own_sparsity)
    return None


def worth_keeping(best: Trial, rival: Candidate | None, tables: Tables, beta: float) -> Candidate:
    """The answer, unless it gains next to nothing on its `faster_rival`."""
    if rival is not None:
        accuracy = fmean(table.accuracy(rival, beta) for table in tables[rival.sparsity].values())
        if best.accuracy - accuracy < NEGLIGIBLE_GAIN:
            return rival
    return best.candidate


def learn(
    detector: "Detector",
    images: Sequence[np.ndarray],
    truths: Sequence[np.ndarray],
    options: TuningOptions | None = None,
) -> tuple[Trial, list[Round]]:
    """Algorithm 1 in this process, on all the images given: its answer, and every round.

    `truths` are boolean (H, W). Train again with `options.applied(detector.options, candidate)`
    to use the answer.
    """
    if not images or len(images) != len(truths):
        raise UsageError(f"give a mask for each image, not {len(truths)} for {len(images)}")
    options = (options or TuningOptions()).settled(detector.options)
    searches = start_searches(detector.options, options)
    tables: dict[float, dict[int, Table]] = {}
    rounds: list[Round] = []
    while True:
        step = run_ahead(
            searches, range(len(images)), tables, beta=options.beta, rounds_done=len(rounds)
        )
        searches = step.searches
        rounds += step.rounds
        if not step.wanted:
            assert step.best is not None
            return step.best, rounds
        for index, sparsities in step.wanted.items():
            known = [held[index] for held in tables.values() if index in held]
            scored = score_image(
                detector,
                images[index],
                truths[index],
                sparsities,
                options,
                reach=step.reach,
                known=known,
            )
            for sparsity, table in scored:
                tables.setdefault(sparsity, {})[index] = table
