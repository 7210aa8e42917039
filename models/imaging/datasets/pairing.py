"""Which label belongs to which image, decided by names and never by order."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath, PureWindowsPath

from ...errors import UsageError
from ..files import is_image_name, name_key
from .annotations import read_annotations
from .formats.annotation import Annotation
from .labels import Label
from .layout import MASK_ENDING, Layout, split_of, telling_folders
from .names import quality_of

# Label Studio puts eight random digits before an uploaded file's name, and replaces its spaces.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")
_BACKGROUNDS = frozenset({"background", "_background_", "__ignore__"})


@dataclass(frozen=True)
class Pairs:
    annotations: dict[Path, Annotation] = field(default_factory=dict)
    """By image, relative to the dataset's root."""
    unpaired: list[Label] = field(default_factory=list)
    """Labels that mark a defect but fit no image."""


@dataclass(frozen=True)
class _Name:
    """A path reduced to what an image and its label have in common."""

    folders: tuple[str, ...]
    stem: str
    suffix: str | None
    split: str | None

    @property
    def as_uploaded(self) -> str:
        """The stem without what an upload adds to it or changes in it."""
        return "/" + re.sub(r"[^\w.-]", "", _UPLOAD_PREFIX.sub("", self.stem).replace(" ", "_"))


def _name(path: PurePath, *, stem: str | None = None, suffix: str | None = None) -> _Name:
    folders = tuple(map(name_key, telling_folders(path)))
    return _Name(folders, name_key(stem or path.stem), suffix and suffix.lower(), split_of(path))


def pair_labels(layout: Layout, notes: list[str]) -> Pairs:
    """Each image's label. One that is not used adds a line to `notes`.

    Raises UsageError when a label that marks a defect fits several images.
    """
    by_stem: dict[str, dict[Path, _Name]] = defaultdict(dict)
    for image in layout.images:
        name = _name(image, suffix=image.suffix)
        by_stem[name.stem][image] = by_stem[name.as_uploaded][image] = name

    def candidates(names: list[_Name]) -> Iterator[list[Path]]:
        yield from (_fitting(name, by_stem[name.stem]) for name in names)
        for name in names:
            if _UPLOAD_PREFIX.match(name.stem):  # its folders are the server's own
                yield _fitting(replace(name, folders=()), by_stem[name.stem])
                yield _fitting(replace(name, folders=()), by_stem[name.as_uploaded])

    pairs = Pairs()
    # From the most exact outline to plain boxes: masks, JSON, YOLO text, XML.
    for file in sorted(layout.label_files, key=lambda f: (not is_image_name(f), f.suffix.lower())):
        for annotation, names in _annotations_in(layout, file, notes):
            label, fits = annotation.label, next(filter(None, candidates(names)), [])
            marks = label.mask or label.shapes or set(map(quality_of, annotation.tags)) - {"good"}
            if not fits:
                if names[0].split != "train":
                    notes.append(f"{label.source}: no image has this name; not used")
                    pairs.unpaired.extend([label] if marks else [])
            elif len(fits) > 1:
                if marks:
                    raise UsageError(
                        f"{label.source}: fits both {fits[0]} and {fits[1]}; give the images "
                        "different names, or put each label in a folder named like its image's"
                    )
            elif (first := pairs.annotations.setdefault(fits[0], annotation)) is not annotation:
                # Tools export a mask, a box and a tag side by side, and some of them are empty.
                if marks and not (first.label.mask or first.label.shapes):
                    tags = first.tags + annotation.tags
                    pairs.annotations[fits[0]] = replace(annotation, tags=tags)
                else:
                    pairs.annotations[fits[0]] = replace(first, tags=first.tags + annotation.tags)
                    source = first.label.source
                    notes.append(
                        f"{label.source}: {fits[0]} is already labelled by {source}; not used"
                    )
    return pairs


def _annotations_in(
    layout: Layout, file: Path, notes: list[str]
) -> Iterator[tuple[Annotation, list[_Name]]]:
    """What a file says, each with the names that its image may have, likeliest first."""
    path = layout.root / file
    file = Path(
        *(n for n in file.parent.parts if name_key(n) not in layout.mask_folders), file.name
    )
    # a_mask.png, a.png and a.jpg.png may all label a.jpg.
    stems = dict.fromkeys([file.stem, MASK_ENDING.sub("", file.stem)])
    own = [_name(file, stem=stem) for stem in stems]
    own += [
        _name(file, stem=PurePath(stem).stem, suffix=PurePath(stem).suffix)
        for stem in stems
        if is_image_name(stem)
    ]
    if is_image_name(file):
        yield Annotation("", Label(str(path), mask=str(path.absolute()))), own
        return
    annotations = read_annotations(path, layout.root)
    if annotations is None:
        notes.append(f"{path}: not a label file of a known format; not used")
    for annotation in annotations or ():
        stated = PureWindowsPath(annotation.image)  # takes both kinds of slash
        names = [_name(PureWindowsPath(file.parent, stated), suffix=stated.suffix)]
        if not annotation.shared_file:
            # The name inside goes stale when both files are renamed.
            names = own + names if annotation.image else own
        elif telling_folders(stated) or not telling_folders(file):
            names += [_name(stated, suffix=stated.suffix), _name(stated)]
        else:
            names.append(_name(file, stem=stated.stem))
        # Some tools need a shape on every image, so people box a good part as "good".
        drawn = tuple(
            shape
            for shape in annotation.label.shapes
            if quality_of(shape.type) != "good" and name_key(shape.type) not in _BACKGROUNDS
        )
        boxed_as_good = annotation.label.shapes and not drawn
        tags = (
            (*annotation.tags, "good") if boxed_as_good and not annotation.tags else annotation.tags
        )
        yield replace(annotation, label=replace(annotation.label, shapes=drawn), tags=tags), names


def _fitting(label: _Name, images: dict[Path, _Name]) -> list[Path]:
    """The images of the label's stem in the same folders or else in the most alike."""
    images = {
        path: name
        for path, name in images.items()
        if label.suffix in (None, name.suffix)
        and (label.split in (None, name.split) or (name.split is None and label.split != "train"))
    }
    if exact := [path for path, name in images.items() if name.folders == label.folders]:
        return exact
    alike = [
        path
        for path, name in images.items()
        if all(a == b for a, b in zip(name.folders[::-1], label.folders[::-1], strict=False))
    ]
    depths = {path: min(len(images[path].folders), len(label.folders)) for path in alike}
    alike = [path for path in alike if depths[path] == max(depths.values())]
    return [path for path in alike if "good" not in map(quality_of, images[path].folders)] or alike
