"""Learn defect types from crops, and name the type of a crop or of an inspection's regions."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from ..detection.records import Inspection, Region
from ..errors import ImageError, UsageError
from ..imaging.decoding import white_level
from .boundary import select_samples
from .crops import cut_crop, with_whole_samples
from .features import FULL_WHITE, check_features, extract_features
from .forest import Forest, grow_forest
from .gallery import Gallery, to_stored
from .novelty import Novelty, feature_scale
from .records import (
    UNKNOWN,
    Example,
    Scores,
    TypedInspection,
    Typing,
    find_type,
    type_name,
)
from .storage import read_parts, write_parts

TREES = 300
MAX_TYPES = 64
_KIND = "type classifier"
_GALLERY_BYTES_PER_TYPE = 4 << 20
_FEW_CROPS = 10


@dataclass(frozen=True, eq=False)
class TypeClassifier:
    """Immutable and thread-safe."""

    types: tuple[str, ...]
    scores: Scores
    """Out of bag, on the real training crops."""
    forest: Forest
    novelty: Novelty
    gallery: Gallery
    gallery_names: tuple[str, ...]
    scale: np.ndarray
    """(F,): each feature's deviation over the real training crops."""
    white: int
    """What a 16-bit crop holds for white: a 12-bit camera fills a sixteenth of the range."""

    @classmethod
    def learn(
        cls,
        examples: Sequence[Example],
        *,
        seed: int = 0,
        progress: Callable[[float, str], None] | None = None,
    ) -> "TypeClassifier":
        """Learn from `examples`, which may be lazy and are read up to three times.

        `progress` gets a share from 0 to 1 and the stage, and may raise to cancel.
        """
        report = progress or (lambda share, stage: None)
        names, is_real, peaks, vectors = [], [], [], []
        for index, example in enumerate(examples):
            report(0.15 * index / len(examples), "reading crops")
            names.append(_type_of(example))
            is_real.append(not example.synthetic)
            if (crop := with_whole_samples(example.image)).dtype == np.uint16:
                peaks.append(int(crop.max(initial=0)))
        types, white = _checked_types(names, is_real), white_level(max(peaks, default=FULL_WHITE))
        for index, example in enumerate(examples):
            report(0.15 + 0.35 * index / len(examples), "measuring crops")
            vectors.append(_features_of(example, white))
        features, real = np.array(vectors), np.flatnonzero(is_real)
        classes = np.array([types.index(name) for name in names])

        report(0.5, "growing the forest")
        forest, out_of_bag = grow_forest(features, classes, trees=TREES, seed=seed)
        novelty, novel = Novelty.fit(features, classes)
        answers = np.where(novel, len(types), out_of_bag.argmax(axis=1))
        scores = _score(types, classes[real], answers[real], out_of_bag=True)

        report(0.9, "keeping crops")
        kept = _keep(examples, real, classes, out_of_bag, seed, white)
        rows = sorted(kept)
        images = [kept[row].image for row in rows]
        gallery = Gallery.pack(images, features[rows], classes[rows], out_of_bag[rows])
        kept_names = tuple(kept[row].name for row in rows)
        scale = feature_scale(features[real])
        return cls(types, scores, forest, novelty, gallery, kept_names, scale, white)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(itertools.combinations(self.types, 2))

    def index(self, name: str) -> int:
        """The position of a type in `types`; `UsageError` if it was not learned."""
        return self.types.index(find_type(name, self.types))

    def classify(self, crop: np.ndarray) -> Typing:
        """Type a crop of any size, (H, W) or (H, W, 3)."""
        return self._typing(extract_features(with_whole_samples(crop), self.white))

    def _typing(self, vector: np.ndarray) -> Typing:
        shares = self.forest.probabilities(vector)
        best = int(shares.argmax())
        probabilities = dict(zip(self.types, shares.tolist(), strict=True))
        if self.novelty.is_novel(vector, best):
            return Typing(UNKNOWN, 0.0, probabilities, tuple(vector.tolist()))
        return Typing(self.types[best], float(shares[best]), probabilities, tuple(vector.tolist()))

    def type_region(self, image: np.ndarray, region: Region) -> tuple[Region, Typing]:
        """The region with its type and confidence, and what they were decided from."""
        typing = self.classify(cut_crop(image, region))
        return replace(region, type=typing.type, confidence=typing.confidence), typing

    def type_regions(self, image: np.ndarray, inspection: Inspection) -> TypedInspection:
        """Give each region of `inspection` its type and confidence. The verdict stands."""
        image = with_whole_samples(image)
        typed = [self.type_region(image, region) for region in inspection.regions]
        regions, typings = (tuple(each[0] for each in typed), tuple(each[1] for each in typed))
        return TypedInspection(replace(inspection, regions=regions), typings)

    def evaluate(self, examples: Iterable[Example]) -> Scores:
        """Score on crops that were not learned from. Synthetic ones are passed over."""
        truths, answers = [], []
        for example in examples:
            if not example.synthetic:
                truths.append(self.index(example.type))
                answer = self._typing(_features_of(example, self.white)).type
                answers.append((*self.types, UNKNOWN).index(answer))
        if not truths:
            raise UsageError("there are no real crops to test on")
        return _score(self.types, np.array(truths), np.array(answers), out_of_bag=False)

    def nearest(self, features: Sequence[float] | np.ndarray, *, count: int = 4) -> list[Example]:
        """The kept real crops most like a `Typing.features`, nearest first."""
        rows = np.argsort(self.gallery.distances(check_features(features), self.scale))[:count]
        classes, names = self.gallery.classes, self.gallery_names
        return [
            Example(self.gallery.image(row), self.types[classes[row]], names[row]) for row in rows
        ]

    def nearest_of_each(self, features: Sequence[float], types: Sequence[str]) -> list[Example]:
        """For each of these types in turn, its real crop that is most like a `Typing.features`."""
        order = np.argsort(self.gallery.distances(check_features(features), self.scale))
        return [
            Example(self.gallery.image(row), name, self.gallery_names[row])
            for name in types
            for row in order[self.gallery.classes[order] == self.index(name)][:1]
        ]

    def save(self, path: Path) -> None:
        header = {
            "scores": asdict(self.scores),
            "names": self.gallery_names,
            "scale": self.scale.tolist(),
            "white": self.white,
        }
        parts = {"forest": self.forest, "novelty": self.novelty, "gallery": self.gallery}
        write_parts(path, _KIND, header, **parts)

    @classmethod
    def load(cls, path: Path) -> "TypeClassifier":
        header, parts = read_parts(path, _KIND)
        stored = header["scores"]
        types, confusion = tuple(stored["types"]), tuple(map(tuple, stored["confusion"]))
        warnings = tuple(stored["warnings"])
        return cls(
            types,
            Scores(stored["accuracy"], stored["crops"], types, confusion, True, warnings),
            Forest(**parts["forest"]),
            Novelty(**parts["novelty"]),
            Gallery(**parts["gallery"]),
            tuple(header["names"]),
            np.array(header["scale"], np.float32),
            header.get("white", FULL_WHITE),
        )


