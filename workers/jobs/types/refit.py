"""Carry a recipe's types over to a new detector, whose regions may have other outlines."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from ....models.defects.records import FALSE_ALARM
from ....models.errors import ImageError, UsageError
from ....models.store.learning.defect_types import get_type_set
from ....models.store.learning.type_names import Spellings
from ....models.store.recipes import Contents, Version
from ...service import Service

if TYPE_CHECKING:
    from ....models.detection.detector import Detector
    from .fitting import LearnedTypes
    from .sources import LabelledCrop


@dataclass(frozen=True)
class KeptTypes:
    before: Contents
    refitted: "LearnedTypes | None" = None
    note: str | None = None
    """What became of the types, if they were not simply kept."""

    @property
    def fields(self) -> dict[str, Any]:
        """For the new version's `Contents`."""
        return {
            "types_key": self.refitted.key if self.refitted else self.before.types_key,
            "pass_false_alarms": self.before.pass_false_alarms,
        }

    def record(self, connection: Connection, version: Version) -> None:
        """Call it in the transaction that adds the new version."""
        if self.refitted is not None:
            self.refitted.record(connection, version)

    def unless_replaced(self, parent: Version | None) -> "KeptTypes":
        """These, or the types of `parent` if they were learned while the detector was."""
        now = parent.contents if parent else Contents()
        if now.types_key != self.before.types_key:
            return KeptTypes(now)
        return KeptTypes(now, self.refitted, self.note)


def keep_types(
    service: Service,
    parent: Version | None,
    detector: "Detector",
    *,
    extra: "Sequence[LabelledCrop]" = (),
    without: Collection[str] = (),
    progress: Callable[[float, str], None] = lambda share, stage: None,
) -> KeptTypes:
    """The types of `parent`, learned again if they came from regions or their crops change.

    `extra` crops join, and those with the keys `without` leave. A refit that is not possible
    costs neither the detector nor the types.
    """
    if parent is None or parent.contents.types_key is None:
        return KeptTypes(Contents())
    from .fitting import TypeSources, fit_types, stored_sources
    from .sources import TypeSource, cut_frame

    before, sources = parent.contents, stored_sources(service, parent)
    if sources is None or not (sources.train.frames or extra or without):
        return KeptTypes(before)
    # Only a person takes a crop away, so a type may go with its crops.
    optional = {FALSE_ALARM, *(crop.type for crop in sources.train.crops)}
    sources = TypeSources(
        sources.train.joined(TypeSource(tuple(extra)), without=without), sources.test
    )
    try:
        cuts = []
        for frame in sources.frames:
            progress(0.7 * len(cuts) / len(sources.frames), "cutting crops for the types")
            cuts.append(cut_frame(service, detector, frame))
        refitted = fit_types(
            service,
            parent.recipe,
            sources,
            cuts,
            lambda share, _: progress(0.7 + 0.3 * share, "refitting the types"),
        )
    except (ImageError, UsageError) as error:
        return KeptTypes(before, note=f"The types are kept as they were, not refitted: {error}")
    if refitted.key == before.types_key:
        return KeptTypes(before)
    earlier = service.database.query(get_type_set, parent).types
    spelled = service.database.query(Spellings, parent.recipe_id)
    accounted_for = set(map(spelled, [*optional, *refitted.report["types"]]))
    if lost := sorted(set(map(spelled, earlier)) - accounted_for):
        why = f"the new detector finds no example of {', '.join(map(repr, lost))}"
        return KeptTypes(before, note=f"The types are kept as they were, not refitted: {why}")
    report = refitted.report
    note = f"The types were refitted: {report['accuracy']:.1%} of {report['crops']} crops right."
    return KeptTypes(before, refitted, note)
