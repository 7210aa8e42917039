"""Algorithm 3, with its work done once: a table for each α, in which every η is a look-up."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..detection.options import Side
from ..detection.regions.threshold import adaptive_threshold, open_and_close
from ..evaluation.measures import accuracy_from_counts
from .counts import Truth, count_by_threshold
from .options import TuningOptions
from .records import Candidate, Rule

if TYPE_CHECKING:
    from ..detection.detector import Detector

_SIDES = {Rule(side): side for side in Side}


@dataclass(frozen=True, eq=False)
class Table:
    """How one image's residual under one α agrees with the truth, threshold by threshold."""

    code_digest: str
    """The same for equal α, which is piecewise constant in λ."""
    counts: np.ndarray
    """(3, 256), from `count_by_threshold`."""
    defect_px: int
    clean_px: int
    reach: int
    """The highest η that `counts` can answer."""

    def accuracy(self, candidate: Candidate, beta: float) -> float:
        """Equation (4) for T, then equation (5) for the mask of equation (3)."""
        threshold = candidate.cut
        if candidate.rule is not Rule.UNIVERSAL:
            threshold = adaptive_threshold(self.counts[0], candidate.cut, _SIDES[candidate.rule])
        return self.accuracy_at(threshold, beta)

    def accuracy_at(self, threshold: int, beta: float) -> float:
        """A threshold of zero marks nothing."""
        _, marked, true = self.counts[:, threshold].tolist()
        sizes = self.defect_px, self.clean_px
        return float(accuracy_from_counts(true, marked - true, *sizes, beta=beta))


def score_image(
    detector: "Detector",
    image: np.ndarray,
    truth: np.ndarray,
    sparsities: Iterable[float],
    options: TuningOptions,
    *,
    reach: int,
    known: Iterable[Table] = (),
) -> Iterator[tuple[float, Table]]:
    """The table for each λ, one at a time, so that the caller can stop between them.

    Args:
        truth: booleans (H, W), all false for a good part.
        reach: the highest η to be looked up.
        known: this image's tables under the same options, to reuse where α is equal.
    """
    recipe = options.applied(detector.options)
    tables = {table.code_digest: table for table in known if table.reach >= reach}
    view, summed = detector.view(image), None
    for sparsity in sparsities:
        code = detector.code(view, sparsity)
        # The solver reaches one vertex by different paths, which differ in the last digits.
        digest = hashlib.sha256(code.astype(np.float32).tobytes()).hexdigest()[:32]
        if digest not in tables:
            levels = open_and_close(detector.levels(view, code), recipe.kernel_size_px)
            summed = summed or Truth.of(truth, levels.shape)
            counts = count_by_threshold(
                levels,
                summed,
                min_size_px=recipe.min_size_px,
                max_size_px=recipe.max_size_px,
                rules=options.rules(recipe.method),
                most_regions=reach,
            )
            tables[digest] = Table(digest, counts, summed.defect_px, summed.clean_px, reach)
        yield sparsity, tables[digest]


Tables = Mapping[float, Mapping[int, Table]]
"""By λ, then by the image's number."""
