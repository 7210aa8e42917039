"""The closed loop: images that, saved and classified again, lie on a pair's boundary.

The pair's model draws an image for a feature vector near the boundary. The forest says on which
side it fell, and bisection along a morph towards a real crop of the other side finds the crossing.
Morphs between two clear real crops compete with those, and the most convincing crossing is kept.
Every step classifies the very 8-bit pixels that would be saved.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..errors import UsageError
from .blob import focus, surround
from .boundary import on_boundary, pair_lead, relative_gap
from .classifier import TypeClassifier
from .features import FEATURE_NAMES, check_features, overview, to_grey
from .layers import Layers
from .morph import Morph, Schedule
from .options import check_count
from .pair import PairModel
from .records import UNKNOWN, Sample

MAX_FRAMES = 101
_ATTEMPTS = 16
_DRAWN_CROPS = 4
_CANDIDATES = 4
"""Images on the boundary from which the most convincing becomes a sample."""
_CHOOSY_ATTEMPTS = 6
"""After this many attempts, any image on the boundary will do."""
_PATHS = 10
_HOPELESS = -0.3
"""The closeness below which two crops are given up; it rises to zero as paths are spent."""
_BISECTIONS = 9
_REACH = (0.15, 0.85)
"""The part of a morph that is searched: its ends are too like the crops that it joins."""
_CENTRE = [FEATURE_NAMES.index(name) for name in ("centre_low", "centre_high")]
_MIN_DISTANCE = 0.15
"""Root mean square of standardised features below which two images count as the same."""


def synthesize(
    classifier: TypeClassifier,
    model: PairModel,
    *,
    count: int,
    seed: int = 0,
    earlier: Sequence[Sequence[float]] = (),
) -> Iterator[Sample]:
    """Yield `count` images for the model's pair, unlike each other and the `earlier` features.

    One that could not be brought onto the boundary is the nearest found, and says so.
    """
    check_count(count)
    search = _Search(classifier, model, seed)
    search.taken = np.vstack([search.taken, *map(check_features, earlier)])
    return (search.sample() for _ in range(count))


def strip_frames(
    classifier: TypeClassifier, model: PairModel, *, count: int = 9, seed: int = 0
) -> list[Sample]:
    """Frames of one morph, from a typical real crop of the first type to one of the second.

    The frame at `count // 2` is the one sought on the boundary.
    """
    if not 3 <= count <= MAX_FRAMES:
        raise UsageError(f"a strip has from 3 to {MAX_FRAMES} frames, not {count}")
    search = _Search(classifier, model, seed)
    crossing = search.between_typical()
    before = np.linspace(0, crossing.position, count // 2, endpoint=False)
    after = np.linspace(crossing.position, 1, count - count // 2)
    return [search.judge(crossing.morph.at(float(position))) for position in (*before, *after)]


@dataclass(frozen=True, eq=False)
class _Crossing:
    morph: Morph
    position: float
    sample: Sample
    lead: float
    """Of the pair over every other type."""
    gap: float

    @property
    def closeness(self) -> float:
        return self.sample.on_boundary + min(self.lead, 0.1) - self.gap / 10


class _Search:
    """The state of one run: its random choices, and the images that it must not repeat."""

    def __init__(self, classifier: TypeClassifier, model: PairModel, seed: int) -> None:
        if seed < 0:
            raise UsageError(f"the seed must not be negative, but it is {seed}")
        self.classifier, self.model = classifier, model
        self.indices = classifier.index(model.pair[0]), classifier.index(model.pair[1])
        self.random = np.random.default_rng([seed, *self.indices])
        gallery = classifier.gallery
        self.taken = gallery.features
        self.usual_depth = min(
            float(np.median(_depth(gallery.features[gallery.classes == index])))
            for index in self.indices
        )
        self.unused: list[int] = []

    def sample(self) -> Sample:
        if self.model.options.method == "paper":
            return self.judge(self.model.draw(self._features()))
        starts = (self._from_drawing, self._from_clear_crop)
        sample = self._best(lambda number: starts[number % 2](), effort=1).sample
        self.taken = np.vstack([self.taken, np.array(sample.typing.features, np.float32)])
        return sample

    def between_typical(self) -> _Crossing:
        def attempt(number: int) -> _Crossing:
            # Some pairs of crops have a third type all the way between them, so the choice widens.
            start, end = (self._typical(index, among=3 + number) for index in self.indices)
            return self._cross(start, end, starts_first=True)

        return self._best(attempt, effort=4)

    def judge(self, image: np.ndarray) -> Sample:
        typing = self.classifier.classify(image)
        shares = np.array(list(typing.probabilities.values()))
        return Sample(image, self.model.pair, typing, bool(on_boundary(shares, *self.indices)))

    def _best(self, attempt: Callable[[int], _Crossing], *, effort: int) -> _Crossing:
        found, missed = [], []
        for number in range(effort * _ATTEMPTS):
            crossing = attempt(number)
            good = crossing.sample.on_boundary and self._is_new(crossing.sample)
            (found if good else missed).append(crossing)
            if len(found) >= (
                effort * _CANDIDATES if number + 1 < effort * _CHOOSY_ATTEMPTS else 1
            ):
                break
        if found:
            return min(found, key=self._flaws)
        return max(missed, key=lambda each: (self._is_new(each.sample), each.closeness))

    def _from_drawing(self) -> _Crossing:
        start = self.judge(self.model.draw(self._features()))
        starts_first = _leans_first(start)
        rows = self._sure_rows(self.indices[starts_first], quantile=0.25)
        end = self._near(np.array(start.typing.features), rows, among=max(5, len(rows) // 10))
        return self._cross(start.image, end, starts_first=starts_first)

    def _from_clear_crop(self) -> _Crossing:
        """Crops near a boundary are often just faint or cluttered, and so are their drawings."""
        start, end = (
            self._clearest(self._sure_rows(index, quantile=0.25)) for index in self.indices
        )
        return self._cross(start, end, starts_first=True)

    def _cross(self, start: np.ndarray, end: np.ndarray, *, starts_first: bool) -> _Crossing:
        """The image nearest to the boundary on some morphs from `start` to `end`.

        A third type or a step in the forest's vote may block one path. Each next one varies the
        pace of the best so far, while the pair has a chance of leading there.
        """
        ends = [Layers.of(image, self.classifier.gallery.channels) for image in (start, end)]
        pace = self.random.normal(0, [0.6, 0.4, 0.4, 0.8])
        # An early or a late handover leaves the middle of the path to a single defect.
        pace[1] += self.random.choice([-1.2, 1.2])
        light_angle = self.random.uniform(0, 2 * math.pi)
        tried: list[tuple[_Crossing, np.ndarray]] = []
        while True:
            morph = Morph(ends[0], ends[1], Schedule(*pace.tolist()), light_angle)
            tried.append((self._bisect(morph, starts_first), pace))
            best, pace = max(tried, key=lambda each: each[0].closeness)
            left = 1 - len(tried) / _PATHS
            if best.sample.on_boundary or not left or best.closeness < _HOPELESS * left:
                return best
            pace = (pace + self.random.normal(0, 0.6, 4)).clip(-1.8, 1.8)

    def _bisect(self, morph: Morph, starts_first: bool) -> _Crossing:
        low, high = _REACH
        met = []
        for _ in range(_BISECTIONS):
            position = (low + high) / 2
            sample = self.judge(morph.at(position))
            shares = np.array(list(sample.typing.probabilities.values()))
            lead, gap = pair_lead(shares, *self.indices), relative_gap(shares, *self.indices)
            met.append(_Crossing(morph, position, sample, float(lead), float(gap)))
            if sample.on_boundary or (gap < 0.25 and lead < -0.08):
                break
            low, high = (
                (position, high) if _leans_first(sample) == starts_first else (low, position)
            )
        return max(met, key=lambda each: each.closeness)

    def _features(self) -> np.ndarray:
        """A new vector between a boundary sample, each in turn, and one of another type."""
        samples = self.model.samples
        self.unused = self.unused or self.random.permutation(len(samples)).tolist()
        row = self.unused.pop()
        other = self.random.choice(np.flatnonzero(samples.classes != samples.classes[row]))
        share = self.random.uniform(0.05, 0.35)
        return (1 - share) * samples.features[row] + share * samples.features[other]

    def _typical(self, index: int, *, among: int) -> np.ndarray:
        """Of the type's surer half, one of the crops nearest to the type's median."""
        gallery = self.classifier.gallery
        median = np.median(gallery.features[gallery.classes == index], axis=0)
        return self._near(median, self._sure_rows(index, quantile=0.5), among=among)

    def _near(self, features: np.ndarray, rows: np.ndarray, *, among: int) -> np.ndarray:
        gallery = self.classifier.gallery
        distances = gallery.distances(features, self.classifier.scale)[rows]
        return self._clearest(rows[np.argsort(distances)[:among]])

    def _clearest(self, rows: np.ndarray) -> np.ndarray:
        """Of a few crops drawn by lot, the one whose defect stands out most."""
        drawn = self.random.choice(rows, min(len(rows) // 2 + 1, _DRAWN_CROPS))
        return min(map(self.classifier.gallery.image, drawn), key=_clutter)

    def _sure_rows(self, index: int, *, quantile: float) -> np.ndarray:
        gallery = self.classifier.gallery
        rows = np.flatnonzero(gallery.classes == index)
        sureness = gallery.probabilities[rows, index]
        return rows[sureness >= np.quantile(sureness, quantile)]

    def _is_new(self, sample: Sample) -> bool:
        vector = np.array(sample.typing.features, np.float32)
        offsets = (self.taken - vector) / self.classifier.scale
        return bool(np.square(offsets).mean(axis=1).min() >= _MIN_DISTANCE**2)

    def _flaws(self, crossing: _Crossing) -> float:
        """How little a person would learn from the image; each term runs from 0 to about 1."""
        image, typing = crossing.sample.image, crossing.sample.typing
        double_exposure = math.sin(math.pi * crossing.morph.handover(crossing.position))
        likeness = max(
            _correlation(image, real.image) for real in self.classifier.nearest(typing.features)
        )
        copy = max(likeness - 0.85, 0) / 0.1
        faintness = np.clip((self.usual_depth - _depth(np.array(typing.features))) / 1.5, 0, 1)
        other_types = 1 - sum(typing.probabilities[name] for name in self.model.pair)
        # A hole or an edge of the part in either crop would be stretched as if it were the defect.
        scenery = 1 - min(crossing.morph.start.isolation, crossing.morph.end.isolation)
        strange = typing.type == UNKNOWN
        return float(
            double_exposure + copy + faintness + _clutter(image) + scenery + other_types + strange
        )


def _clutter(image: np.ndarray) -> float:
    """Near 0 for a defect on a plain surface; 1 where the edges are as busy as the middle."""
    grey = to_grey(overview(image))
    squares = np.square(grey - surround(grey))
    weights = focus(grey.shape)
    outer = squares[weights <= np.quantile(weights, 0.4)].mean()
    return min(math.sqrt(outer / (np.average(squares, weights=weights**2) + 0.01)), 2)


def _depth(features: np.ndarray) -> np.ndarray:
    """How far the middle of a crop lies from its rim's level, on a logarithmic scale."""
    return np.abs(features[..., _CENTRE]).max(axis=-1)


def _leans_first(sample: Sample) -> bool:
    first, second = (sample.typing.probabilities[name] for name in sample.pair)
    return first > second


def _correlation(*images: np.ndarray) -> float:
    one, other = (cv2.resize(to_grey(overview(image)), (24, 24)) for image in images)
    one, other = one - one.mean(), other - other.mean()
    return float((one * other).mean() / (one.std() * other.std() + 1e-6))
