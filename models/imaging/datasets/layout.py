"""Which files of a dataset's folder are test images, which are labels, and which are neither."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePath

from ...errors import UsageError
from ..files import is_image_name, name_key, walk_files
from .annotations import ANNOTATION_SUFFIXES
from .labels import is_drawn
from .names import names_a_defect, quality_of

MASK_ENDING = re.compile(r"[-_. ](mask|label|gt)$", re.IGNORECASE)

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_LABEL_FOLDERS = frozenset(
    {"ground_truth", "groundtruth", "gt", "masks", "labels", "annotations"}
    | {"ground truth", "ground-truth", "segmentationclass", "segmentationobject"}
    | {"segmentationclasspng", "segmentationobjectpng"}
)
# A folder called mask or label may as well show a defect of that name: its pictures tell.
_MAY_HOLD_MASKS = re.compile(r"mask|label|annot|truth|segment|(?<![a-z])(gt|seg|anns?)(?![a-z])")
_PLAIN_FOLDERS = (
    _LABEL_FOLDERS
    | _SPLITS.keys()
    | {"images", "jpegimages", "img", "imgs", "..", "default"}
    | {"obj_train_data", "obj_valid_data", "obj_validation_data", "obj_test_data"}
)
_BRUSH_EXPORT = re.compile(r"task-\d+-annotation-\d+-by-")


@dataclass(frozen=True)
class Layout:
    """Every path but `root` is relative to it."""

    root: Path
    images: list[Path]
    label_files: list[Path]
    mask_folders: frozenset[str]
    """The `name_key` of each folder that was found to hold masks."""


def telling_folders(path: PurePath) -> tuple[str, ...]:
    """The folders of a relative path that name a type or a batch, not the kind of file."""
    return tuple(name for name in path.parent.parts if name_key(name) not in _PLAIN_FOLDERS)


def split_of(path: PurePath) -> str | None:
    """Whether a file lies under a folder for "train", "val" or "test"."""
    splits = {_SPLITS.get(name_key(name)) for name in path.parent.parts}
    return next((split for split in ("train", "val", "test") if split in splits), None)


def read_layout(folder: Path, notes: list[str]) -> Layout:
    """Raises UsageError for a folder without test images, or with pictures of doubtful purpose."""
    if not folder.is_dir():
        cause = "is a file; give a folder, unpacked" if folder.exists() else "no such folder"
        raise UsageError(f"{folder}: {cause}")
    root, everything = _list_files(folder)
    files = _without_previews(_for_testing(everything, folder, notes))
    pictures = list(filter(is_image_name, files))
    if stroke := next((file for file in pictures if _BRUSH_EXPORT.match(file.name)), None):
        raise UsageError(
            f"{root / stroke}: this export of Label Studio does not say which image a mask "
            "belongs to; export the project as JSON"
        )
    mask_folders = _mask_folders(root, pictures)
    stems = {file.with_suffix("") for file in pictures}

    def is_mask(file: Path) -> bool:
        ending = MASK_ENDING.search(file.stem)
        # torn_label.png is a photograph, unless torn.png lies beside it.
        return _lies_in(file, _LABEL_FOLDERS | mask_folders) or (
            ending is not None
            and (ending[1].lower() == "mask" or file.parent / file.stem[: ending.start()] in stems)
        )

    images = [file for file in pictures if not is_mask(file)]
    if not images:
        trained = any(split_of(file) == "train" for file in filter(is_image_name, everything))
        why = "; those under train/ are left out, so rename it to test/ to measure on them"
        raise UsageError(f"{folder}: no test images found{why if trained else ''}")
    _require_no_unnamed_masks(root, images)
    names = {name_key(image.stem) for image in images}
    label_files = [
        *filter(is_mask, pictures),
        *(file for file in files if _is_label_text(file, names)),
    ]
    return Layout(root, images, label_files, mask_folders)


def has_label_files(folder: Path) -> bool:
    """Whether masks or label files lie among a folder's images."""
    try:
        return bool(read_layout(folder, []).label_files)
    except UsageError:
        return False


