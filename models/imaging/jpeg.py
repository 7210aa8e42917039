"""JPEG pixels from a decoder that reports lost data, where OpenCV would invent the rest."""

import re

import numpy as np
import simplejpeg

_END = b"\xff\xd9"
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_SEQUENTIAL_FRAMES, _SCAN = (b"\xff\xc0", b"\xff\xc1"), b"\xff\xda"
_ALL_COEFFICIENTS = b"\x00\x3f\x00"
_COLOUR_SPACES = {"Gray": "GRAY", "YCbCr": "RGB", "RGB": "RGB"}
# Complaints about a camera's habits, such as a few bytes of alignment, and not about lost data.
_HARMLESS = re.compile(r"\b\d extraneous bytes|Invalid SOS parameters|Unsupported color")


def decode_jpeg(data: bytes) -> np.ndarray | None:
    """Grey or RGB as stored, or None for a variant that is left to OpenCV.

    Raises ValueError when the compressed data does not add up to the picture.
    """
    data = _with_plain_header(data)
    try:
        space = _COLOUR_SPACES.get(str(simplejpeg.decode_jpeg_header(data)[2]))
    except ValueError:  # an odd header or subsampling
        return None
    try:
        image = simplejpeg.decode_jpeg(data, space or "CMYK", strict=True)
    except ValueError as error:
        if _HARMLESS.search(str(error)):
            return None
        # Some cameras fill the frame's buffer with zeros up to the end marker.
        unpadded = data.rpartition(_END)[0].rstrip(b"\0") + b"\0" + _END
        if "extraneous" in str(error) and len(unpadded) < len(data):
            return decode_jpeg(unpadded)
        raise
    return None if space is None else image[..., 0] if space == "GRAY" else image


def _with_plain_header(data: bytes) -> bytes:
    """Without padding between its segments, or scan parameters that a sequential file ignores.

    The decoder stops at its first complaint, so a camera's habit would hide the damage behind it.
    """
    header, end, sequential = bytearray(data[:2]), 2, False
    while found := _SEGMENT.search(data, end):
        end = found.end() + int.from_bytes(data[found.end() : found.end() + 2])
        header += data[found.start() : end]
        sequential |= found[0] in _SEQUENTIAL_FRAMES
        if found[0] == _SCAN:
            if sequential:
                header[-3:] = _ALL_COEFFICIENTS
            return bytes(header) + data[end:]
    return data
