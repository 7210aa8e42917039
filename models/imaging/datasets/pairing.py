"""Which label belongs to which image, decided by names and never by order."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PureWindowsPath

from ..files import is_image_name, name_key
from .annotations import ANNOTATION_SUFFIXES, read_annotations
from .labels import Label

GOOD_FOLDERS = frozenset({"good", "ok", "normal", "pass"})
LABEL_FOLDERS = frozenset(
    {"ground_truth", "groundtruth", "gt", "masks", "labels", "annotations"}
    | {"ground truth", "ground-truth", "segmentationclass", "segmentationobject"}
)
DOUBTFUL_FOLDERS = frozenset({"mask", "label"})
MASK_ENDING = re.compile(r"[-_. ](mask|label|gt)$", re.IGNORECASE)

_PLAIN_FOLDERS = LABEL_FOLDERS | {"images", "jpegimages", "img", "imgs", "test", "val", ".."}


@dataclass(frozen=True)
class _Name:
    """A path reduced to what an image and its label have in common."""

    folders: tuple[str, ...]
    stem: str
    suffix: str | None = None


def telling_folders(path: PurePath) -> tuple[str, ...]:
    """The folders of a relative path that name a type or a batch, not the kind of file."""
    return tuple(name for name in path.parent.parts if name_key(name) not in _PLAIN_FOLDERS)


def _name(path: PurePath, *, stem: str | None = None, suffix: str | None = None) -> _Name:
    folders = tuple(map(name_key, telling_folders(path)))
    return _Name(folders, name_key(stem or path.stem), suffix and suffix.lower())


def pair_labels(
    root: Path, images: Sequence[Path], files: Sequence[Path], notes: list[str]
) -> dict[Path, Label]:
    """Each image's label, from mask and annotation `files`. Paths are relative to `root`.

    A label that fits no image, several images or one that has a label adds a line to `notes`.
    """
    by_stem: dict[str, dict[Path, _Name]] = defaultdict(dict)
    for image in images:
        name = _name(image, suffix=image.suffix)
        by_stem[name.stem][image] = name
    labels: dict[Path, Label] = {}
    # Masks, then JSON, then XML: from the most exact outline to plain boxes.
    for file in sorted(files, key=lambda file: (not is_image_name(file), file.suffix.lower())):
        for label, names in _labels_in(root, file, notes):
            fits = next(filter(None, (_fitting(name, by_stem[name.stem]) for name in names)), [])
            if not fits:
                notes.append(f"{label.source}: no image has this name; not used")
            elif len(fits) > 1:
                notes.append(f"{label.source}: fits both {fits[0]} and {fits[1]}; not used")
            elif fits[0] in labels:
                first = labels[fits[0]].source
                notes.append(f"{label.source}: {fits[0]} is already labelled by {first}; not used")
            else:
                labels[fits[0]] = label
    return labels


def _labels_in(root: Path, file: Path, notes: list[str]) -> list[tuple[Label, list[_Name]]]:
    """The labels of a file, each with the names that its image may have, likeliest first."""
    path = root / file
    file = Path(*(n for n in file.parent.parts if name_key(n) not in DOUBTFUL_FOLDERS), file.name)
    # a_mask.png, a.png and a.jpg.png may all label a.jpg.
    stems = dict.fromkeys([file.stem, MASK_ENDING.sub("", file.stem)])
    own = [_name(file, stem=stem) for stem in stems]
    own += [
        _name(file, stem=PurePath(stem).stem, suffix=PurePath(stem).suffix)
        for stem in stems
        if is_image_name(stem)
    ]
    if file.suffix.lower() not in ANNOTATION_SUFFIXES:
        return [(Label(str(path), mask=str(path.absolute())), own)]
    annotations = read_annotations(path)
    if annotations is None:
        notes.append(f"{path}: not a LabelMe, COCO or Pascal VOC file; not used")
        return []
    found = []
    for annotation in annotations:
        stated = PureWindowsPath(annotation.image)  # takes both kinds of slash
        names = [_name(PureWindowsPath(file.parent, stated), suffix=stated.suffix)]
        if not annotation.shared_file:
            # The name inside goes stale when both files are renamed.
            names = own + names
        elif telling_folders(stated) or not telling_folders(file):
            names += [_name(stated, suffix=stated.suffix), _name(stated)]
        else:
            names.append(_name(file, stem=stated.stem))
        # Some tools need a shape on every image, so people box a good part as "good".
        drawn = (s for s in annotation.label.shapes if name_key(s.type) not in GOOD_FOLDERS)
        found.append((replace(annotation.label, shapes=tuple(drawn)), names))
    return found


def _fitting(label: _Name, images: dict[Path, _Name]) -> list[Path]:
    """The images of the label's stem in the same folders or else in the most alike."""
    images = {path: name for path, name in images.items() if label.suffix in (None, name.suffix)}
    if exact := [path for path, name in images.items() if name.folders == label.folders]:
        return exact
    if "train" in label.folders:
        return []
    alike = [
        path
        for path, name in images.items()
        if all(a == b for a, b in zip(name.folders[::-1], label.folders[::-1], strict=False))
    ]
    depths = {path: min(len(images[path].folders), len(label.folders)) for path in alike}
    alike = [path for path in alike if depths[path] == max(depths.values())]
    return [path for path in alike if GOOD_FOLDERS.isdisjoint(images[path].folders)] or alike
