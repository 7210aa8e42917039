"""A folder of test images, read as samples that are good or have a type of defect."""

from dataclasses import dataclass
from pathlib import Path

from ...errors import UsageError
from ..files import find_images, name_key
from .formats.annotation import Annotation
from .labels import Label, truth_mask
from .layout import Layout, read_layout, telling_folders
from .names import mentions, names_a_defect, qualities_in, quality_of, require_good_names
from .pairing import Pairs, pair_labels
from .samples import Sample, SampleReader

__all__ = ["Dataset", "Sample", "read_dataset", "require_only_good", "truth_mask"]

_SORT_THEM = "put good parts in good/, and defective ones in bad/ or bad/TYPE/"


@dataclass(frozen=True)
class Dataset:
    samples: tuple[Sample, ...]
    notes: tuple[str, ...]
    """One line for each file that was left out or had to be interpreted. Show them all."""


def read_dataset(
    folder: Path, *, may_lack_good: bool = False, loose_type: str | None = None
) -> Dataset:
    """Read the MVTec layout, folders named by type, or images with label files.

    Raises UsageError when it is in doubt which images are good, and ImageError for a mask that is
    unreadable or of the wrong size. `may_lack_good` is for a caller that asked for defects: folders
    of unknown names are then types, even if none of them is for good parts. If nothing at all
    labels the images, they are defects of `loose_type`, unless the folder's name says good.
    """
    notes: list[str] = []
    layout = read_layout(Path(folder), notes)
    pairs = pair_labels(layout, notes)
    annotations = pairs.annotations or _from_file_names(layout)
    folders = _type_folders(layout.images, annotations)
    is_loose = not annotations and not any(folders.values())
    if is_loose and loose_type and quality_of(Path(folder).name) != "good":
        folders = dict.fromkeys(folders, loose_type)
    elif is_loose:
        raise UsageError(
            f"{folder}: nothing says which images are good; {_SORT_THEM}, or add masks or label "
            "files from LabelMe, CVAT or Label Studio, or in the COCO, VOC or YOLO format"
            + (f" ({notes[0]})" if notes else "")
        )
    unlabelled = [
        image for image in layout.images if not folders[image] and image not in annotations
    ]
    _require_labels_found(layout, pairs, unlabelled)
    if unlabelled and any(quality_of(name or "") == "good" for name in folders.values()):
        raise UsageError(
            f"{layout.root / unlabelled[0]}: it has no label, and lies neither with the good parts "
            "nor in a defect's folder; move it into one of them"
        )
    reader = SampleReader(notes, labelled=bool(pairs.annotations))
    samples = {
        image: reader.read(layout.root / image, folders[image], annotations.get(image))
        for image in layout.images
    }
    reader.require_masks_not_inverted()
    _require_names_agree(list(samples.values()))
    if all(sample.defect_type for sample in samples.values()):
        if not may_lack_good:
            _require_plainly_defective(folder, samples)
        if not all(sample.label for sample in samples.values()):
            notes.append(f"{folder}: every image counts as defective; put good ones in good/")
    return Dataset(tuple(samples.values()), tuple(notes))


def require_only_good(*paths: Path) -> None:
    """Refuse folders and files that are named as bad: their defects would be learned as allowed."""
    found = {path: find_images([path]) for path in paths}
    for folder, images in found.items():
        _require_good_folders(folder, {image.relative_to(folder).parent for image in images})
    require_good_names(image for images in found.values() for image in images)


def _require_good_folders(folder: Path, places: set[Path]) -> None:
    said = {place: set(map(quality_of, place.parts)) for place in sorted(places) if place.parts}
    worded = qualities_in(map(str, places))
    good = [place for place in said if "good" in said[place]]
    for place in said:
        if "bad" in (*said[place], worded.get(str(place))) or (good and place not in good):
            beside = f", unlike {folder / good[-1]}" if good and place not in good else ""
            raise UsageError(
                f"{folder / place}: its name does not say good parts{beside}; "
                "train on the folders of good parts alone, or rename it"
            )


