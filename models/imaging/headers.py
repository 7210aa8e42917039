"""An image file's size and number of pages, read without touching its pixels.

OpenCV has no call for this, and fixes its own pixel limit for the whole process on import.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

_PNM_SIZE = re.compile(rb"P[1-6](?:\s|#[^\r\n]*+)++(\d{1,12}+)(?:\s|#[^\r\n]*+)++(\d{1,12})\s")
_JPEG_MARKER = re.compile(rb"\xff([^\x00\xff\x01\xd0-\xd8])")
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_TIFF_INTEGERS = {1: "B", 3: "H", 4: "I", 8: "H", 9: "I", 16: "Q"}
_MAX_TIFF_DIRECTORIES = 64
_MAX_TIFF_TAGS = 4096


class _Tag(IntEnum):
    SUBFILE = 254
    WIDTH = 256
    HEIGHT = 257
    BITS = 258
    PHOTOMETRIC = 262
    ORIENTATION = 274
    BANDS = 277
    PLANAR = 284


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
            return _jpeg(data)
        if data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
            return _tiff(data)
        if data.startswith(b"BM"):
            old_style = struct.unpack_from("<I", data, 14)[0] == 12
            width, height = struct.unpack_from("<HH" if old_style else "<ii", data, 18)
            return Header("bmp", abs(width), abs(height))
    except (struct.error, LookupError, OverflowError) as error:
        raise ValueError("damaged header") from error
    size = _PNM_SIZE.match(data)
    return Header("pnm", int(size[1]), int(size[2])) if size else None


def _png(data: bytes) -> Header:
    width, height = struct.unpack_from(">II", data, 16)
    at, kind, frames, orientation = 8, b"", 1, 1
    while kind != b"IEND":  # EXIF data may follow the pixels, and OpenCV obeys it there too
        length, kind = struct.unpack_from(">I4s", data, at)
        if not kind.isalpha():
            raise ValueError("no chunk")
        if kind == b"acTL":
            frames = struct.unpack_from(">I", data, at + 8)[0]
        elif kind == b"eXIf":
            orientation = _orientation(data[at + 8 : at + 8 + length])
        at += length + 12
    # Left to libpng, a half-written file would also put a line on standard error.
    if at > len(data):
        raise ValueError("no end")
    return Header("png", width, height, orientation, frames > 1)


def _jpeg(data: bytes) -> Header:
    at, orientation = 2, 1
    while marker := _JPEG_MARKER.search(data, at):
        at = marker.end()
        if marker[1][0] in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, at + 3)
            return Header("jpeg", width, height, orientation)
        length = struct.unpack_from(">H", data, at)[0]
        if marker[1] == b"\xe1" and data.startswith(b"Exif\0\0", at + 2):
            orientation = _orientation(data[at + 8 : at + length])
        at += length
    raise ValueError("no frame")


def _tiff(data: bytes) -> Header:
    first, *others = _tiff_directories(data)
    bands, deep = first.get(_Tag.BANDS, 1), first.get(_Tag.BITS, 1) > 8
    photometric = first.get(_Tag.PHOTOMETRIC, 1)
    misread = None
    if photometric in (0, 1) and bands > (1 if deep else 2):
        misread = f"{bands} grey bands"
    elif deep and bands > 1 and first.get(_Tag.PLANAR) == 2:
        misread = "deep colour in separate planes"
    elif deep and photometric == 0:
        misread = "deep grey with white as zero"
    # A thumbnail or pyramid level that follows the picture is not another page.
    reduced = [tags.get(_Tag.SUBFILE, 0) & 1 for tags in (first, *others)]
    several_pages = bool(others) and (bool(reduced[0]) or not all(reduced[1:]))
    return Header(
        "tiff", first[_Tag.WIDTH], first[_Tag.HEIGHT], _orientation(data), several_pages, misread
    )


def _orientation(exif: bytes) -> int:
    """EXIF data is laid out as a TIFF file. Damage to it leaves the picture readable."""
    try:
        code = next(_tiff_directories(exif)).get(_Tag.ORIENTATION, 1)
    except (struct.error, LookupError, OverflowError):
        return 1
    return code if 1 <= code <= 8 else 1


def _tiff_directories(data: bytes) -> Iterator[dict[int, int]]:
    """The first value of each `_Tag`, for each of the file's first directories."""
    order = "<" if data.startswith(b"II") else ">"
    big = b"+" in data[2:4]
    count, offset = (struct.Struct(order + code) for code in ("QQ" if big else "HI"))
    entry = struct.Struct(order + ("HHQ8s" if big else "HHI4s"))
    wanted = set(_Tag)
    at = offset.unpack_from(data, offset.size)[0]
    for _ in range(_MAX_TIFF_DIRECTORIES):
        entries = count.unpack_from(data, at)[0]
        at += count.size
        tags: dict[int, int] = {}
        for index in range(min(entries, _MAX_TIFF_TAGS)):
            tag, kind, values, field = entry.unpack_from(data, at + index * entry.size)
            if tag in wanted and tag not in tags:
                number = struct.Struct(order + _TIFF_INTEGERS[kind])
                inline = values * number.size <= offset.size
                place = (field, 0) if inline else (data, offset.unpack(field)[0])
                tags[tag] = number.unpack_from(*place)[0]
        yield tags
        at = offset.unpack_from(data, at + entries * entry.size)[0]
        if at == 0:
            return
