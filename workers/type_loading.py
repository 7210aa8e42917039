"""A version's type classifier, and its part in an inspection."""

from typing import TYPE_CHECKING

from ..models.detection.records import Inspection
from ..models.store.inspections import Evidence
from ..models.store.recipes import Version
from .service import Service

if TYPE_CHECKING:
    import numpy as np

    from ..models.defects.classifier import TypeClassifier


def load_classifier(service: Service, key: str) -> "TypeClassifier":
    from ..models.defects.classifier import TypeClassifier

    return service.loader.model(key, TypeClassifier.load)


def name_regions(
    service: Service, version: Version, image: "np.ndarray", inspection: Inspection
) -> tuple[Inspection, list[Evidence]]:
    """The inspection with its regions typed, and what each type was decided from."""
    contents = version.contents
    if contents.types_key is None or not inspection.regions:
        return inspection, []
    typed = load_classifier(service, contents.types_key).type_regions(
        image, inspection, pass_false_alarms=contents.pass_false_alarms
    )
    return typed.inspection, [Evidence(each.features, each.probabilities) for each in typed.typings]
