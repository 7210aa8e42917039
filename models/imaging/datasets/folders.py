"""A folder of test images, read as samples that are good or have a type of defect."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import ImageError, UsageError
from ..decoding import MAX_PIXELS, read_file
from ..files import find_images, is_image_name, name_key, walk_files
from ..headers import read_header
from .annotations import ANNOTATION_SUFFIXES
from .labels import Label, is_drawn, truth_mask
from .pairing import (
    DOUBTFUL_FOLDERS,
    GOOD_FOLDERS,
    LABEL_FOLDERS,
    MASK_ENDING,
    pair_labels,
    telling_folders,
)

__all__ = ["Dataset", "Sample", "read_dataset", "require_only_good", "truth_mask"]

_UNTYPED_FOLDERS = frozenset(
    {"bad", "ng", "nok", "ko", "nio", "fail", "reject", "rejects"}
    | {"defect", "defects", "defective", "anomaly", "abnormal"}
)
_GOOD_NAMES = "good, ok, normal or pass"


@dataclass(frozen=True)
class Sample:
    image: Path
    defect_type: str | None
    """None for a good part."""
    label: Label | None
    """None for a good part, and for a defective one that counts in image-level figures only."""


@dataclass(frozen=True)
class Dataset:
    samples: tuple[Sample, ...]
    notes: tuple[str, ...]
    """One line for each file that was left out or had to be interpreted. Show them all."""


def read_dataset(folder: Path) -> Dataset:
    """Read the MVTec layout, folders named by type, or images with annotation files.

    Raises UsageError when nothing says which images are good, and ImageError for a mask that
    is unreadable or of the wrong size.
    """
    folder = Path(folder)
    if not folder.is_dir():
        cause = "is a file; give a folder, unpacked" if folder.exists() else "no such folder"
        raise UsageError(f"{folder}: {cause}")
    root, files = _list_files(folder)
    images, label_files = _split(root, files)
    if not images:
        raise UsageError(f"{folder}: no test images found")
    notes: list[str] = []
    labels = pair_labels(root, images, label_files, notes)
    groups = _groups(images)
    folders = {image: _folder_type(image, groups) for image in images}
    if not labels and (yolo := _yolo_file(files, images)):
        notes.append(f"{root / yolo}: YOLO labels are not read; export them as COCO or Pascal VOC")
    if not labels and not any(folders.values()):
        raise UsageError(
            f"{folder}: nothing says which images are good; sort them into good/ and a folder "
            "per defect type, or add masks or LabelMe, COCO or Pascal VOC files"
            + (f" ({notes[0]})" if notes else "")
        )
    drawn_types = {name_key(shape.type) for label in labels.values() for shape in label.shapes}
    if drawn_types and GOOD_FOLDERS.isdisjoint(name_key(name or "") for name in folders.values()):
        # Here the shapes tell good from bad, and other folders are batches or days.
        known = drawn_types | _UNTYPED_FOLDERS
        folders = {image: name for image, name in folders.items() if name_key(name or "") in known}
    samples = tuple(
        _sample(root / image, folders.get(image), labels.get(image), notes, labelled=bool(labels))
        for image in images
    )
    if all(each.defect_type for each in samples) and not all(each.label for each in samples):
        notes.append(f"{folder}: every image counts as defective; put good ones in {_GOOD_NAMES}")
    return Dataset(samples, tuple(notes))


def require_only_good(folder: Path) -> None:
    """Refuse to take a labelled set for good parts: its defects would be learned as allowed."""
    places = {image.relative_to(folder).parent for image in find_images([folder])}
    keys = {place: set(map(name_key, place.parts)) for place in sorted(places) if place.parts}
    good = [place for place in keys if keys[place] & GOOD_FOLDERS]
    for place in keys:
        if keys[place] & _UNTYPED_FOLDERS or (good and place not in good):
            beside = f", unlike {folder / good[-1]}" if good and place not in good else ""
            raise UsageError(
                f"{folder / place}: its name does not say good parts{beside}; "
                "train on the folders of good parts alone, or rename it"
            )


def _list_files(folder: Path) -> tuple[Path, list[Path]]:
    """The dataset's root and, relative to it, the files of its test split and labels."""
    root, tops = folder, [folder]
    absolute = Path(os.path.abspath(folder))  # noqa: PTH100
    if name_key(absolute.name) in ("test", "val"):
        root = folder.parent if folder.name == absolute.name else absolute.parent
        tops = [root / absolute.name]
        tops += [path for path in sorted(root.glob("*/")) if name_key(path.name) in LABEL_FOLDERS]
    files = [path.relative_to(root) for top in tops for path in walk_files(top)]
    files = [file for file in files if "train" not in map(name_key, file.parent.parts)]
    split = name_key(absolute.name) if root != folder else "test"
    if any(name_key(file.parts[0]) == split for file in files):
        files = [file for file in files if _belongs_to_split(file, split)]
    return root, files


