"""What a recipe's reviews have to teach one of its versions."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from ....models.detection.records import Region
from ....models.errors import UsageError
from ....models.imaging.datasets.labels import Label, Shape
from ....models.store.examples import Example, Role, examples_of
from ....models.store.files.storage import StoredFile
from ....models.store.inspections.results import Result
from ....models.store.inspections.reviews import Decision, Reviewed, recipe_reviews
from ....models.store.learning.defect_types import find_type_set, sources_of
from ....models.store.learning.retractions import retractions, reviewed_image
from ....models.store.recipes import Version, training_images
from ...examination import fits
from ...service import Service
from ..teaching import joined

FAR_OVER = 2.0
"""From this score a lone false alarm is not learned even when picked, without `keep`."""
LONE = "no other false alarm shows the like in that place"
TAUGHT_DEFECTS = 200
"""Of the reviewed ones, at most: those that were missed, and then the latest."""
_NEAR = 0.03
"""Of the image's longer side: how far a part may shift between two photos."""


@dataclass(frozen=True, kw_only=True)
class ReviewExamples:
    reviewed: Sequence[Reviewed]
    trained_on: Sequence[StoredFile]
    taught: list[Example]
    """The version's own examples."""
    false_alarms: Sequence[Reviewed]
    """Those that bear each other out become atoms by default."""
    passes: Sequence[Reviewed]
    """Confirmed passes, which become atoms only if they are picked."""
    defects: Sequence[Reviewed]
    retracted: Sequence[StoredFile]
    """What it learned from, though the review now says otherwise or was withdrawn."""
    reviewed_crops: Sequence[str]
    """The keys of the crops that its types learned from reviews. `typed_boxes` replaces them."""

    def picked(self, ids: Collection[int] | None) -> list[Result]:
        """The good parts with these ids; by default the false alarms."""
        if ids is None:
            ids = [each.result.id for each in self.false_alarms]
        offered = {each.result.id: each.result for each in (*self.false_alarms, *self.passes)}
        if strangers := sorted(set(ids) - set(offered)):
            raise UsageError(
                f"inspection {strangers[0]} cannot be learned: it is not reviewed as good, or "
                "this version was trained on its image already"
            )
        return [offered[id] for id in sorted(set(ids))]

    def to_teach(self, false_alarms: Sequence[Result]) -> list[Example]:
        """A candidate's examples: the version's own, the reviewed defects and these good parts."""
        defects = [each for each in self.defects if each.review.boxes or not each.result.reason]
        defects.sort(key=lambda each: not each.review.boxes)
        chosen = sorted(defects[:TAUGHT_DEFECTS], key=lambda each: each.result.id)
        reviewed = {as_training_image(each.result) for each in self.defects}
        replaced = {*reviewed, *self.retracted}
        kept = [each for each in self.taught if each.file not in replaced]
        # A labelled set's outline says more than a confirmation does.
        outlined = {each.key for each in kept if each.label and each.role is Role.DEFECT}
        new = [each for each in map(_as_defect, chosen) if each.key not in outlined]
        good = [
            Example(Role.FALSE_ALARM, f.name, f.key) for f in map(as_training_image, false_alarms)
        ]
        return joined(kept, good, new)

    def typed_boxes(self) -> list[dict[str, Any]]:
        """Each region to which a reviewer gave a type, with the name and key of its image."""
        found = []
        for each in self.defects:
            file = as_training_image(each.result).to_json()
            found += [file | vars(box) for box in each.typed_boxes]
        return found


def find_examples(service: Service, connection: Connection, version: Version) -> ReviewExamples:
    reviewed = recipe_reviews(connection, version.recipe_id)
    usable = [each for each in reviewed if fits(service, each.result, version)]
    defects = [each for each in usable if each.review.defective]
    defective = {each.result.image_key for each in defects}
    trained_on = training_images(connection, version.id)
    taught, retracted = examples_of(connection, version.id), retractions(connection, version)
    learned = [*trained_on, *(each.file for each in taught if each.role is Role.FALSE_ALARM)]
    taken = defective | {file.key for file in learned if file not in retracted}
    good = {
        each.result.image_key: each
        for each in usable
        if each.review.defective is False and each.result.image_key not in taken
    }.values()
    type_set = find_type_set(connection, version)
    crops = sources_of(connection, type_set)["train"]["crops"] if type_set else []
    names = {as_training_image(each.result).name for each in usable}
    return ReviewExamples(
        reviewed=reviewed,
        trained_on=trained_on,
        taught=taught,
        false_alarms=[each for each in good if each.review.decision is Decision.FALSE_ALARM],
        passes=[each for each in good if each.review.decision is Decision.CONFIRMED],
        defects=defects,
        retracted=list(retracted),
        reviewed_crops=[crop["key"] for crop in crops if crop["name"] in names],
    )


def uncorroborated(picked: Sequence[Result], least: float = 0.0) -> list[int]:
    """The ids of those with a `LONE` region of at least that score: what a wrong key looks like.

    A real change of the part, such as a new stamp, comes back in the same place.
    """

    def alike(one: Region, other: Region, slack_px: float) -> bool:
        across = (one.x, one.width, other.x, other.width)
        down = (one.y, one.height, other.y, other.height)
        return all(
            abs(start + size / 2 - start_b - size_b / 2) <= max(slack_px, min(size, size_b) / 2)
            and max(size, size_b) <= 2 * min(size, size_b) + 4
            for start, size, start_b, size_b in (across, down)
        )

    def unexplained(result: Result) -> bool:
        if result.reason is not None:  # an empty or misplaced frame
            return True
        slack_px = _NEAR * max(result.width or 0, result.height or 0)
        others = [region for other in picked if other is not result for region in other.regions]
        # Every region, since a part with the new stamp may have a scratch as well.
        return any(
            region.score >= least and not any(alike(region, other, slack_px) for other in others)
            for region in result.regions
        )

    return [result.id for result in picked if unexplained(result)]


def as_training_image(result: Result) -> StoredFile:
    return reviewed_image(result.id, result.image, result.image_key)


def _as_defect(reviewed: Reviewed) -> Example:
    """Without boxes it is only known to be bad: the regions may lie beside the real defect."""
    file, boxes = as_training_image(reviewed.result), reviewed.review.boxes
    shapes = [Shape("defect", "box", (b.x, b.y, b.x + b.width, b.y + b.height)) for b in boxes]
    # As it is read from the database, so that what is taught already compares equal.
    label = json.loads(json.dumps(Label(file.name, shapes=tuple(shapes)).to_json()))
    return Example(Role.DEFECT, file.name, file.key, label if boxes else None)
