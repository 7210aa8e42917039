"""An image file's size, rotation and number of pages, read without touching its pixels.

OpenCV has no call for this, and fixes its own pixel limit for the whole process on import.
"""

import io
import itertools
import logging
import struct
import warnings
from dataclasses import dataclass
from typing import Literal

from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, PpmImagePlugin

# A failure is reported once, as an error, and a camera's private tags are no news.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


@dataclass(frozen=True)
class Header:
    """The size as stored, before any EXIF rotation."""

    format: Literal["png", "jpeg", "bmp", "tiff", "pnm"]
    width: int
    height: int
    orientation: int = 1
    """The EXIF code: 1 is upright, and 5 to 8 swap width and height."""
    several_pages: bool = False
    misread_layout: str | None = None
    """A TIFF layout for which OpenCV returns wrong pixels without a word."""

    @property
    def upright_shape(self) -> tuple[int, int]:
        """(height, width) of the decoded image."""
        return (self.width, self.height) if self.orientation > 4 else (self.height, self.width)


def read_header(data: bytes) -> Header | None:
    """The header of a PNG, JPEG, BMP, TIFF or PNM file; None for anything else.

    Raises ValueError when the file starts as one of them but is cut short or damaged.
    """
    try:
        if data.startswith(b"\x89PNG\r\n\x1a\n"):
            return _png(data)
        if data.startswith(b"\xff\xd8\xff"):
            image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
            return Header("jpeg", *image.size, _orientation(image.info.get("exif", b"")))
        if data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
            return _tiff(data)
        if data.startswith(b"BM"):  # Pillow refuses some bit fields that OpenCV reads
            old_style = struct.unpack_from("<I", data, 14)[0] == 12
            width, height = struct.unpack_from("<HH" if old_style else "<ii", data, 18)
            return Header("bmp", abs(width), abs(height))
        if data.startswith((b"P1", b"P2", b"P3", b"P4", b"P5", b"P6")):
            return Header("pnm", *PpmImagePlugin.PpmImageFile(io.BytesIO(data)).size)
    except Exception as error:  # the parsers fail on damage with errors of every kind
        raise ValueError("damaged header") from error
    return None


def _png(data: bytes) -> Header:
    """Opening the file would stop at its pixels, but OpenCV obeys EXIF data after them too."""
    file = io.BytesIO(data)
    file.seek(8)
    stream, kind = PngImagePlugin.PngStream(file), b""
    while kind != b"IEND":
        kind, start, length = stream.read()
        if kind in (b"IHDR", b"acTL", b"eXIf"):
            stream.call(kind, start, length)
        # Left to libpng, a half-written file would also put a line on standard error.
        if file.seek(start + length + 4) > len(data):
            raise ValueError("no end")
    orientation = _orientation(stream.im_info.get("exif", b""))
    return Header("png", *stream.im_size, orientation, (stream.im_n_frames or 1) > 1)


def _orientation(exif: bytes) -> int:
    tags = Image.Exif()
    try:
        tags.load(exif)
        return _known(tags.get(ExifTags.Base.Orientation))
    except (SyntaxError, struct.error):  # damage to EXIF data leaves the picture readable
        return 1


def _known(orientation: object) -> int:
    return int(orientation) if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def _tiff(data: bytes) -> Header:
    import tifffile  # slow to import

    pages = tifffile.TiffFile(io.BytesIO(data)).pages
    first = pages.first
    bands, deep = first.samplesperpixel, first.bitspersample > 8
    misread = None
    if first.photometric in (0, 1) and bands > (1 if deep else 2):
        misread = f"{bands} grey bands"
    elif deep and bands > 1 and first.planarconfig == 2:
        misread = "deep colour in separate planes"
    elif deep and first.tags.valueof("PhotometricInterpretation") == 0:
        misread = "deep grey with white as zero"
    # A thumbnail or pyramid level that follows the picture is not another page.
    reduced = [page.keyframe.is_reduced for page in itertools.islice(pages, 64) if page.keyframe]
    several_pages = len(reduced) > 1 and (reduced[0] or not all(reduced[1:]))
    size = int(first.imagewidth), int(first.imagelength)
    return Header("tiff", *size, _known(first.tags.valueof("Orientation")), several_pages, misread)
