"""Zones as pixels: which of them a defect touches, and the limit at each place."""

import base64
import binascii
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from ..errors import ImageError
from .records import MASK_PREFIX, REST, SpecificationError, Zone

_SUBPIXEL_BITS = 4


class ZoneMap:
    """Where zones overlap, an ignored one wins, and after that the lowest limit.

    Args:
        shape: the height and width of a frame.
        strip_axis: along which an endless strip runs. It has no fixed start, so each zone then
            stands for the lanes that it marks.
    """

    def __init__(
        self, zones: Sequence[Zone], shape: tuple[int, int], strip_axis: int | None
    ) -> None:
        rest = next((zone for zone in zones if zone.name == REST), Zone(name=REST))
        # Each set of zones that some pixel lies in gets a number, and 0 is the rest.
        sets: list[tuple[Zone, ...]] = [()]
        self._numbers = np.zeros(shape, np.uint16)
        for index, zone in enumerate(zones):
            if zone is rest:
                continue
            inside = _pixels_of(zone, index, shape)
            if strip_axis is not None:
                inside = np.broadcast_to(inside.any(axis=strip_axis, keepdims=True), shape)
            before = self._numbers[inside]
            present = np.flatnonzero(np.bincount(before))
            if len(sets) + len(present) > np.iinfo(np.uint16).max:
                raise SpecificationError(("zone", index), "the zones overlap in too many ways")
            renumbered = np.zeros(len(sets), np.uint16)
            renumbered[present] = len(sets) + np.arange(len(present))
            sets += [(*sets[number], zone) for number in present]
            self._numbers[inside] = renumbered[before]
        sets[0] = (rest,)
        self._sets = [() if any(zone.ignore for zone in each) else each for each in sets]
        self.limits = np.array(
            [min((zone.limit for zone in each), default=np.inf) for each in self._sets], np.float32
        )
        """The factor on the recipe's limit for each number; infinite where it is ignored."""

    def numbers_on(self, matrix: np.ndarray, shape: Sequence[int]) -> np.ndarray:
        """For a grid of `shape`, which `matrix` takes to the frame: an index into `limits`."""
        return cv2.warpAffine(
            self._numbers,
            matrix[:2],
            (int(shape[1]), int(shape[0])),
            flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def touched_by(self, outline: np.ndarray, matrix: np.ndarray) -> tuple[str, ...]:
        """The names of the zones that are not ignored, the one with most of the outline first."""
        counts = np.bincount(self.numbers_on(matrix, outline.shape)[outline])
        pixels: dict[str, int] = {}
        for number in np.flatnonzero(counts).tolist():
            for zone in self._sets[number]:
                pixels[zone.name] = pixels.get(zone.name, 0) + int(counts[number])
        return tuple(sorted(pixels, key=lambda name: -pixels[name]))


@lru_cache(maxsize=16)
def zone_map(
    zones: tuple[Zone, ...], shape: tuple[int, int], strip_axis: int | None = None
) -> ZoneMap:
    """Raises SpecificationError for a zone that does not fit a frame of this shape."""
    return ZoneMap(zones, shape, strip_axis)


def outlines_of(zone: Zone) -> list[np.ndarray]:
    """Closed lines of (x, y) around the zone and its holes, to draw it."""
    if zone.polygon is not None:
        return [np.array(zone.polygon)]
    lines = cv2.findContours(_mask_of(zone).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [line[:, 0].astype(float) for line in lines[0]]


def _mask_of(zone: Zone) -> np.ndarray:
    from ..imaging.datasets.labels import decode_mask

    data = base64.b64decode(str(zone.mask).removeprefix(MASK_PREFIX), validate=True)
    return decode_mask(data, name="the mask")


def _pixels_of(zone: Zone, index: int, shape: tuple[int, int]) -> np.ndarray:
    place = ("zone", index, "mask" if zone.polygon is None else "polygon")
    frame = f"the recipe's frames have {shape[1]}×{shape[0]} pixels"
    if zone.polygon is not None:
        drawn = np.zeros(shape, np.uint8)
        corners = np.rint(np.array(zone.polygon) * 2**_SUBPIXEL_BITS).astype(np.int32)
        inside = cv2.fillPoly(drawn, [corners], 1, shift=_SUBPIXEL_BITS).view(np.bool_)
    else:
        try:
            inside = _mask_of(zone)
        except (binascii.Error, ValueError, ImageError) as error:
            raise SpecificationError(place, f"it cannot be read: {error}") from None
        if inside.shape != shape:
            size = f"{inside.shape[1]}×{inside.shape[0]}"
            raise SpecificationError(place, f"it has {size} pixels, but {frame}")
    if not inside.any():
        raise SpecificationError(place, f"it covers nothing of the frame: {frame}")
    return inside
