"""The closed loop: images that, saved and classified again, lie on a pair's boundary.

The pair's model draws an image for a feature vector near the boundary. The forest says on which
side it fell, and bisection along a morph towards a real crop of the other side finds the crossing.
Every step classifies the very 8-bit pixels that would be saved.
"""

from collections.abc import Iterator

import numpy as np

from ..errors import UsageError
from .boundary import on_boundary, pair_lead, relative_gap
from .classifier import TypeClassifier
from .layers import Layers
from .morph import Morph, Pace
from .pair import PairModel
from .records import UNKNOWN, Sample

MAX_COUNT = 1000
MAX_FRAMES = 101
_ATTEMPTS = 16
_CHOOSY_ATTEMPTS = 4
"""Attempts spent seeking a convincing sample, before any on the boundary will do."""
_PATHS = 10
_HOPELESS = -0.3
"""The closeness below which two crops are given up; it rises to zero as paths are spent."""
_BISECTIONS = 9
_REACH = (0.15, 0.85)
"""The part of a morph that is searched: its ends are too like the crops that it joins."""
_MIN_DISTANCE = 0.15
"""Root mean square of standardised features below which two images count as the same."""
_MIN_PAIR_SHARE = 0.7


def synthesize(
    classifier: TypeClassifier, model: PairModel, *, count: int = 8, seed: int = 0
) -> Iterator[Sample]:
    """Yield `count` different samples. One that missed the boundary says so in `on_boundary`.

    A model of the method "paper" is not corrected: its images are returned as it draws them.
    """
    if not 1 <= count <= MAX_COUNT:
        raise UsageError(f"the number of samples must be from 1 to {MAX_COUNT}, not {count}")
    search = _Search(classifier, model, seed)
    return (search.sample() for _ in range(count))


