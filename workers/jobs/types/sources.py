"""What types are learned from: crops with their types, and labelled frames to cut crops out of."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....models.defects.records import UNKNOWN, type_name
from ....models.detection.records import Inspection, Region
from ....models.errors import ImageError, UsageError
from ....models.imaging.datasets.folders import read_dataset
from ....models.imaging.datasets.labels import truth_masks_by_type
from ....models.imaging.datasets.layout import has_label_files
from ....models.imaging.decoding import encode_image, read_file
from ....models.imaging.files import is_image_name, name_key, walk_files
from ....models.imaging.headers import read_header
from ....models.store.files.storage import StoredFile
from ....models.store.names import checked_name
from ....models.store.recipes import Version, active_version
from ...examination import load_image, takes_size
from ...ingest.datasets import LabelledImage, StoredDataset, store_dataset
from ...ingest.files import store_files
from ...service import Service

if TYPE_CHECKING:
    import numpy as np

    from ....models.detection.detector import Detector

_LAYOUT = "give it a subfolder of crops for each type, or images with masks or annotations"


@dataclass(frozen=True)
class LabelledCrop:
    name: str
    key: str
    type: str

    def __post_init__(self) -> None:
        name = type_name(checked_name(self.type, f"the type of {self.name}"))
        if name.casefold() == UNKNOWN:
            raise UsageError(
                f"{self.name}: no type can be named {name!r}, the answer for a crop unlike any"
            )
        object.__setattr__(self, "type", name)


@dataclass(frozen=True)
class TypeSource:
    crops: tuple[LabelledCrop, ...] = ()
    frames: tuple[LabelledImage, ...] = ()
    notes: tuple[str, ...] = ()
    """A line for each file that was left out or had to be interpreted. They are not stored."""

    @property
    def keys(self) -> list[str]:
        return [crop.key for crop in self.crops] + StoredDataset(self.frames).keys

    def joined(self, newer: "TypeSource", *, without: Collection[str] = ()) -> "TypeSource":
        """Both sources, less our keys `without`. A file in both has its label from `newer`."""
        keys = {*newer.keys, *without}
        return TypeSource(
            (*(crop for crop in self.crops if crop.key not in keys), *newer.crops),
            (*(frame for frame in self.frames if frame.file.key not in keys), *newer.frames),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "crops": [{"name": c.name, "key": c.key, "type": c.type} for c in self.crops],
            "frames": [frame.to_json() for frame in self.frames],
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "TypeSource":
        crops = tuple(LabelledCrop(c["name"], c["key"], c["type"]) for c in data["crops"])
        return cls(crops, tuple(map(LabelledImage.from_json, data["frames"])))


def store_type_source(
    service: Service,
    recipe: str,
    folder: Path,
    *,
    progress: Callable[[float], object] | None = None,
    shown: Callable[[str], str] = str,
) -> TypeSource:
    """Copy a folder of crops per type, or a labelled dataset, into storage.

    `shown` rewrites names and notes, as to leave out the folder of an unpacked upload.
    """
    version = service.database.query(active_version, recipe)
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder")
    files = list(walk_files(folder))
    if _holds_frames(service, version, folder):
        dataset = store_dataset(service, folder, progress=progress, shown=shown, may_lack_good=True)
        return TypeSource(frames=dataset.samples, notes=dataset.notes)
    images = list(filter(is_image_name, files))
    types = {path: path.relative_to(folder).parts[0] for path in images if path.parent != folder}
    if not types:
        raise UsageError(f"{folder}: no types found; {_LAYOUT}")
    if set(map(name_key, types.values())) <= {"train", "test", "val", "valid", "validation"}:
        raise UsageError(
            f"{folder}: its subfolders are splits, not types; learn from the training one, "
            "and give another as the test"
        )
    stored = store_files(service, list(types), progress)
    crops = (
        LabelledCrop(shown(file.name), file.key, name)
        for file, name in zip(stored, types.values(), strict=True)
    )
    loose = (shown(str(path)) for path in images if path not in types)
    notes = (f"{name}: is in no type's folder; left out" for name in loose)
    return TypeSource(tuple(crops), notes=tuple(notes))


def _holds_frames(service: Service, version: Version | None, folder: Path) -> bool:
    """Whether its images have outlines, or are mostly of the size that the recipe inspects."""
    try:
        samples = read_dataset(folder, may_lack_good=True).samples
    except UsageError:
        if has_label_files(folder):
            raise
        return False
    if any(sample.label for sample in samples):
        return True
    try:
        headers = (read_header(read_file(sample.image)) for sample in samples)
        shapes = [header and header.upright_shape for header in headers]
    except ValueError:  # a damaged file, which learning will name
        return False
    if version is None or version.contents.detector_key is None:
        return False
    return 2 * sum(takes_size(service, version, *each) for each in shapes if each) > len(shapes)


def store_region_crop(
    service: Service, image: StoredFile, region: Region, defect_type: str
) -> LabelledCrop:
    """A region that a user has reviewed or drawn, cut as an inspection would cut it."""
    from ....models.defects.crops import cut_crop

    crop = cut_crop(load_image(service, image), region)
    return LabelledCrop(image.name, service.storage.put(encode_image(crop)), defect_type)


def cut_frame(service: Service, detector: "Detector | None", frame: LabelledImage) -> TypeSource:
    """The crops that one labelled frame teaches, and a note if its defect gives none."""
    from ....models.defects.crops import crops_of_labels, cut_crop, label_regions
    from ....models.defects.records import Example

    image, name = load_image(service, frame.file), frame.file.name
    truth = {}
    if frame.label and frame.defect_type:
        read = service.storage.get
        truth = truth_masks_by_type(frame.label, image.shape, read, defect_type=frame.defect_type)
    if detector is None:
        examples, why = crops_of_labels(image, truth), "it has no outline"
    elif (inspection := _inspect(detector, image, name)).reason is not None:
        examples, why = [], f"it is rejected as a whole ({inspection.reason})"
    elif frame.defect_type and not truth:
        # Only the worst region is likely to be the defect that the folder names.
        worst = inspection.regions[:1]
        examples = [Example(cut_crop(image, region), frame.defect_type) for region in worst]
        why = "the detector passes it"
    else:
        examples = label_regions(image, inspection.regions, truth, name=name)
        why = "the detector does not find its defect"
    crops = tuple(
        LabelledCrop(name, service.storage.put(encode_image(each.image)), each.type)
        for each in examples
    )
    taught = {crop.type for crop in crops} & {*map(type_name, [*truth, frame.defect_type or ""])}
    missed = frame.defect_type is not None and not taught
    return TypeSource(crops, notes=(f"{name}: teaches no type, as {why}",) if missed else ())


def _inspect(detector: "Detector", image: "np.ndarray", name: str) -> Inspection:
    try:
        return detector.inspect(image)
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from error
