"""Image files to arrays and back: uint8, uint16 or float32, (H, W) grey or (H, W, 3) RGB."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import overload

import cv2
import numpy as np

from ..errors import ImageError
from .headers import Header, read_header
from .jpeg import decode_jpeg

MAX_PIXELS = 200_000_000

_DAMAGED = "the file is damaged, half-written or of a variant that cannot be decoded"

# A failure is reported once, as an ImageError, and a camera's private TIFF tags are no news.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def decode_image(
    data: bytes,
    *,
    name: str,
    max_pixels: int = MAX_PIXELS,
    require_size: Callable[[int, int], object] | None = None,
) -> np.ndarray:
    """Decode a PNG, JPEG, BMP, TIFF or PNM file, upright by its EXIF orientation.

    Samples keep their stored values, a palette is looked up and alpha is dropped.
    Floating-point, signed and 32-bit samples become float32, in which NaN means no data.
    `require_size` gets the upright height and width before any pixel is decoded, and may raise
    an ImageError. Every ImageError starts with `name`.
    """
    try:
        header = _checked_header(data, max_pixels)
        if require_size is not None:
            require_size(*header.upright_shape)
        return _decode(data, header, alpha=False)
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from None


def decode_with_alpha(data: bytes, *, name: str) -> tuple[np.ndarray, Header]:
    """As `decode_image`, but transparency may come as a fourth channel; and the file's header."""
    try:
        header = _checked_header(data, MAX_PIXELS)
        return _decode(data, header, alpha=True), header
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from None


def _checked_header(data: bytes, max_pixels: int) -> Header:
    """The header of a file of one page within the pixel limit."""
    if not data:
        raise ImageError("the file is empty")
    try:
        header = read_header(data)
    except ValueError:
        raise ImageError(_DAMAGED) from None
    if header is None:
        raise ImageError("not a PNG, JPEG, BMP, TIFF or PNM image")
    if header.width * header.height > max_pixels:
        raise ImageError(
            f"{header.width}×{header.height} pixels is past the limit of "
            f"{max_pixels / 1e6:g} megapixels"
        )
    if header.several_pages:
        raise ImageError("it holds several pages or frames; save each as its own file")
    if header.misread_layout:
        raise ImageError(f"a TIFF of {header.misread_layout} is not supported; save it as PNG")
    return header


def _decode(data: bytes, header: Header, *, alpha: bool) -> np.ndarray:
    image = None
    try:
        if header.format == "jpeg":
            image = decode_jpeg(data)
        elif header.format == "tiff":
            from .tiff import decode_tiff, without_orientation  # slow to import

            data = data if header.orientation == 1 else without_orientation(data)
            image = decode_tiff(data)
        if image is None:
            flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
            image = _decode_with_opencv(data, cv2.IMREAD_UNCHANGED if alpha else flags)
    except MemoryError:
        raise
    except Exception as error:  # the decoders fail on damage with errors of every kind
        raise ImageError(_DAMAGED) from error
    return turn_upright(_as_supported_type(image), header.orientation)


def _decode_with_opencv(data: bytes, flags: int) -> np.ndarray:
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise ValueError("OpenCV cannot decode it")
    if image.ndim == 3:
        image = _as_supported_type(image)
        order = cv2.COLOR_BGR2RGB if image.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
        cv2.cvtColor(image, order, dst=image)
    return image


def _as_supported_type(image: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return image if image.dtype in (np.uint8, np.uint16) else image.astype("f4", copy=False)


def turn_upright(stored: np.ndarray, orientation: int) -> np.ndarray:
    """An image or a mask, turned and mirrored as its EXIF code says."""
    if stored.dtype == np.bool_:
        return turn_upright(stored.view(np.uint8), orientation).view(np.bool_)
    turned = cv2.transpose(stored) if orientation > 4 else stored
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return turned if flip is None else cv2.flip(turned, flip)


def white_level(peak: int) -> int:
    """The top of the least of 8, 10, 12, 14 or 16 bits that holds a 16-bit file's `peak`."""
    return next((1 << bits) - 1 for bits in (8, 10, 12, 14, 16) if peak < 1 << bits)


def to_16_bits(image: np.ndarray) -> np.ndarray:
    """uint16 from floats that are fractions from 0 to 1, or whole counts that fit.

    Any other scale would be a guess, and raises ImageError.
    """
    low, high = float(image.min()), float(image.max())
    if low >= 0 and high <= 1:
        return np.rint(image * 65535).astype(np.uint16)
    if low >= 0 and high <= 65535 and np.array_equal(counts := image.astype(np.uint16), image):
        return counts
    found = "include NaN" if np.isnan(low) else f"run from {low:g} to {high:g}"
    raise ImageError(
        f"its floating-point samples {found}, so they are neither fractions from 0 to 1 "
        "nor whole numbers from 0 to 65535; save it with 8 or 16 bits"
    )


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
    if image.dtype.kind == "f" and suffix.lower() not in (".tif", ".tiff"):
        raise ImageError(f"a {suffix} file cannot hold {image.dtype} samples; use .tif")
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
