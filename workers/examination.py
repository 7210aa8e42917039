"""From a stored image to a verdict, for every job and picture that needs one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from ..models.defects.records import FALSE_ALARM
from ..models.detection.records import Inspection, Region, Verdict
from ..models.errors import ImageError
from ..models.specification.records import Specification
from ..models.store.files.storage import StoredFile
from ..models.store.inspections.recording import Evidence
from ..models.store.inspections.results import Result
from ..models.store.recipes import Version, get_version
from .loading import detector_key
from .service import Service

if TYPE_CHECKING:
    import numpy as np

    from ..models.defects.classifier import TypeClassifier
    from ..models.detection.detector import Criteria, Explanation


@dataclass(frozen=True)
class Examined:
    """An image, what the version makes of it, and the detector's lazily drawn maps."""

    image: "np.ndarray"
    inspection: Inspection
    explanation: "Explanation"
    evidence: Sequence[Evidence] = ()

    @property
    def heat(self) -> "np.ndarray":
        return self.explanation.heat

    @property
    def mask(self) -> "np.ndarray":
        return self.explanation.mask

    def overlay(self) -> "np.ndarray":
        from ..models.imaging.overlay import draw_overlay

        return draw_overlay(self.image, self.heat, self.inspection)


def examine(
    service: Service, version: Version, file: StoredFile, *, image: "np.ndarray | None" = None
) -> Examined:
    """The one way from a stored image to a verdict. An ImageError names the file.

    `image` is the decoded file, for a caller that has it already.
    """
    detector = service.loader.detector(version)
    if image is None:
        image = load_image(service, file, detector.require_size)
    evidence: dict[tuple[int, ...], Evidence] = {}
    try:
        explanation = detector.explain(image, _criteria(service, version, image, evidence))
    except ImageError as error:
        raise ImageError(f"{file.name}: {error}") from error
    inspection = explanation.inspection
    typed = [evidence[(r.found or r).box] for r in inspection.regions if r.type is not None]
    return Examined(image, inspection, explanation, typed)


def turning_score(
    service: Service, version: Version, file: StoredFile, examined: Examined
) -> float:
    """The factor on the version's limit at which the verdict turns: below it, the image rejects.

    Without rules that is its score. With them, a defect that reaches a lower limit may be allowed,
    so the image is judged at other limits.
    """
    from ..models.tuning.limit import HIGHEST_SCALE, turning_point

    inspection, contents = examined.inspection, version.contents
    if inspection.reason or not (contents.has_rules or contents.pass_false_alarms):
        return inspection.score

    def rejects(factor: float) -> bool:
        moved = replace(contents, limit_scale=contents.limit_scale * factor)
        again = examine(service, replace(version, contents=moved), file, image=examined.image)
        return again.inspection.verdict is not Verdict.PASS

    point = turning_point(rejects, inspection.verdict is not Verdict.PASS, inspection.score)
    return min(point, HIGHEST_SCALE * 10)


def inspecting_version(service: Service, recipe: str, number: int | None = None) -> Version:
    """The version that would judge images now. Call it before storing any, to refuse early."""
    version = service.database.query(get_version, recipe, number)
    detector_key(version)
    return version


def takes_size(service: Service, version: Version, height: int, width: int) -> bool:
    """Only the detector can tell, since a strip may have any length."""
    try:
        service.loader.detector(version).require_size(height, width)
    except ImageError:
        return False
    return True


def fits(service: Service, result: Result, version: Version) -> bool:
    """Whether its image is still kept, and of a size that the version inspects."""
    if result.image_key is None or result.height is None or result.width is None:
        return False
    return takes_size(service, version, result.height, result.width)


def load_image(
    service: Service, file: StoredFile, require_size: Callable[[int, int], None] | None = None
) -> "np.ndarray":
    """A stored image, decoded: uint8, uint16 or float32, (H, W) or (H, W, 3) RGB."""
    from ..models.imaging.decoding import decode_image

    data = service.storage.get(file.key)
    most = service.settings.max_pixels
    return decode_image(data, name=file.name, max_pixels=most, require_size=require_size)


def load_classifier(service: Service, key: str) -> "TypeClassifier":
    from ..models.defects.classifier import TypeClassifier

    return service.loader.model(key, TypeClassifier.load)


def _criteria(
    service: Service,
    version: Version,
    image: "np.ndarray",
    evidence: dict[tuple[int, ...], Evidence],
) -> "Criteria":
    """What each type was decided from goes into `evidence`, by the box that was typed."""
    from ..models.detection.detector import Criteria

    contents = version.contents
    specification = Specification.from_json(contents.specification)
    if (key := contents.types_key) is None:
        return Criteria(specification)

    @cache
    def loaded() -> tuple["TypeClassifier", "np.ndarray"]:
        from ..models.defects.crops import with_whole_samples

        return load_classifier(service, key), with_whole_samples(image)

    def name_type(region: Region) -> Region:
        classifier, pixels = loaded()
        region, typing = classifier.type_region(pixels, region)
        evidence[(region.found or region).box] = Evidence(typing.features, typing.probabilities)
        return region

    return Criteria(specification, name_type, FALSE_ALARM if contents.pass_false_alarms else None)
