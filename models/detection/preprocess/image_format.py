"""The size, depth and colour mode that a recipe expects, and bringing an image into them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...errors import ImageError, UsageError
from ...imaging.decoding import to_16_bits, white_level
from ..stored import stored

MIN_SIDE_PX = 32

_SIZE_TOLERANCE = 0.02
_HEADROOM = 0.25
"""Of the data's range, kept free on each side of it for what a defect adds."""
_TILE_WIDTHS = 4
_TILE_OVERLAP = 0.125
"""Of a tile's length, so that no defect is seen only cut in two."""
_OFFSET = 4
"""Data that lies further from zero than this many times its range is no photo."""
_FLOAT_BITS = 32
_NO_DATA = (-9999, -32768)
"""What floating-point files hold for no data, beside NaN and numbers at the end of their range."""


@stored("image format", "shape colour container_bits white ignores_colour window strip_axis")
@dataclass(frozen=True)
class ImageFormat:
    shape: tuple[int, int]
    """Of a frame, or of one tile of a strip."""
    colour: bool
    container_bits: int
    white: int
    """The top of the scale: 4095 for 12-bit data in 16-bit files. Fixed for the recipe."""
    ignores_colour: bool = False
    window: tuple[float, float] | None = None
    """For floats and data with an offset: the values that become black and 16-bit white."""
    strip_axis: int | None = None
    """The axis along which an image may have any length."""

    @classmethod
    def of(cls, images: Sequence[np.ndarray], *, ignores_colour: bool = False) -> "ImageFormat":
        """What most of `images` have in common."""
        kinds: Counter[tuple[tuple[int, int], bool, int]] = Counter()
        ranges: dict[int, list[tuple[float, float, float]]] = {}
        for image in images:
            bits = 8 * image.itemsize
            colour = not ignores_colour and _has_colour(image)
            kinds[(image.shape[0], image.shape[1]), colour, bits] += 1
            ranges.setdefault(bits, []).append(_value_range(image))
        shape, colour, bits = kinds.most_common(1)[0][0]
        lows, highs, peaks = np.transpose(ranges[bits])
        low, high = float(np.median(lows)), float(np.median(highs))
        if bits == 8 or (bits == 16 and (colour or low <= _OFFSET * (high - low))):
            return cls(shape, colour, bits, white_level(int(peaks.max())), ignores_colour)
        room = _HEADROOM * (high - low) + 1e-6 * max(abs(high), 1)
        return cls(shape, colour, bits, 65535, ignores_colour, (low - room, high + room))

    @property
    def count_in_levels(self) -> float:
        """One step of the camera's own values, in grey levels out of 255."""
        if self.window is None:
            return 255 / self.white
        return 0.0 if self.container_bits == _FLOAT_BITS else 255 / float(np.ptp(self.window))

    def for_strips(self, axis: int, shortest_px: int) -> "ImageFormat":
        """This format for images of any length along `axis`, which are inspected tile by tile."""
        width = self.shape[1 - axis]
        length = min(shortest_px, _TILE_WIDTHS * width)
        return replace(self, shape=(width, length) if axis else (length, width), strip_axis=axis)

    def require_size(self, height: int, width: int) -> None:
        """Raise an ImageError with both sizes, unless an image of this size is taken."""
        for axis, (side, wanted) in enumerate(zip((height, width), self.shape, strict=True)):
            if axis != self.strip_axis and not is_same_length(side, wanted):
                taken = f"{self.shape[1]}×{self.shape[0]}"
                if self.strip_axis is not None:
                    taken = f"strips that are {wanted} pixels across"
                raise ImageError(
                    f"the image is {width}×{height} pixels, but the recipe is for {taken}"
                )

    def checked_roi(self, roi: np.ndarray) -> np.ndarray:
        if roi.shape != self.shape:
            size = "×".join(map(str, roi.shape[::-1]))
            raise UsageError(
                f"the region of interest is {size} pixels, but the images are "
                f"{self.shape[1]}×{self.shape[0]}"
            )
        return roi

    def conform(self, image: np.ndarray) -> np.ndarray:
        """`image` as contiguous uint8 or uint16, (H, W) or (H, W, 3), or else an ImageError."""
        image = as_image(image)
        self.require_size(*image.shape[:2])
        if image.dtype.kind == "f" and self.container_bits == 16:
            image = to_16_bits(image)
        if 8 * image.itemsize != self.container_bits:
            found, wanted = (
                "floating-point" if bits == _FLOAT_BITS else f"{bits}-bit"
                for bits in (8 * image.itemsize, self.container_bits)
            )
            raise ImageError(
                f"the image has {found} samples, but the recipe is for {wanted} images"
            )
        if image.ndim == 2 and self.colour:
            raise ImageError("the image is grey, but the recipe is for colour images")
        if image.ndim == 3 and not self.colour:
            if not self.ignores_colour and _has_colour(image):
                raise ImageError("the image is in colour, but the recipe is for grey images")
            image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if self.window is not None:
            return _windowed(image, *self.window)
        if self.white.bit_length() < self.container_bits and image.max() > self.white:
            if image.mean() > self.white:
                raise ImageError(
                    f"the image has values up to {image.max()}, but the recipe is for "
                    f"{self.white.bit_length()}-bit data, up to {self.white}"
                )
            image = np.minimum(image, self.white)
        return image

    def takes(self, image: np.ndarray) -> bool:
        try:
            self.conform(image)
        except ImageError:
            return False
        return True

    def in_camera_values(self, levels: np.ndarray) -> np.ndarray:
        """Undo `conform`'s scale on a float32 picture."""
        levels = levels.clip(0, self.white)
        if self.window is not None:
            levels = levels * np.float32(np.ptp(self.window) / self.white) + self.window[0]
        if self.container_bits == _FLOAT_BITS:
            return levels
        return np.rint(levels).clip(0, 65535).astype(f"uint{self.container_bits}")

    def tiles(self, image: np.ndarray, *, overlap: bool = True) -> list[tuple[int, np.ndarray]]:
        """A conformed image as pieces of `shape`, each with its start along the strip.

        Without `overlap`, the end that fills no whole tile is left out.
        """
        if (axis := self.strip_axis) is None or image.shape[axis] <= self.shape[axis]:
            return [(0, image)]
        length, spare = self.shape[axis], image.shape[axis] - self.shape[axis]
        starts = range(0, spare + 1, length)
        if overlap:
            starts = [*range(0, spare, round((1 - _TILE_OVERLAP) * length)), spare]
        return [(at, image.take(range(at, at + length), axis)) for at in starts]

    def stitched(self, starts: Sequence[int], pieces: Sequence[np.ndarray]) -> np.ndarray:
        """The reverse of `tiles`. Where two overlap, the higher value stands."""
        if len(pieces) == 1:
            return pieces[0]
        pieces = [piece.swapaxes(0, self.strip_axis or 0) for piece in pieces]
        whole = np.zeros((starts[-1] + len(pieces[-1]), *pieces[0].shape[1:]), pieces[0].dtype)
        for start, piece in zip(starts, pieces, strict=True):
            there = whole[start : start + len(piece)]
            np.maximum(there, piece, out=there)
        return np.ascontiguousarray(whole.swapaxes(0, self.strip_axis or 0))


