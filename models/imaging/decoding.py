"""Image files to arrays and back: uint8 or uint16, (H, W) grey or (H, W, 3) RGB."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import overload

import cv2
import numpy as np

from ..errors import ImageError
from .headers import read_header

MAX_PIXELS = 200_000_000

_DAMAGED = "the file is damaged, half-written or of a variant that cannot be decoded"

# A failure is reported once, as an ImageError, and a camera's private TIFF tags are no news.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def decode_image(data: bytes, *, name: str, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """Decode a PNG, JPEG, BMP, TIFF or PNM file, upright by its EXIF orientation.

    Samples keep their stored values, a palette is looked up and alpha is dropped.
    Floating-point, signed and 32-bit samples become uint16 where that needs no guess.
    An ImageError starts with `name`.
    """
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    image = decode_samples(data, flags=flags, name=name, max_pixels=max_pixels)
    if image.dtype not in (np.uint8, np.uint16):
        image = _to_16_bits(image, name)
    if image.ndim == 3:
        cv2.cvtColor(image, cv2.COLOR_BGR2RGB, dst=image)
    return image


def white_level(peak: int) -> int:
    """The top of the least of 8, 10, 12, 14 or 16 bits that holds a 16-bit file's `peak`."""
    return next((1 << bits) - 1 for bits in (8, 10, 12, 14, 16) if peak < 1 << bits)


def _to_16_bits(image: np.ndarray, name: str) -> np.ndarray:
    """Fractions from 0 to 1, or whole counts that fit. Any other scale would be a guess."""
    low, high = float(image.min()), float(image.max())
    if image.dtype.kind == "f" and low >= 0 and high <= 1:
        return np.rint(image * 65535).astype(np.uint16)
    if low >= 0 and high <= 65535 and np.array_equal(counts := image.astype(np.uint16), image):
        return counts
    raise ImageError(
        f"{name}: its {image.dtype} samples run from {low:g} to {high:g}, and are neither "
        "fractions from 0 to 1 nor whole numbers from 0 to 65535; save it with 8 or 16 bits"
    )


def decode_samples(
    data: bytes, *, flags: int, name: str, max_pixels: int = MAX_PIXELS
) -> np.ndarray:
    """OpenCV's own array for `flags`, for a file of one page within the pixel limit."""
    if not data:
        raise ImageError(f"{name}: the file is empty")
    try:
        header = read_header(data)
    except ValueError:
        raise ImageError(f"{name}: {_DAMAGED}") from None
    if header is None:
        raise ImageError(f"{name}: not a PNG, JPEG, BMP, TIFF or PNM image")
    if header.width * header.height > max_pixels:
        raise ImageError(
            f"{name}: {header.width}×{header.height} pixels is past the limit of "
            f"{max_pixels / 1e6:g} megapixels"
        )
    if header.several_pages:
        raise ImageError(f"{name}: it holds several pages or frames; save each as its own file")
    if header.misread_layout:
        raise ImageError(
            f"{name}: a TIFF of {header.misread_layout} is not supported; save it as PNG"
        )
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise ImageError(f"{name}: {_DAMAGED}")
    return image


def read_file(path: Path | str) -> bytes:
    """The bytes of an image or label file, or an ImageError that names it."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ImageError(f"{path}: cannot be read ({error.strerror})") from None


def read_image(path: Path | str, *, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """`decode_image` for a file on disk."""
    return decode_image(read_file(path), name=str(path), max_pixels=max_pixels)


def encode_image(image: np.ndarray, suffix: str = ".png") -> bytes:
    """The file for a grey or RGB array. Booleans become 0 and 255."""
    if image.dtype == np.bool_:
        image = image.astype(np.uint8) * 255
    if image.dtype != np.uint8 and suffix.lower() in (".jpg", ".jpeg", ".bmp"):
        raise ImageError(f"a {suffix} file cannot hold {image.dtype} samples")
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    try:
        written, data = cv2.imencode(suffix, image)
    except cv2.error:
        written, data = False, np.empty(0)
    if not written:
        raise ImageError(f"a {image.shape[1]}×{image.shape[0]} image cannot be saved as {suffix}")
    return data.tobytes()


class LazyImages(Sequence[np.ndarray]):
    """Images loaded each time that they are asked for, so that a large set fits in memory."""

    def __init__(self, load: Callable[[int], np.ndarray], count: int) -> None:
        self._load = load
        self._indices = range(count)

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self._load, self._indices)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> "LazyImages": ...
    def __getitem__(self, index: int | slice) -> "np.ndarray | LazyImages":
        if isinstance(index, slice):
            chosen = self._indices[index]
            return LazyImages(lambda position: self._load(chosen[position]), len(chosen))
        return self._load(self._indices[index])
