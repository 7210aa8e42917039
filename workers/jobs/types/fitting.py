"""From stored crops to a stored classifier and its report."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection

from ....models.defects.records import FALSE_ALARM, Example
from ....models.errors import UsageError
from ....models.store.learning.defect_types import add_type_set, find_type_set, sources_of
from ....models.store.learning.samples import labelled_samples
from ....models.store.learning.type_names import spellings_of
from ....models.store.recipes import Version
from ...ingest.datasets import LabelledImage
from ...service import Service
from .sources import LabelledCrop, TypeSource

_LISTED_NOTES = 5


@dataclass(frozen=True)
class TypeSources:
    train: TypeSource
    test: TypeSource | None = None

    @property
    def keys(self) -> list[str]:
        return self.train.keys + (self.test.keys if self.test else [])

    @property
    def frames(self) -> tuple[LabelledImage, ...]:
        return self.train.frames + (self.test.frames if self.test else ())

    def to_json(self) -> dict[str, Any]:
        return {"train": self.train.to_json(), "test": self.test and self.test.to_json()}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "TypeSources":
        return cls(
            TypeSource.from_json(data["train"]), data["test"] and TypeSource.from_json(data["test"])
        )


@dataclass(frozen=True)
class LearnedTypes:
    key: str
    report: dict[str, Any]
    sources: TypeSources

    def record(self, connection: Connection, version: Version) -> None:
        """Call it for the version that holds `key`, in the transaction that adds it."""
        sources, files = self.sources.to_json(), self.sources.keys
        add_type_set(connection, version, report=self.report, sources=sources, files=files)


def stored_sources(service: Service, version: Version | None) -> TypeSources | None:
    """What a version's types were learned from; None if it has none."""
    with service.database.read() as connection:
        type_set = version and find_type_set(connection, version)
        return type_set and TypeSources.from_json(sources_of(connection, type_set))


def fit_types(
    service: Service,
    recipe: str,
    sources: TypeSources,
    cuts: Sequence[TypeSource],
    progress: Callable[[float, str], None],
) -> LearnedTypes:
    """Learn and test. `cuts` holds `cut_frame` of each of `sources.frames`."""
    from ....models.defects.classifier import TypeClassifier

    split = len(sources.train.frames)
    spelled = service.database.query(spellings_of, recipe)

    def named(source: TypeSource, own_cuts: Sequence[TypeSource]) -> list[LabelledCrop]:
        crops = (crop for each in (source, *own_cuts) for crop in each.crops)
        return [replace(crop, type=spelled(crop.type)) for crop in crops]

    given = named(sources.train, cuts[:split])
    warnings = _abridged([line for cut in cuts for line in cut.notes])
    # A copy would be scored out of bag by trees that were grown on its twin.
    crops = list({(crop.key, crop.type): crop for crop in given}.values())
    if len(crops) < len(given):
        warnings.append(f"copies of other crops, learned only once: {len(given) - len(crops)}")
    warnings += _abridged(_in_two_types(crops))
    crops = _with_labelled_samples(service, recipe, crops, warnings)
    try:
        classifier = TypeClassifier.learn(
            _Examples(service, crops), progress=lambda share, stage: progress(0.9 * share, stage)
        )
    except UsageError as error:
        raise UsageError("; ".join([str(error), *warnings[:1]])) from error

    own = scores = classifier.scores
    if sources.test is not None:
        progress(0.9, "testing")
        known = _testable(named(sources.test, cuts[split:]), crops, warnings)
        scores = classifier.evaluate(_Examples(service, known)) if known else own
        if scores.crops < len(known):
            warnings.append(f"synthetic test crops, left out: {len(known) - scores.crops}")
    report = {
        "types": list(scores.types),
        "accuracy": scores.accuracy,
        "out_of_bag": scores.out_of_bag,
        "crops": scores.crops,
        "confusion": [list(row) for row in scores.confusion],
        "training_crops": dict(zip(own.types, map(sum, own.confusion), strict=True)),
        "labelled_samples": len(crops) - own.crops,
        "warnings": [*warnings, *own.warnings],
    }
    return LearnedTypes(service.storage.put_saved(classifier.save), report, sources)


def _with_labelled_samples(
    service: Service, recipe: str, crops: list[LabelledCrop], warnings: list[str]
) -> list[LabelledCrop]:
    samples = service.database.query(labelled_samples, recipe)
    types = {crop.type for crop in crops} | {FALSE_ALARM}
    labelled = {
        each.key: LabelledCrop(f"sample {each.id}", each.key, each.label)
        for each in samples
        if each.label is not None and each.label in types
    }
    if stale := sum(each.label not in types for each in samples):
        warnings.append(f"labelled samples of a type that has no crops now, left out: {stale}")
    return [*(crop for crop in crops if crop.key not in labelled), *labelled.values()]


def _testable(
    tested: Sequence[LabelledCrop], learned: Sequence[LabelledCrop], warnings: list[str]
) -> list[LabelledCrop]:
    types, keys = {crop.type for crop in learned}, {crop.key for crop in learned}
    strange = Counter(crop.type for crop in tested if crop.type not in types)
    known = [crop for crop in tested if crop.type in types]
    if strange and not known:
        names = ", ".join(map(repr, sorted(strange)[:_LISTED_NOTES]))
        raise UsageError(f"none of the test's types is among those learned: it has {names}")
    warnings += _abridged(
        [
            f"test crops of {name!r}, which was not learned, left out: {n}"
            for name, n in strange.items()
        ]
    )
    if seen := sum(crop.key in keys for crop in known):
        warnings.append(f"test crops that were also learned from, left out: {seen}")
    return [crop for crop in known if crop.key not in keys]


def _in_two_types(crops: Sequence[LabelledCrop]) -> list[str]:
    first: dict[str, LabelledCrop] = {}
    return [
        f"{crop.name} is the same image as {other.name}, but as {crop.type!r}, not {other.type!r}"
        for crop in crops
        if (other := first.setdefault(crop.key, crop)) is not crop
    ]


def _abridged(lines: list[str]) -> list[str]:
    more = len(lines) - _LISTED_NOTES
    return [*lines[:_LISTED_NOTES], f"and {more} more like that"] if more > 1 else lines


class _Examples(Sequence[Example]):
    """Crops decoded when they are asked for, since a "crop" may be a whole frame."""

    def __init__(self, service: Service, crops: Sequence[LabelledCrop]) -> None:
        self._service = service
        self._crops = crops

    def __len__(self) -> int:
        return len(self._crops)

    def __getitem__(self, index: Any) -> Any:
        from ....models.defects.marking import is_synthetic
        from ....models.imaging.decoding import decode_image

        crop = self._crops[index]
        data = self._service.storage.get(crop.key)
        image = decode_image(data, name=crop.name, max_pixels=self._service.settings.max_pixels)
        return Example(image, crop.type, crop.name, is_synthetic(data))
