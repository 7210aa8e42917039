"""An image file's size and number of pages, read without touching its pixels.

OpenCV has no call for this, and fixes its own pixel limit for the whole process on import.
"""

import re
import struct
from dataclasses import dataclass

_PNM_SIZE = re.compile(rb"P[1-6](?:\s|#[^\r\n]*+)++(\d{1,12}+)(?:\s|#[^\r\n]*+)++(\d{1,12})\s")
_JPEG_MARKER = re.compile(rb"\xff([^\x00\xff\x01\xd0-\xd8])")
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_TIFF_INTEGERS = {1: "B", 3: "H", 4: "I", 8: "H", 9: "I", 16: "Q"}
_TIFF_SUBFILE, _TIFF_WIDTH, _TIFF_HEIGHT = 254, 256, 257
_MAX_TIFF_DIRECTORIES = 64


@dataclass(frozen=True)
class Header:
    """The size as stored, before any EXIF rotation."""

    width: int
    height: int
    several_pages: bool = False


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
            return Header(abs(width), abs(height))
    except (struct.error, LookupError, OverflowError) as error:
        raise ValueError("damaged header") from error
    size = _PNM_SIZE.match(data)
    return Header(int(size[1]), int(size[2])) if size else None


def _png(data: bytes) -> Header:
    width, height = struct.unpack_from(">II", data, 16)
    at, kind, frames = 8, b"", 1
    while kind != b"IDAT":
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"acTL":
            frames = struct.unpack_from(">I", data, at + 8)[0]
        at += length + 12
    # Left to libpng, a half-written file would also put a line on standard error.
    if data.rfind(b"IEND\xaeB`\x82") < 0:
        raise ValueError("no end")
    return Header(width, height, frames > 1)


def _jpeg(data: bytes) -> Header:
    at = 2
    while marker := _JPEG_MARKER.search(data, at):
        at = marker.end()
        if marker[1][0] in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, at + 3)
            return Header(width, height)
        at += struct.unpack_from(">H", data, at)[0]
    raise ValueError("no frame")


def _tiff(data: bytes) -> Header:
    order = "<" if data.startswith(b"II") else ">"
    big = b"+" in data[2:4]
    count, offset = (struct.Struct(order + code) for code in ("QQ" if big else "HI"))
    entry = struct.Struct(order + ("HHQ8s" if big else "HHI4s"))
    at = offset.unpack_from(data, offset.size)[0]
    first, starts_with_thumbnail = None, 0
    for _ in range(_MAX_TIFF_DIRECTORIES):
        entries = count.unpack_from(data, at)[0]
        at += count.size
        tags: dict[int, int] = {}
        for index in range(min(entries, 4096)):
            tag, kind, _, value = entry.unpack_from(data, at + index * entry.size)
            if tag in (_TIFF_SUBFILE, _TIFF_WIDTH, _TIFF_HEIGHT):
                tags.setdefault(tag, struct.unpack_from(order + _TIFF_INTEGERS[kind], value)[0])
        if first is None:
            first = Header(tags[_TIFF_WIDTH], tags[_TIFF_HEIGHT])
            starts_with_thumbnail = tags.get(_TIFF_SUBFILE, 0) & 1
        # A thumbnail or pyramid level that follows the picture is not another page.
        elif starts_with_thumbnail or not tags.get(_TIFF_SUBFILE, 0) & 1:
            return Header(first.width, first.height, several_pages=True)
        at = offset.unpack_from(data, at + entries * entry.size)[0]
        if at == 0:
            return first
    raise ValueError("endless directories")
