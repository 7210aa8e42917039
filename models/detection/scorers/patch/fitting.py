"""Fitting the patch scorer: its atoms, its spreads and its classifier."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ...grids import shrink
from ...heuristics import is_on
from ...preprocess.prepared import Prepared
from ..protocol import GoodImages, Progress
from ..spread import Moments
from .classifier import FOLDS, CellClassifier, Coded, rows_at
from .codebook import Codebook
from .levels import Backbone, Level, condensed, principal_directions
from .whitening import whitenings

_ATOMS = 256
_CANDIDATES = 400
"""With fewer good images, a cell looks further from its place, to have about this many atoms."""
_LONGEST_FEATURES = 128
_TEACHING_IMAGES = 160
_KEPT_EXAMPLES = 24
_GOOD_CELLS = 16_000
_DEFECTIVE_CELLS = 40
"""From each image."""
_DEFECTIVE_SHARE = 0.12
_CLASSIFIER_WEIGHT = 0.75
"""Beside 1 for the errors' length. Alone, it would miss what is unlike the simulated defects."""
_RIM_WEIGHTS = (0.6, 0.8)
"""Of the outermost cells, whose features see the padding beyond the picture."""


class PatchFitter:
    """The good images' features, each coded with that image left out."""

    def __init__(self, good: GoodImages, backbones: Sequence[Backbone], progress: Progress) -> None:
        self._good, self.backbones, canvas = good, tuple(backbones), good.preprocessor.canvas
        self.shapes = tuple(backbone.input_shape(canvas.shape) for backbone in backbones)
        # Kept by backbone, so that trying one more network does not run the first again.
        self._memos = [good.memo.setdefault(backbone, {}) for backbone in backbones]
        for backbone, shape, memo in zip(backbones, self.shapes, self._memos, strict=True):
            if not memo:
                self._describe(backbone, shape, memo, progress)
        self._features = {n: self._joined(n) for n in good.numbers}
        forms = [form for memo in self._memos for form in memo["forms"]]
        owners = good.covering(_ATOMS)
        reach = max(round(math.sqrt(_CANDIDATES / len(owners)) / 2), 1) if is_on("reach") else 1
        self._levels = [
            Level(Codebook.fit([self._features[n][at] for n in owners], owners, reach), *form)
            for at, form in enumerate(forms)
        ]
        self.coded: dict[int, list[Coded]] = {n: [] for n in good.numbers}
        self._whitenings: dict[int, list[np.ndarray]] = {n: [] for n in good.numbers}
        self.simulated: list[list[Coded]] = []
        """A few of the images with simulated defects."""
        grid = self._features[owners[0]][0].shape[:2]
        self.trusts = [self._memos[0]["trust", n] for n in good.numbers]
        self.attention = good.preprocessor.weights(grid)
        if is_on("rim"):
            rows, columns = (np.minimum(np.arange(n), np.arange(n)[::-1]) for n in grid)
            depths = np.minimum.outer(rows, columns)
            for depth, weight in enumerate(_RIM_WEIGHTS):
                self.attention[(depths == depth) & (self.attention > weight)] = weight

    def measure(self, progress: Progress) -> tuple[tuple[Level, ...], np.ndarray]:
        """The levels, and each image's summed deviations. Each level has the same usual peak."""
        numbers, size = self._good.numbers, self.attention.shape[::-1]
        levels, total = [], np.zeros((len(numbers), *self.attention.shape), np.float32)
        for at, level in enumerate(self._levels):
            residuals = []
            for done, number in enumerate(numbers):
                progress((at + done / len(numbers)) / len(self._levels), "measuring the patches")
                residuals.append(level.codebook.residual(self._features[number][at], number))
            whitening, others = whitenings(residuals)
            for number, left, own in zip(numbers, residuals, others, strict=True):
                self._whitenings[number].append(own)
                self.coded[number].append(Coded.of(self._features[number][at], left, own))
            errors = [level.smoothed(self.coded[number][at]) for number in numbers]
            moments = Moments(errors[0].shape)
            for error in errors:
                moments.add(error)
            own = np.array([cv2.resize(moments.about_mean(e).deviations(e), size) for e in errors])
            weight = 1 / self._usual_peak(own)
            levels.append(
                replace(level, whitening=whitening, spread=moments.about_mean(), weight=weight)
            )
            total += weight * own
        scale = 1 / self._usual_peak(total)
        return tuple(replace(each, weight=each.weight * scale) for each in levels), total * scale

    def classify(
        self, errors: np.ndarray, progress: Progress
    ) -> tuple[CellClassifier, np.ndarray] | None:
        """The classifier, and each good image's odds by one that was not fitted on it."""
        good, rng = self._good, np.random.default_rng(0)
        folds = {number: at % FOLDS for at, number in enumerate(good.numbers)}
        inspected, rows, labels = np.flatnonzero(self.attention), [], []

        def add(coded: list[Coded], cells: np.ndarray, number: int, defective: bool) -> None:
            rows.append(rows_at(coded, cells))
            labels.extend([(defective, folds[number])] * len(cells))

        for at, (number, painted) in enumerate(good.with_defects(_TEACHING_IMAGES)):
            progress(at / _TEACHING_IMAGES, "learning from simulated defects")
            if number not in folds:
                continue
            for backbone, shape, memo in zip(self.backbones, self.shapes, self._memos, strict=True):
                if ("painted", at) not in memo:
                    picture, mask = painted(self.shapes[0])
                    picture = cv2.resize(picture, shape[::-1])
                    memo["painted", at] = _condensed(backbone.describe(picture), memo["forms"])
                    memo["mask", at] = shrink(mask.astype(np.float32), self.attention.shape)
            cells = np.flatnonzero((self._memos[0]["mask", at] > _DEFECTIVE_SHARE) * self.attention)
            coded = self._code(self._joined(("painted", at)), number)
            if len(self.simulated) < _KEPT_EXAMPLES:
                self.simulated.append(coded)
            add(coded, rng.permutation(cells)[:_DEFECTIVE_CELLS], number, True)
        count = min(_GOOD_CELLS // len(folds) + 1, len(inspected))
        for number, error in zip(good.numbers, errors, strict=True):
            worst = inspected[np.argsort(-error.ravel()[inspected], kind="stable")[: count // 3]]
            add(
                self.coded[number],
                np.r_[worst, rng.choice(inspected, count - len(worst))],
                number,
                False,
            )

        inputs, (defective, fold) = np.concatenate(rows), np.array(labels).T
        if len(set(fold[defective > 0])) < FOLDS:
            return None
        fits = [CellClassifier.fit(inputs[fold != k], defective[fold != k]) for k in range(FOLDS)]
        odds = np.array([fits[folds[n]].odds(self.coded[n]) for n in good.numbers])
        middle = float(np.median(odds[:, self.attention >= 0.5]))
        scale = _CLASSIFIER_WEIGHT / self._usual_peak(odds - middle)
        return CellClassifier.mean(fits).rescaled(middle, scale), (odds - middle) * scale

    def _describe(
        self, backbone: Backbone, shape: tuple[int, int], memo: dict, progress: Progress
    ) -> None:
        good, numbers = self._good, self._good.numbers

        def outputs(image: Prepared) -> list[np.ndarray]:
            return backbone.describe(good.preprocessor.reduced(image, shape))

        first = {number: outputs(good.prepared(number)) for number in numbers[:8]}
        memo["forms"] = [
            (None if backbone.smooth else 2, principal_directions(level, _LONGEST_FEATURES))
            for level in zip(*first.values(), strict=True)
        ]
        for done, number in enumerate(numbers):
            progress(done / len(numbers), "describing the images")
            image = good.prepared(number)
            memo[number] = _condensed(first.pop(number, None) or outputs(image), memo["forms"])
            memo["trust", number] = image.trust_on(memo[number][0].shape[:2])

    def _joined(self, key: object) -> list[np.ndarray]:
        return [features for memo in self._memos for features in memo[key]]

    def _code(self, features: list[np.ndarray], without: int) -> list[Coded]:
        parts = zip(self._levels, features, self._whitenings[without], strict=True)
        return [Coded.of(own, level.codebook.residual(own, without), w) for level, own, w in parts]

    def _usual_peak(self, maps: np.ndarray) -> float:
        return max(float(np.median((maps * self.attention * self.trusts).max(axis=(1, 2)))), 1e-3)


def _condensed(outputs: list[np.ndarray], forms: list) -> list[np.ndarray]:
    return [condensed(features, *form) for features, form in zip(outputs, forms, strict=True)]