def is_same_length(side: int, wanted: int) -> bool:
    return abs(side - wanted) <= max(4, _SIZE_TOLERANCE * wanted)


def as_image(image: np.ndarray) -> np.ndarray:
    """Check that an array is an image at all, and drop any alpha."""
    if not isinstance(image, np.ndarray):
        raise ImageError(f"an image must be a NumPy array, not a {type(image).__name__}")
    if image.dtype not in (np.uint8, np.uint16, np.float32):
        raise ImageError(f"an image must be uint8, uint16 or float32, not {image.dtype}")
    if image.ndim == 3 and 1 <= image.shape[2] <= 4:
        image = image[..., :3] if image.shape[2] >= 3 else image[..., 0]
    elif image.ndim != 2:
        raise ImageError(f"an image must have the shape (H, W) or (H, W, 3), not {image.shape}")
    if min(image.shape[:2]) < MIN_SIDE_PX:
        raise ImageError(
            f"the image is {image.shape[1]}×{image.shape[0]} pixels; the least is "
            f"{MIN_SIDE_PX} a side"
        )
    return np.ascontiguousarray(image)


def _has_colour(image: np.ndarray) -> bool:
    return image.ndim == 3 and any(
        not np.array_equal(image[..., 0], image[..., other], equal_nan=image.dtype.kind == "f")
        for other in (1, 2)
    )


def _has_data(image: np.ndarray) -> np.ndarray:
    """In 16 bits, 3D sensors write 0 for no data."""
    if image.dtype.kind != "f":
        return image > 0
    return (np.abs(image) < 1e30) & ~np.isin(image, _NO_DATA)


def _value_range(image: np.ndarray) -> tuple[float, float, float]:
    """Where nearly all measured values lie, and the highest."""
    if image.dtype == np.uint8:
        return 0, 255, 255
    values = image[::3, ::3]
    values = values[_has_data(values)]
    measured = values[values != 0]
    if measured.size and np.abs(measured).min() > _OFFSET * np.ptp(measured):
        values = measured  # so far from the rest, zero means no data
    if not values.size:
        return 0, 0, 0
    low, high = np.quantile(values, (0.001, 0.999)).tolist()
    return low, high, high if image.dtype.kind == "f" else float(image.max())


def _windowed(image: np.ndarray, low: float, high: float) -> np.ndarray:
    """Lone pixels without data take their neighbours' mean. A wider hole is black."""
    missing, levels = ~_has_data(image), image - np.float32(low)
    levels[missing] = 0
    levels *= np.float32(65535 / (high - low))
    levels.clip(0, 65535, out=levels)
    if missing.any():
        known = cv2.blur((~missing).astype(np.float32), (3, 3))
        np.divide(cv2.blur(levels, (3, 3)), known, out=levels, where=missing & (known > 0.1))
    return np.rint(levels.clip(0, 65535)).astype(np.uint16)
