"""What one image counts as, from its folder and its label. A contradiction stops the reading."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import ImageError, UsageError
from ..decoding import MAX_PIXELS, read_file
from ..headers import read_header
from .formats.annotation import Annotation
from .labels import Label, truth_mask
from .names import names_a_defect, quality_of

_MOST_OF_AN_IMAGE = 0.9


@dataclass(frozen=True)
class Sample:
    image: Path
    defect_type: str | None
    """None for a good part."""
    label: Label | None
    """None for a good part, and for a defective one that counts in image-level figures only."""


class SampleReader:
    """Weighs each image's folder against its label. `labelled`: whether any image has one."""

    def __init__(self, notes: list[str], *, labelled: bool) -> None:
        self._notes, self._labelled = notes, labelled
        self._mask_shares: dict[str, float] = {}

    def read(self, image: Path, folder: str | None, annotation: Annotation | None) -> Sample:
        if annotation is None:
            if quality_of(folder or "") != "good" and (self._labelled or folder is None):
                self._note_outcome(f"{image}: has no mask or label; it", folder)
            return Sample(image, None if quality_of(folder or "") == "good" else folder, None)
        label, tags = annotation.label, annotation.tags
        marked = self._checked(annotation, image)
        tagged_good = "good" in map(quality_of, tags)
        # Beside "ok", a tag such as "night shift" is a remark.
        defects = [tag for tag in tags if not tagged_good or names_a_defect(tag)]
        defects = [tag for tag in defects if quality_of(tag) != "good"]
        filed_good = quality_of(folder or "") == "good"
        if marked or defects:
            if filed_good or tagged_good:
                raise UsageError(
                    f"{label.source}: marks a defect on {image}, which is also "
                    f"{'filed' if filed_good else 'tagged'} as good; correct one of the two"
                )
            if folder is None or quality_of(folder) == "bad":
                names = [shape.type for shape in marked.shapes] if marked else []
                names = names or [tag for tag in defects if quality_of(tag) is None]
                folder = Counter(names).most_common(1)[0][0] if names else folder
            return Sample(image, folder or "defect", marked)
        if filed_good:
            return Sample(image, None, None)
        if tagged_good and folder is not None:
            raise UsageError(
                f"{label.source}: says that {image} is good, but it is filed under {folder}; "
                "correct one of the two"
            )
        if annotation.skipped and folder is None:
            raise UsageError(
                f"{label.source}: others are marked as good or defective, but this image as "
                "neither; mark it, or remove it"
            )
        if folder is not None:
            self._note_outcome(f"{label.source}: is empty; {image}", folder)
        return Sample(image, folder, None)

    def require_masks_not_inverted(self) -> None:
        shares = self._mask_shares
        large = [source for source, share in shares.items() if share > _MOST_OF_AN_IMAGE]
        if 2 * len(large) > len(shares):
            raise UsageError(
                f"{large[0]}: marks {shares[large[0]]:.0%} of its image, as most of the masks do, "
                "so they seem inverted; draw the defects white on black"
            )
        self._notes += [f"{source}: marks {shares[source]:.0%} of the image" for source in large]

    def _note_outcome(self, subject: str, folder: str | None) -> None:
        outcome = "counts as good" if folder is None else "counts in image-level figures only"
        self._notes.append(f"{subject} {outcome}")

    def _checked(self, annotation: Annotation, image: Path) -> Label | None:
        """The label, in pixels and ready to follow its image's rotation; None if it is empty."""
        label = annotation.label
        if label.mask is None and not label.shapes:
            return None
        try:
            header = read_header(read_file(image))
        except (ImageError, ValueError):
            header = None
        if header is None or not 0 < header.width * header.height <= MAX_PIXELS:
            return label  # inspecting the image will report what is wrong with it
        label = replace(label, orientation=header.orientation)
        if annotation.in_fractions:
            label = _in_pixels(label, header.upright_shape)
        share = float(truth_mask(label, header.upright_shape).mean())
        if share == 0 and label.mask is None:
            raise UsageError(
                f"{label.source}: its shapes lie outside {image}; if the image was resized or "
                "cropped after labelling, use the original"
            )
        if share == 0:
            return None
        if label.mask is not None:
            self._mask_shares[label.source] = share
        unsized = label.mask is None and label.drawn_on is None
        size_tells = not unsized and header.upright_shape != (header.height, header.width)
        if header.orientation != 1 and not size_tells:
            self._notes.append(f"{label.source}: taken as drawn on {image} after its EXIF rotation")
        return label


def _in_pixels(label: Label, shape: tuple[int, int]) -> Label:
    scaled = (np.reshape(each.values, (-1, 2)) * shape[::-1] for each in label.shapes)
    shapes = (
        replace(each, values=tuple(points.ravel().tolist()))
        for each, points in zip(label.shapes, scaled, strict=True)
    )
    return replace(label, shapes=tuple(shapes))
