"""The examples that a training teaches: from a labelled set, and from the version before."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ...models.detection.records import LabelledDefect
from ...models.errors import UsageError
from ...models.imaging.datasets.labels import Label, truth_mask
from ...models.store.examples import Example, Role, examples_of
from ...models.store.files.storage import StoredFile
from ...models.store.learning.retractions import retractions
from ...models.store.recipes import Version, training_images
from ..examination import load_image
from ..ingest.datasets import LabelledImage, StoredDataset
from ..service import Service
from .region_of_interest import takes_image

if TYPE_CHECKING:
    import numpy as np

MAX_DEFECTS = 500
"""A training holds a small copy of each in memory."""


def as_examples(samples: Iterable[LabelledImage], role: Role) -> list[Example]:
    """The defective ones."""
    return [
        Example(role, each.file.name, each.file.key, each.label and each.label.to_json())
        for each in samples
        if each.defect_type is not None
    ]


def joined(*groups: Iterable[Example]) -> list[Example]:
    """Each image once. The last group to name it says what it is."""
    return list({each.key: each for group in groups for each in group}.values())


def examples_to_teach(
    service: Service,
    source: Version | None,
    images: Sequence[StoredFile],
    dataset: StoredDataset | None,
) -> tuple[list[Example], list[str]]:
    """The defects of `dataset` with what `source` was taught, and notes on all that is left out."""
    good = {image.key for image in images}
    given, notes = [], []
    if dataset is not None:
        given, notes = as_examples(dataset.samples, Role.DEFECT), list(dataset.notes)
        if not given:
            raise UsageError("the labelled set holds no defective image to teach with")
        if both := [each.name for each in given if each.key in good]:
            raise UsageError(f"{both[0]} is labelled as defective, but is among the good images")
        fine = {each.file.key for each in dataset.samples if each.defect_type is None}
        if unused := len(fine - good):
            notes.append(
                f"the good images of the labelled set ({unused}) were not used; give them as good "
                "images to train on them"
            )
        good |= fine
    kept = []
    if source is not None:
        with service.database.read() as connection:
            kept, retracted = examples_of(connection, source.id), retractions(connection, source)
        if not kept and (source.contents.report or {}).get("teaching"):
            notes.append(
                f"version {source.number} came without the defects that it was taught, so they "
                "cannot be taught again"
            )
        if kept and not _same_camera(service, source, images[0]):
            kept = []
            notes.append(
                f"what version {source.number} was taught is left out, since those images are of "
                "another size or colour mode"
            )
        if gone := [each.name for each in kept if each.file in retracted or each.key in good]:
            notes.append(
                f"{len(gone)} of the earlier examples, such as {gone[0]}, are no longer taught: "
                "their review has changed, or they were given as good images"
            )
        kept = [each for each in kept if each.file not in retracted and each.key not in good]
    examples = joined(kept, given)
    if (count := sum(each.role is Role.DEFECT for each in examples)) > MAX_DEFECTS:
        raise UsageError(
            f"a recipe can be taught at most {MAX_DEFECTS} defects, and these make {count} with "
            "those taught before. Choose some of each kind, or start anew with --fresh"
        )
    return examples, notes


def teaching_arguments(service: Service, examples: Sequence[Example]) -> dict[str, Any]:
    """For `Detector.train`. Each image is decoded only when it is needed."""
    from ...models.imaging.decoding import LazyImages

    defects = [each for each in examples if each.role is Role.DEFECT]
    alarms = [each.file for each in examples if each.role is Role.FALSE_ALARM]

    def defect(index: int) -> Any:
        example = defects[index]
        image = load_image(service, example.file)
        return LabelledDefect(image, _mask(service, example, image), example.name)

    return {
        "defects": LazyImages(defect, len(defects)),
        "false_alarms": LazyImages(lambda index: load_image(service, alarms[index]), len(alarms)),
    }


def _mask(service: Service, example: Example, image: "np.ndarray") -> "np.ndarray | None":
    if example.label is None:
        return None
    return truth_mask(Label.from_json(example.label), image.shape, service.storage.get)


def _same_camera(service: Service, source: Version, image: StoredFile) -> bool:
    """Whether the image is of the size, depth and colour mode of those that `source` learned."""
    first = service.database.query(training_images, source.id)[0]
    old, new = load_image(service, first), load_image(service, image)
    return (old.ndim, old.dtype) == (new.ndim, new.dtype) and takes_image(service, source, image)