def _list_files(folder: Path) -> tuple[Path, list[Path]]:
    """The dataset's root and the files relative to it. A split's labels may lie beside it."""
    root, tops = folder, [folder]
    absolute = Path(os.path.abspath(folder))  # noqa: PTH100
    if _SPLITS.get(name_key(absolute.name)) in ("test", "val"):
        root = folder.parent if folder.name == absolute.name else absolute.parent
        tops = [root / absolute.name]
        tops += [path for path in sorted(root.glob("*/")) if name_key(path.name) in _LABEL_FOLDERS]
    return root, [path.relative_to(root) for top in tops for path in walk_files(top)]


def _for_testing(files: list[Path], folder: Path, notes: list[str]) -> list[Path]:
    """The files of the test split and the labels that splits share; without splits, all."""
    tops = {file.parts[0] for file in files if len(file.parts) > 1}
    splits = {top: _SPLITS[name_key(top)] for top in sorted(tops) if name_key(top) in _SPLITS}
    wanted = next((split for split in ("test", "val") if split in splits.values()), None)
    if wanted == "test":
        unused = (top for top, split in splits.items() if split == "val")
        notes += [f"{folder / top}: left out; give it as the dataset to use it" for top in unused]
    has_training = wanted is not None or any(split_of(file) == "train" for file in files)

    def belongs(file: Path) -> bool:
        if split_of(file) == "train":
            return False
        if wanted is not None and splits.get(file.parts[0]) == wanted:
            return True
        shared = wanted is None or name_key(file.parts[0]) in _LABEL_FOLDERS
        if file.suffix.lower() not in ANNOTATION_SUFFIXES:
            return shared or name_key(file.parts[0]) in ("mask", "label")
        for_training = has_training and "train" in re.split(r"[^a-z]+", name_key(file.stem))
        return (shared or len(file.parts) == 1) and not for_training

    return list(filter(belongs, files))


def _without_previews(files: list[Path]) -> list[Path]:
    """LabelMe's converters write pictures for people beside the images and the masks."""
    previews = {file.parent for file in files if file.name == "label_viz.png"}
    return [
        file
        for file in files
        if file.parent not in previews
        and not any(name_key(name).endswith("visualization") for name in file.parent.parts)
    ]


def _mask_folders(root: Path, pictures: list[Path]) -> frozenset[str]:
    firsts = {name_key(name): file for file in reversed(pictures) for name in file.parent.parts}
    likely = (name for name in firsts.keys() - _LABEL_FOLDERS if _MAY_HOLD_MASKS.search(name))
    return frozenset(
        name
        for name in likely
        if is_drawn(root / firsts[name])
        # An outer folder such as labelled/ holds everything, and so is no folder of masks.
        and not all(_lies_in(file, frozenset({name})) for file in pictures)
    )


def _require_no_unnamed_masks(root: Path, images: list[Path]) -> None:
    """Drawings named like the photographs in another folder would be inspected as parts."""
    folders: dict[Path, dict[str, Path]] = defaultdict(dict)
    for image in images:
        if quality_of(image.parent.name) != "good":
            folders[image.parent][name_key(image.stem)] = image
    for folder, files in folders.items():
        twin = next(
            (f for f in folders.values() if f is not files and f.keys() >= files.keys()), {}
        )
        stem = next(iter(files))
        if not twin or any(map(names_a_defect, folder.parts)):
            continue
        if all(is_drawn(root / file) for file in files.values()) and not is_drawn(
            root / twin[stem]
        ):
            raise UsageError(
                f"{root / folder}: its pictures look like the masks of {twin[stem].parent}; "
                "if they are, rename it to masks, and if they are parts, move it into bad/"
            )


def _is_label_text(file: Path, image_stems: set[str]) -> bool:
    if file.suffix.lower() != ".txt":
        return file.suffix.lower() in ANNOTATION_SUFFIXES
    in_labels = _lies_in(file, frozenset({"labels"})) and file.name != "classes.txt"
    return in_labels or name_key(file.stem) in image_stems


def _lies_in(file: Path, folders: frozenset[str]) -> bool:
    return not folders.isdisjoint(map(name_key, file.parent.parts))
