"""The one rule that cuts a region out of an image, and the naming of regions from labels."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from ..detection.records import Region
from ..errors import ImageError
from ..imaging.decoding import to_16_bits
from ..imaging.overlay import to_display
from .records import FALSE_ALARM, Example

_MARGIN_SHARE = 0.25
_MARGIN_RANGE_PX = (4, 32)
_MIN_OVERLAP = 0.1


def with_whole_samples(image: np.ndarray) -> np.ndarray:
    """The image in 8 or 16 bits, as types need it. Floats of no plain scale are as displayed."""
    if image.dtype.kind != "f":
        return image
    try:
        return to_16_bits(image)
    except ImageError:
        return to_display(image)


def cut_crop(image: np.ndarray, region: Region) -> np.ndarray:
    """A view of the region's box with a rim of the surface around it, clipped to the image."""
    region = region.found or region  # so that a type does not depend on whether it was measured
    least_px, most_px = _MARGIN_RANGE_PX
    margin = min(max(round(_MARGIN_SHARE * min(region.width, region.height)), least_px), most_px)
    _check_inside(region, image.shape)
    return with_whole_samples(image)[
        max(region.y - margin, 0) : region.y + region.height + margin,
        max(region.x - margin, 0) : region.x + region.width + margin,
    ]


def label_regions(
    image: np.ndarray, regions: Sequence[Region], truth: Mapping[str, np.ndarray], *, name: str = ""
) -> list[Example]:
    """Name the detector's `regions` from `truth`, a boolean (H, W) mask per type.

    A region takes the type that it overlaps most. One that touches no label, as does every region
    of a good image (`truth={}`), is a false alarm. One that only grazes a label is left out, since
    either name could be wrong.
    """
    for defect_type, mask in truth.items():
        if mask.shape != image.shape[:2]:
            raise ImageError(
                f"{name or 'the image'} has shape {image.shape[:2]}, "
                f"but its mask for {defect_type!r} has {mask.shape}"
            )
    labelled_px = {defect_type: int(np.count_nonzero(mask)) for defect_type, mask in truth.items()}

    def type_of(region: Region) -> str | None:
        overlaps = {defect_type: _overlap_px(region, mask) for defect_type, mask in truth.items()}
        best = max(overlaps, key=overlaps.__getitem__, default=None)
        if best is None or overlaps[best] == 0:
            return FALSE_ALARM
        enough = overlaps[best] >= _MIN_OVERLAP * min(region.area_px, labelled_px[best])
        return best if enough else None

    image = with_whole_samples(image)
    crops = [cut_crop(image, region) for region in regions]
    named = zip(crops, map(type_of, regions), strict=True)
    return [Example(crop.copy(), found, name) for crop, found in named if found]


def crops_of_labels(
    image: np.ndarray, truth: Mapping[str, np.ndarray], *, name: str = ""
) -> list[Example]:
    """With no detector to outline them: a crop for each connected part of each type's mask."""
    image, examples = with_whole_samples(image), []
    for defect_type, mask in truth.items():
        boxes = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:]
        # Specks beside a drawn defect are slips of the brush.
        for x, y, width, height, area_px in boxes[boxes[:, 4] >= boxes[:, 4].max(initial=0) / 20]:
            region = Region(int(x), int(y), int(width), int(height), int(area_px), 1.0)
            examples.append(Example(cut_crop(image, region).copy(), defect_type, name))
    return examples


def _overlap_px(region: Region, mask: np.ndarray) -> int:
    box = mask[region.y : region.y + region.height, region.x : region.x + region.width]
    return int(np.count_nonzero(box if region.outline is None else box[region.outline]))


def _check_inside(region: Region, shape: tuple[int, ...]) -> None:
    inside_x = 0 <= region.x < region.x + region.width <= shape[1]
    if not (inside_x and 0 <= region.y < region.y + region.height <= shape[0]):
        raise ImageError(
            f"a region of {region.width}×{region.height} at ({region.x}, {region.y}) "
            f"does not lie within an image of {shape[1]}×{shape[0]}"
        )
