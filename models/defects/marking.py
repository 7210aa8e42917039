"""The mark in a synthesised PNG file, which follows it into any folder that it is copied to."""

import struct
import zlib

import numpy as np

from ..imaging.decoding import encode_image

_TEXT = b"Comment\0Synthetic image, made by Sparsight"
_BODY = b"tEXt" + _TEXT
_CHUNK = struct.pack(">I", len(_TEXT)) + _BODY + struct.pack(">I", zlib.crc32(_BODY))
_HEADER_BYTES = 33
"""A PNG file's signature and its IHDR chunk."""


def encode_synthetic(image: np.ndarray) -> bytes:
    data = encode_image(image)
    return data[:_HEADER_BYTES] + _CHUNK + data[_HEADER_BYTES:]


def is_synthetic(data: bytes) -> bool:
    # Editors that keep the comment may move it.
    return _BODY in data