def _belongs_to_split(file: Path, split: str) -> bool:
    top = name_key(file.parts[0])
    if file.suffix.lower() in ANNOTATION_SUFFIXES and top != split:
        shared = top in LABEL_FOLDERS or len(file.parts) == 1
        return shared and "train" not in name_key(file.stem).replace("-", "_").split("_")
    return top == split or top in LABEL_FOLDERS


def _split(root: Path, files: list[Path]) -> tuple[list[Path], list[Path]]:
    """The images, and the masks and annotation files."""
    # A folder called mask or label may as well show a defect of that name: its pictures tell.
    doubtful = [file for file in files if is_image_name(file) and _lies_in(file, DOUBTFUL_FOLDERS)]
    masks = bool(doubtful) and is_drawn(root / doubtful[0])
    label_folders = LABEL_FOLDERS | DOUBTFUL_FOLDERS if masks else LABEL_FOLDERS
    stems = {file.with_suffix("") for file in files if is_image_name(file)}
    images, labels = [], []
    for file in files:
        if file.suffix.lower() in ANNOTATION_SUFFIXES:
            labels.append(file)
        elif is_image_name(file):
            ending = MASK_ENDING.search(file.stem)
            # torn_label.png is a photograph, unless torn.png lies beside it.
            named_as_mask = ending is not None and (
                ending[1].lower() == "mask" or file.parent / file.stem[: ending.start()] in stems
            )
            (labels if named_as_mask or _lies_in(file, label_folders) else images).append(file)
    return images, labels


def _lies_in(file: Path, folders: frozenset[str]) -> bool:
    return not folders.isdisjoint(map(name_key, file.parent.parts))


def _yolo_file(files: list[Path], images: list[Path]) -> Path | None:
    stems = {image.stem for image in images}
    texts = (file for file in files if file.suffix == ".txt" and file.stem in stems)
    return next((file for file in texts if _lies_in(file, LABEL_FOLDERS)), None)


def _groups(images: list[Path]) -> set[tuple[str, ...]]:
    """The folders above a good/: a lot, a day or an archive's outer folder, and not a type."""
    return {
        names[:depth]
        for names in set(map(telling_folders, images))
        for depth in range(1, len(names))
        if not GOOD_FOLDERS.isdisjoint(map(name_key, names[depth:]))
    }


def _folder_type(image: Path, groups: set[tuple[str, ...]]) -> str | None:
    """The folder that says what the image shows: good/, or the first that names a type."""
    names = telling_folders(image)
    names = [name for at, name in enumerate(names, 1) if names[:at] not in groups] or names
    good = [name for name in names if name_key(name) in GOOD_FOLDERS]
    typed = [name for name in names if name_key(name) not in _UNTYPED_FOLDERS]
    return next(iter([*good, *typed, *names]), None)


def _sample(
    image: Path, folder: str | None, label: Label | None, notes: list[str], *, labelled: bool
) -> Sample:
    """`labelled` says whether any image of the dataset has a label."""
    marked = None if label is None else _checked(label, image, notes)
    if folder is not None and name_key(folder) in GOOD_FOLDERS:
        if marked is not None:
            notes.append(
                f"{marked.source}: marks a defect on {image}, which is filed as good; not used"
            )
        return Sample(image, None, None)
    if marked is not None:
        if marked.shapes and (folder is None or name_key(folder) in _UNTYPED_FOLDERS):
            folder = Counter(shape.type for shape in marked.shapes).most_common(1)[0][0]
        return Sample(image, folder or "defect", marked)
    outcome = "counts as good" if folder is None else "counts in image-level figures only"
    if label is None:
        if labelled or folder is None:
            notes.append(f"{image}: has no mask or label; it {outcome}")
    elif folder is not None or label.mask is not None or label.shapes:
        notes.append(f"{label.source}: is empty; {image} {outcome}")
    return Sample(image, folder, None)


def _checked(label: Label, image: Path, notes: list[str]) -> Label | None:
    """The label, ready to follow its image's rotation; None if it marks no pixel."""
    if label.mask is None and not label.shapes:
        return None
    try:
        header = read_header(read_file(image))
    except (ImageError, ValueError):
        header = None
    if header is None or not 0 < header.width * header.height <= MAX_PIXELS:
        return label  # inspecting the image will report what is wrong with it
    label = replace(label, orientation=header.orientation)
    share = truth_mask(label, header.upright_shape).mean()
    if share == 0:
        return None
    if share > 0.9 and label.mask is not None:
        notes.append(
            f"{label.source}: marks {share:.0%} of the image; defects should be the bright part"
        )
    unsized = label.mask is None and label.drawn_on is None
    size_tells = not unsized and header.upright_shape != (header.height, header.width)
    if header.orientation != 1 and not size_tells:
        notes.append(f"{label.source}: taken as drawn on {image} after its EXIF rotation")
    return label
