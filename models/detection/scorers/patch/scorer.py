"""The patch scorer: each cell rebuilt from good images, and judged by what is left over."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from ...backbones.edges import Edges
from ...grids import shrink
from ...heuristics import is_on
from ...preprocess.prepared import Prepared
from ...stored import stored
from ..protocol import NO_IMAGE, Fit, GoodImages, Grid, Labelled, Progress, ScoreMap, within
from .classifier import CellClassifier, Coded
from .fitting import PatchFitter
from .levels import Backbone, Level, condensed
from .taught import Example, teach

_SMOOTHING_CELLS = 1.0
_BLUR_CELLS = 3
_LEAST_SHARE_OF_DEFECT = 0.1
"""Of a plain defect's score. Parts that differ by sensor noise alone would otherwise get a limit
so low that a little more noise rejects them."""

_KEYS = "backbones shapes levels attention classifier smoothing_cells most_level taught limits"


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
    taught: CellClassifier | None = None
    """Taught with real defects. It makes a second map, which has a limit of its own.
    The two maps mostly reject the same good parts, so each gets the whole false-reject rate."""
    limits: tuple[float, ...] = ()

    @classmethod
    def fit(cls, good: GoodImages, progress: Progress) -> Fit:
        fitter = PatchFitter(good, cls._backbones(good), within(progress, 0, 0.3))
        levels, errors = fitter.measure(within(progress, 0.3, 0.5))
        classifier, totals = None, errors
        if is_on("classifier") and (fitted := fitter.classify(errors, within(progress, 0.5, 1))):
            classifier, odds = fitted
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
        defects = [scorer._weighted(scorer._total(each), 1).max() for each in fitter.simulated]
        floor = _LEAST_SHARE_OF_DEFECT * float(np.median(defects or 0)) * is_on("patch-floor")
        fit = Fit(scorer, np.array(peaks)[:, None], max(floor, 1e-3))
        examples = [
            Example(fitter.coded[number], total, fitter.attention * trust)
            for number, total, trust in zip(good.numbers, totals, fitter.trusts, strict=True)
        ]
        return replace(fit, teach=partial(scorer._teach, fit, examples))

    def maps(self, image: Prepared, without: int = NO_IMAGE) -> list[ScoreMap]:
        return self.maps_of(self.code(image, without), image.trust_on(self.attention.shape))

    def code(self, image: Prepared, without: int = NO_IMAGE) -> list[Coded]:
        outputs = (
            features
            for backbone, shape in zip(self.backbones, self.shapes, strict=True)
            for features in backbone.describe(image.preprocessor.reduced(image, shape))
        )
        return [
            level.code(condensed(features, level.centre_weight, level.basis), without)
            for level, features in zip(self.levels, outputs, strict=True)
        ]

    def maps_of(self, coded: list[Coded], trust: np.ndarray) -> list[ScoreMap]:
        totals, blur_cells = [self._total(coded)], _BLUR_CELLS + 2 * self.smoothing_cells
        if self.taught is not None:
            totals.append(totals[0] + self.taught.odds(coded))
        return [
            ScoreMap(Grid.CELLS, self._weighted(total, trust), limit, blur_cells=blur_cells)
            for total, limit in zip(totals, self.limits, strict=True)
        ]

    def _teach(
        self, fit: Fit, good: list[Example], defects: Labelled, progress: Progress
    ) -> tuple[Fit, np.ndarray]:
        bad, shape = [], self.attention.shape
        for image, mask in defects:
            coded, cells = self.code(image), None if mask is None else shrink(mask, shape) > 0
            weights = self.attention * image.trust_on(shape)
            bad.append(Example(coded, self._total(coded), weights, cells))
        classifier, odds = teach(good, bad, lambda share: progress(share, "learning the defects"))
        trusts = (each.weights / np.maximum(self.attention, 1e-6) for each in good + bad)
        totals = (each.total + own for each, own in zip(good + bad, odds, strict=True))
        peaks = np.array([each.max() for each in map(self._weighted, totals, trusts)])
        both = np.column_stack([fit.peaks, peaks[: len(good)]])
        taught = replace(fit, scorer=replace(self, taught=classifier), peaks=both)
        return taught, peaks[len(good) :]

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