def _type_of(example: Example) -> str:
    if not example.type.strip() or example.type.casefold() == UNKNOWN:
        raise UsageError(
            f"{example.name or 'a crop'} has the type {example.type!r}, but a type needs a name "
            f"other than {UNKNOWN!r}, which is the answer for crops unlike any type"
        )
    return type_name(example.type)


def _features_of(example: Example, white: int) -> np.ndarray:
    try:
        return extract_features(with_whole_samples(example.image), white)
    except ImageError as error:
        raise ImageError(f"{example.name or repr(example.type)}: {error}") from error


def _checked_types(names: Sequence[str], is_real: Sequence[bool]) -> tuple[str, ...]:
    real = set(itertools.compress(names, is_real))
    if len(real) < 2:
        found = f"only {next(iter(real))!r}" if real else "none"
        raise UsageError(
            f"learning types needs real crops of at least two types, but found {found}"
        )
    types = tuple(sorted(set(names)))
    if len(types) > MAX_TYPES:
        raise UsageError(
            f"found {len(types)} types, and the most that can be learned is {MAX_TYPES}"
        )
    return types


def _score(
    types: tuple[str, ...], truths: np.ndarray, answers: np.ndarray, *, out_of_bag: bool
) -> Scores:
    confusion = np.zeros((len(types), len(types) + 1), int)
    np.add.at(confusion, (truths, answers), 1)
    warnings = tuple(
        f"{name!r} has only {count} real crop{'s' * (count != 1)}, "
        f"so its figures say little: give it {_FEW_CROPS} or more"
        for name, count in zip(types, confusion.sum(axis=1).tolist(), strict=True)
        if count < _FEW_CROPS
    )
    accuracy = float(np.mean(truths == answers))
    rows = tuple(map(tuple, confusion.tolist()))
    return Scores(accuracy, len(truths), types, rows, out_of_bag, warnings)


def _keep(
    examples: Sequence[Example],
    real: np.ndarray,
    classes: np.ndarray,
    out_of_bag: np.ndarray,
    seed: int,
    white: int,
) -> dict[int, Example]:
    """Every pair's boundary samples, then other real crops until each type's room is full."""
    real_probabilities, real_classes = out_of_bag[real], classes[real]
    needed = {
        int(row)
        for first, second in itertools.combinations(range(out_of_bag.shape[1]), 2)
        for row in real[select_samples(real_probabilities, real_classes, first, second)]
    }
    kept: dict[int, Example] = {}
    spent: Counter[int] = Counter()
    for row in np.random.default_rng(seed).permutation(real).tolist():
        if row in needed or spent[int(classes[row])] < _GALLERY_BYTES_PER_TYPE:
            example = examples[row]
            kept[row] = replace(example, image=to_stored(with_whole_samples(example.image), white))
            spent[int(classes[row])] += 0 if row in needed else kept[row].image.size
    return kept
