"""JPEG pixels from a decoder that reports lost data, where OpenCV would invent the rest."""

import re

import numpy as np
import simplejpeg

_END = b"\xff\xd9"
_COLOUR_SPACES = {"Gray": "GRAY", "YCbCr": "RGB", "RGB": "RGB"}
# Complaints about a camera's habits, such as a few bytes of alignment, and not about lost data.
_HARMLESS = re.compile(r"\b\d extraneous bytes|Invalid SOS parameters|Unsupported color")


def decode_jpeg(data: bytes) -> np.ndarray | None:
    """Grey or RGB as stored, or None for a variant that is left to OpenCV.

    Raises ValueError when the compressed data does not add up to the picture.
    """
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