def strip_frames(
    classifier: TypeClassifier, model: PairModel, *, count: int = 9, seed: int = 0
) -> list[Sample]:
    """Frames from a typical real crop of the first type to one of the second.

    The frame at `count // 2` is the one sought on the boundary.
    """
    if not 3 <= count <= MAX_FRAMES:
        raise UsageError(f"a strip has from 3 to {MAX_FRAMES} frames, not {count}")
    search = _Search(classifier, model, seed)
    first, last = (search.typical(index) for index in search.indices)
    start, end = search.layers(first), search.layers(last)
    direct = (search.cross(start, end, starts_first=True, paths=_PATHS) for _ in range(_ATTEMPTS))
    middle = next((each for each in direct if each.on_boundary), None) or search.sample()
    centre = search.layers(middle.image)

    def between(morph: Morph, steps: int) -> list[Sample]:
        return [search.judge(morph.at(step / steps)) for step in range(1, steps)]

    return [
        search.judge(first),
        *between(Morph(start, centre), count // 2),
        middle,
        *between(Morph(centre, end), (count - 1) // 2),
        search.judge(last),
    ]


class _Search:
    """The state of one run: its random choices, and the samples that it must not repeat."""

    def __init__(self, classifier: TypeClassifier, model: PairModel, seed: int) -> None:
        if seed < 0:
            raise UsageError(f"the seed must not be negative, but it is {seed}")
        self.classifier, self.model = classifier, model
        self.indices = classifier.index(model.pair[0]), classifier.index(model.pair[1])
        self.random = np.random.default_rng([seed, *self.indices])
        self.taken = classifier.gallery.features
        self.unused: list[int] = []

    def sample(self) -> Sample:
        if self.model.options.method == "paper":
            return self.judge(self.model.draw(self._features()))
        tried = []
        for attempt in range(1, _ATTEMPTS + 1):
            tried.append(self._attempt())
            new, met, convincing, _ = max(map(self._merit, tried))
            if new and met and (convincing or attempt >= _CHOOSY_ATTEMPTS):
                break
        best = max(tried, key=self._merit)
        self.taken = np.vstack([self.taken, np.array(best.typing.features, np.float32)])
        return best

    def judge(self, image: np.ndarray) -> Sample:
        typing = self.classifier.classify(image)
        shares = np.array(list(typing.probabilities.values()))
        return Sample(image, self.model.pair, typing, bool(on_boundary(shares, *self.indices)))

    def layers(self, image: np.ndarray) -> Layers:
        return Layers.of(image, self.classifier.gallery.channels)

    def typical(self, index: int) -> np.ndarray:
        """Of the type's surer half, the crop nearest to the type's median."""
        gallery = self.classifier.gallery
        rows = self._sure_rows(index, quantile=0.5)
        median = np.median(gallery.features[gallery.classes == index], axis=0)
        return gallery.image(rows[gallery.distances(median, self.classifier.scale)[rows].argmin()])

    def cross(self, start: Layers, end: Layers, *, starts_first: bool, paths: int) -> Sample:
        """The image nearest to the boundary on up to `paths` morphs from `start` to `end`.

        A third type or a step in the forest's vote may block one path. Each next one varies the
        pace of the best so far, while the pair has a chance of leading there.
        """
        tried: list[tuple[float, Sample, np.ndarray]] = []
        log_pace = self.random.normal(0, 0.4, 4)
        for _ in range(paths):
            sample = self._bisect(Morph(start, end, Pace(*np.exp(log_pace).tolist())), starts_first)
            if sample.on_boundary:
                return sample
            tried.append((self._closeness(sample), sample, log_pace))
            closeness, _, log_pace = max(tried, key=lambda each: each[0])
            if closeness < _HOPELESS * (1 - len(tried) / paths):
                break
            log_pace = (log_pace + self.random.normal(0, 0.6, 4)).clip(-1.8, 1.8)
        return max(tried, key=lambda each: each[0])[1]

    def _bisect(self, morph: Morph, starts_first: bool) -> Sample:
        low, high = _REACH
        met = []
        for _ in range(_BISECTIONS):
            position = (low + high) / 2
            met.append(sample := self.judge(morph.at(position)))
            lead, gap = self._standing(sample)
            if sample.on_boundary or (gap < 0.25 and lead < -0.08):
                break
            if self._leans_first(sample) == starts_first:
                low = position
            else:
                high = position
        return max(met, key=lambda each: (each.on_boundary, self._closeness(each)))

    def _attempt(self) -> Sample:
        start = self.judge(self.model.draw(self._features()))
        starts_first = self._leans_first(start)
        gallery = self.classifier.gallery
        rows = self._sure_rows(self.indices[starts_first], quantile=0.25)
        distances = gallery.distances(np.array(start.typing.features), self.classifier.scale)
        near = rows[np.argsort(distances[rows])[: max(5, len(rows) // 10)]]
        end = self.layers(gallery.image(self.random.choice(near)))
        return self.cross(self.layers(start.image), end, starts_first=starts_first, paths=_PATHS)

    def _features(self) -> np.ndarray:
        """A new vector between a boundary sample, each in turn, and one of the other type."""
        samples = self.model.samples
        self.unused = self.unused or self.random.permutation(len(samples)).tolist()
        row = self.unused.pop()
        other = self.random.choice(np.flatnonzero(samples.classes != samples.classes[row]))
        share = self.random.uniform(0.05, 0.35)
        return (1 - share) * samples.features[row] + share * samples.features[other]

    def _sure_rows(self, index: int, *, quantile: float) -> np.ndarray:
        gallery = self.classifier.gallery
        rows = np.flatnonzero(gallery.classes == index)
        sureness = gallery.probabilities[rows, index]
        return rows[sureness >= np.quantile(sureness, quantile)]

    def _leans_first(self, sample: Sample) -> bool:
        first, second = (sample.typing.probabilities[name] for name in sample.pair)
        return first > second

    def _standing(self, sample: Sample) -> tuple[float, float]:
        """The pair's lead over every other type, and the gap within the pair."""
        shares = np.array(list(sample.typing.probabilities.values()))
        return float(pair_lead(shares, *self.indices)), float(relative_gap(shares, *self.indices))

    def _closeness(self, sample: Sample) -> float:
        lead, gap = self._standing(sample)
        return min(lead, 0.1) - gap / 10

    def _merit(self, sample: Sample) -> tuple[bool, bool, bool, float]:
        """A sort key: new, on the boundary, convincing, and close."""
        offsets = (
            self.taken - np.array(sample.typing.features, np.float32)
        ) / self.classifier.scale
        new = bool(np.square(offsets).mean(axis=1).min() >= _MIN_DISTANCE**2)
        share = sum(sample.typing.probabilities[name] for name in sample.pair)
        convincing = sample.typing.type != UNKNOWN and share >= _MIN_PAIR_SHARE
        return new, sample.on_boundary, convincing, self._closeness(sample)