def _from_file_names(layout: Layout) -> dict[Path, Annotation]:
    """With no labels and no folder of good parts, names such as `0042_NG.png` are the labels."""
    if any("good" in map(quality_of, image.parent.parts) for image in layout.images):
        return {}
    said = qualities_in(image.stem for image in layout.images)
    if "good" not in said.values() and any(map(telling_folders, layout.images)):
        return {}
    return {
        image: Annotation(
            "",
            Label(str(layout.root / image)),
            tags=(said[image.stem],) if image.stem in said else (),
            # Among files marked as good, one without a mark may be anything.
            skipped=image.stem not in said and "good" in said.values(),
        )
        for image in (layout.images if said else ())
    }


def _type_folders(
    images: list[Path], annotations: dict[Path, Annotation]
) -> dict[Path, str | None]:
    """For each image, the folder that says what it shows: good/, or the first that names a type."""
    places = set(map(telling_folders, images))
    # The folders above a good/ are a lot, a day or an archive's outer folder.
    groups = {
        names[:depth]
        for names in places
        for depth in range(1, len(names))
        if "good" in map(quality_of, names[depth:])
    }

    def telling(names: tuple[str, ...]) -> str | None:
        own = [name for at, name in enumerate(names, 1) if names[:at] not in groups] or names
        good = [name for name in own if quality_of(name) == "good"]
        return next(iter([*good, *(name for name in own if quality_of(name) != "bad"), *own]), None)

    chosen = {names: telling(names) for names in places}
    given = {name_key(tag) for each in annotations.values() for tag in each.tags}
    given |= {name_key(s.type) for each in annotations.values() for s in each.label.shapes}
    if given and "good" not in (quality_of(name or "") for name in chosen.values()):
        # Here the labels tell good from bad, and other folders are batches or days.
        for names, name in chosen.items():
            own = (each for each in names if not all(each in other for other in places))
            defective = "bad" in map(quality_of, names) or any(map(names_a_defect, own))
            if name_key(name or "") not in given and not defective:
                chosen[names] = None
    return {image: chosen[telling_folders(image)] for image in images}


def _require_labels_found(layout: Layout, pairs: Pairs, unlabelled: list[Path]) -> None:
    """A defect's label without an image is harmless only if it cannot be one of these images'."""
    if pairs.unpaired and (unlabelled or not pairs.annotations):
        raise UsageError(
            f"{pairs.unpaired[0].source}: no image has this name, while "
            f"{layout.root / (unlabelled or layout.images)[0]} has no label; give each label the "
            "name of its image, or remove the labels whose images are gone"
        )


def _require_names_agree(samples: list[Sample]) -> None:
    said = qualities_in(sample.image.stem for sample in samples)
    good = qualities_in(sample.image.stem for sample in samples if sample.defect_type is None)
    for sample in samples:
        stem = sample.image.stem
        if sample.defect_type is None and said.get(stem) == good.get(stem) == "bad":
            raise UsageError(
                f"{sample.image}: it would count as good, but its name marks it as a bad part; "
                "move it to the defective parts, or rename it"
            )
        if sample.label is None and mentions(sample.defect_type or "", "good"):
            raise UsageError(
                f"{sample.image}: it is unclear whether {sample.defect_type!r} means good or "
                "defective parts; call it good, or name only the defect"
            )


def _require_plainly_defective(folder: Path, samples: dict[Path, Sample]) -> None:
    """Of several unknown names, one is likely to be the plant's word for good."""
    unknown = {
        str(sample.defect_type)
        for image, sample in samples.items()
        if sample.label is None
        and not any(map(names_a_defect, (*telling_folders(image), str(sample.defect_type))))
    }
    kinds = {(sample.defect_type, sample.label is None) for sample in samples.values()}
    if unknown and len(kinds) > 1:
        raise UsageError(
            f"{folder}: no image is marked as good, and it is unclear whether "
            f"{min(unknown)!r} means good or defective parts; {_SORT_THEM}"
        )
