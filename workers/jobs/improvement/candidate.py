"""Build a candidate: train with what the reviews teach, and learn the types that they name."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sqlalchemy import Connection

from ....models.detection.options import Options
from ....models.detection.records import Region
from ....models.errors import ImageError, UsageError
from ....models.store.examples import Example
from ....models.store.files.storage import StoredFile
from ....models.store.recipes import Contents, Version, add_version
from ...service import Service
from ..inheritance import inherited_limit
from ..region_of_interest import region_of
from ..training import store_detector, train_detector
from ..types.fitting import LearnedTypes, TypeSources, fit_types
from ..types.refit import keep_types
from ..types.sources import LabelledCrop, TypeSource, store_region_crop

Progress = Callable[[float, str], None]

_TRAINED = 0.8
_MOVED = "limit_moved_by_reviews"
"""In a report: the limit's scale before and after improvements moved it."""


@dataclass(frozen=True, kw_only=True)
class CandidateVersion:
    """It is kept in the job's memo."""

    contents: Contents
    trained: bool = False
    """Otherwise it has its parent's detector, images and examples."""
    images: list[dict[str, Any]] = field(default_factory=list)
    types: dict[str, Any] | None = None
    left_out: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "CandidateVersion":
        values: dict[str, Any] = data | {"contents": Contents(**data["contents"])}
        return cls(**values)

    def with_limit(self, factor: float) -> "CandidateVersion":
        scale = self.contents.limit_scale * factor
        report = (self.contents.report or {}) | {_MOVED: [_chosen_limit(self.contents), scale]}
        return replace(self, contents=replace(self.contents, limit_scale=scale, report=report))

    def add(
        self, connection: Connection, parent: Version, payload: dict[str, Any], note: str
    ) -> Version:
        version = add_version(
            connection,
            parent.recipe,
            self.contents,
            note=note,
            images=list(map(StoredFile.from_json, self.images)) if self.trained else None,
            examples=list(map(Example.from_json, payload["examples"])) if self.trained else None,
            parent=parent,
        )
        if self.types:
            sources = TypeSources.from_json(self.types["sources"])
            types = LearnedTypes(str(self.contents.types_key), self.types["report"], sources)
            types.record(connection, version)
        return version


def build(
    service: Service, parent: Version, payload: dict[str, Any], progress: Progress, *, train: bool
) -> CandidateVersion:
    """`payload` is the improvement's. Without `train` the parent's detector stays."""
    candidate = CandidateVersion(contents=parent.contents)
    if train:
        candidate = _train(service, parent, payload, lambda s, at: progress(_TRAINED * s, at))
    progress(_TRAINED, "learning the types")
    types, note = _learn_types(
        service,
        parent,
        candidate.contents,
        payload,
        lambda share, stage: progress(_TRAINED + share * (1 - _TRAINED), stage),
    )
    return replace(
        candidate,
        contents=replace(candidate.contents, types_key=types.key) if types else candidate.contents,
        types=types and {"report": types.report, "sources": types.sources.to_json()},
        notes=[*candidate.notes, *filter(None, [note])],
    )


def _train(
    service: Service, parent: Version, payload: dict[str, Any], progress: Progress
) -> CandidateVersion:
    contents, passes = parent.contents, payload["passes"]
    detector = train_detector(
        service,
        [StoredFile.from_json(image) for image in payload["images"]],
        contents.options or {},
        roi=region_of(contents),
        progress=progress,
        network=service.loader.detector(parent).network,
        parent=parent,
        examples=[Example.from_json(each) for each in payload["examples"]],
    )
    report, count = detector.report, len(payload["images"])
    first = count - len(passes)
    stood_out = () if detector.options.keep else report.outliers
    gone = {each.index: each.reason for each in stood_out if first <= each.index < count}
    left_out = [{"id": passes[index - first], "reason": why} for index, why in gone.items()]
    was_taught = ((contents.report or {}).get("teaching") or {}).get("used")
    is_taught = report.teaching is not None and report.teaching.used
    if not (payload["retracted"] or len(gone) < len(payload["learn"]) or is_taught or was_taught):
        notes = [report.teaching.note] if report.teaching else []
        return CandidateVersion(contents=contents, left_out=left_out, notes=notes)
    # What was left out is no training image, or a later training might take it in unseen.
    images = [image for index, image in enumerate(payload["images"]) if index not in gone]
    others = [asdict(each) for each in report.outliers if each.index not in gone]
    learned = store_detector(service, detector, parent)
    learned["report"] |= {"images": report.images - len(gone), "outliers": others}
    # Earlier reviews moved the limit of another detector. They have their say again.
    chosen = replace(contents, limit_scale=_chosen_limit(contents))
    scale = inherited_limit(chosen, Options.of(**contents.options or {}))
    trained = replace(contents, limit_scale=scale, **learned)
    return CandidateVersion(contents=trained, trained=True, images=images, left_out=left_out)


def _chosen_limit(contents: Contents) -> float:
    """The limit's scale as a person or a tuning last set it."""
    before, after = (contents.report or {}).get(_MOVED, (None, None))
    return before if before and after == contents.limit_scale else contents.limit_scale


def _learn_types(
    service: Service,
    parent: Version,
    contents: Contents,
    payload: dict[str, Any],
    progress: Progress,
) -> tuple[LearnedTypes | None, str | None]:
    crops = [_crop(service, box) for box in payload["boxes"]]
    if parent.contents.types_key is not None:
        detector = service.loader.detector(replace(parent, contents=contents))
        old = payload["reviewed_crops"]
        kept = keep_types(service, parent, detector, extra=crops, without=old, progress=progress)
        return kept.refitted, kept.note
    if not crops:
        return None, None
    try:
        types = fit_types(
            service, parent.recipe, TypeSources(TypeSource(tuple(crops))), [], progress
        )
    except (ImageError, UsageError) as error:
        return None, f"No types were learned yet: {error}"
    return types, f"Types were learned from {len(crops)} reviewed regions."


def _crop(service: Service, box: dict[str, Any]) -> LabelledCrop:
    x, y, width, height = (box[name] for name in ("x", "y", "width", "height"))
    region = Region(x, y, width, height, width * height, 1.0)
    return store_region_crop(service, StoredFile.from_json(box), region, box["type"])
