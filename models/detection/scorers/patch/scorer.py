"""The patch scorer: each cell rebuilt from good images, and judged by what is left over."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...backbones.edges import Edges
from ...heuristics import is_on
from ...preprocess.prepared import Prepared
from ...stored import stored
from ..protocol import NO_IMAGE, Fit, GoodImages, Grid, Progress, ScoreMap, within
from .classifier import CellClassifier, Coded
from .fitting import PatchFitter
from .levels import Backbone, Level, condensed

_SMOOTHING_CELLS = 1.0
_BLUR_CELLS = 3
_LEAST_SHARE_OF_DEFECT = 0.1
"""Of a plain defect's score. Parts that differ by sensor noise alone would otherwise get a limit
so low that a little more noise rejects them."""

_KEYS = "backbones shapes levels attention classifier smoothing_cells most_level limits"


@stored("patch scorer", _KEYS)
@dataclass(frozen=True)
class PatchScorer:
    """On colour and edges."""

    backbones: tuple[Backbone, ...]
    shapes: tuple[tuple[int, int], ...]
    """Of each backbone's input."""
    levels: tuple[Level, ...]
    """One for each output of the backbones. The first has the finest grid."""
    attention: np.ndarray
    """A weight for each cell."""
    classifier: CellClassifier | None = None
    smoothing_cells: float = 0.0
    most_level: float = 0.0
    """A part that is rougher all over has its median taken off, as far as good parts need it."""
    limits: tuple[float, ...] = ()

    @classmethod
    def fit(cls, good: GoodImages, progress: Progress) -> Fit:
        fitter = PatchFitter(good, cls._backbones(good), within(progress, 0, 0.3))
        levels, errors = fitter.measure(within(progress, 0.3, 0.5))
        classifier, totals = None, errors
        if is_on("classifier") and (taught := fitter.teach(errors, within(progress, 0.5, 1))):
            classifier, odds = taught
            totals = errors + odds
        medians = np.median(totals[:, fitter.attention >= 0.5], axis=1)
        scorer = cls(
            *(fitter.backbones, fitter.shapes, levels, fitter.attention, classifier),
            smoothing_cells=_SMOOTHING_CELLS * is_on("smoothing"),
            most_level=max(float(np.quantile(medians, 0.9)), 0.0) * is_on("levelling"),
        )
        peaks = [
            scorer._weighted(total, trust).max()
            for total, trust in zip(totals, fitter.trusts, strict=True)
        ]
        defects = [scorer._weighted(scorer._total(each), 1).max() for each in fitter.taught_with]
        floor = _LEAST_SHARE_OF_DEFECT * float(np.median(defects or 0)) * is_on("patch-floor")
        return Fit(scorer, np.array(peaks)[:, None], max(floor, 1e-3))

    def maps(self, image: Prepared, without: int = NO_IMAGE) -> list[ScoreMap]:
        outputs = (
            features
            for backbone, shape in zip(self.backbones, self.shapes, strict=True)
            for features in backbone.describe(image.preprocessor.reduced(image, shape))
        )
        coded = [
            level.code(condensed(features, level.centre_weight, level.basis), without)
            for level, features in zip(self.levels, outputs, strict=True)
        ]
        values = self._weighted(self._total(coded), image.trust_on(self.attention.shape))
        blur_cells = _BLUR_CELLS + 2 * self.smoothing_cells
        return [ScoreMap(Grid.CELLS, values, self.limits[0], blur_cells=blur_cells)]

    def _total(self, coded: list[Coded]) -> np.ndarray:
        total = np.zeros(self.attention.shape, np.float32)
        for level, own in zip(self.levels, coded, strict=True):
            assert level.spread is not None
            deviations = level.spread.deviations(level.smoothed(own))
            total += level.weight * cv2.resize(deviations, total.shape[::-1])
        if self.classifier is not None:
            total += self.classifier.odds(coded)
        return total

    def _weighted(self, total: np.ndarray, trust: np.ndarray | float) -> np.ndarray:
        if self.most_level:
            total = total - np.clip(np.median(total[self.attention >= 0.5]), 0, self.most_level)
        if self.smoothing_cells:
            total = cv2.GaussianBlur(total, (0, 0), self.smoothing_cells)
        return (total * self.attention * trust).clip(0)

    @staticmethod
    def _backbones(good: GoodImages) -> tuple[Backbone, ...]:
        return (Edges(),)


@stored("network patch scorer", _KEYS)
@dataclass(frozen=True)
class NetworkPatchScorer(PatchScorer):
    """On the features of the recipe's network."""

    @staticmethod
    def _backbones(good: GoodImages) -> tuple[Backbone, ...]:
        assert good.network is not None
        return good.network.members
