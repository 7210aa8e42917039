"""TIFF pixels, where OpenCV alone would return wrong ones without a word.

It ignores errors in 8-bit data, checks no deflate checksum, and mirrors 8-bit tiles one by one.
"""

import io
import math

import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR
from zlib_ng import zlib_ng

_DEFLATE = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
_CHECKED_BY_PILLOW = (COMPRESSION.LZW, COMPRESSION.PACKBITS)
_MAX_TILE_PIXELS = 1 << 24

# The caller has applied its own limit, which is above Pillow's.
Image.MAX_IMAGE_PIXELS = None


def without_orientation(data: bytes) -> bytes:
    """The file marked as upright, so that every decoder returns its pixels as stored."""
    file = io.BytesIO(data)
    tifffile.TiffFile(file).pages.first.tags["Orientation"].overwrite(1)
    return file.getvalue()


def decode_tiff(data: bytes) -> np.ndarray | None:
    """Grey or RGB, or None for a sound file that is left to OpenCV. Raises on damage."""
    page = tifffile.TiffFile(io.BytesIO(data)).pages.first
    spans = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    if page.imagedepth != 1 or page.tilelength * page.tilewidth > _MAX_TILE_PIXELS:
        return None
    if page.compression in _DEFLATE and page.fillorder == 1:
        image = _inflate(page, [memoryview(data)[start : start + size] for start, size in spans])
    elif page.compression == COMPRESSION.NONE and _is_plain(page):
        image = page.asarray(maxworkers=1)
    elif page.compression in _CHECKED_BY_PILLOW and page.bitspersample <= 8:
        if any(start + size > len(data) for start, size in spans):
            raise ValueError("no end")  # libtiff would also put a line on standard error
        try:
            picture = TiffImagePlugin.TiffImageFile(io.BytesIO(data))
        except SyntaxError:  # a layout that Pillow does not know
            return None
        image = np.array(picture)
    else:
        return None
    if image is None or not _is_plain(page):
        return None
    if image.shape[:2] != (page.imagelength, page.imagewidth):
        raise ValueError("the tags contradict each other")
    if page.samplesperpixel == 4:
        return np.ascontiguousarray(image[..., :3]) if image[..., 3].min() == 255 else None
    return image


def _is_plain(page: tifffile.TiffPage) -> bool:
    """Whether the stored samples are the picture itself, with no table or conversion between."""
    bands = page.photometric, page.samplesperpixel
    if page.bitspersample == 8 and page.dtype == np.uint8:
        known = bands in ((PHOTOMETRIC.MINISBLACK, 1), (PHOTOMETRIC.RGB, 3), (PHOTOMETRIC.RGB, 4))
    else:
        known = bands in ((PHOTOMETRIC.MINISBLACK, 1), (PHOTOMETRIC.RGB, 3))
        known &= page.bitspersample in (16, 32, 64)
    return known and (page.planarconfig == 1 or page.samplesperpixel == 1)


def _inflate(page: tifffile.TiffPage, segments: list[memoryview]) -> np.ndarray | None:
    """Check every strip or tile, and put those of a plain layout together.

    tifffile would do this too, but it sets no bound on what a few bytes may inflate to.
    """
    height, width, bands = page.imagelength, page.imagewidth, page.samplesperpixel
    rows = page.tilelength or min(page.rowsperstrip, height)
    columns = page.tilewidth or width
    down, across = math.ceil(height / rows), math.ceil(width / columns)
    size = rows * math.ceil(columns * bands * page.bitspersample / 8)
    if len(segments) > down * across * bands:
        raise ValueError("the strips or tiles exceed the picture")
    plain, inflated = _is_plain(page), bytearray()
    for segment in segments:
        stream = zlib_ng.decompressobj()
        part = stream.decompress(segment, size + 1)
        if not stream.eof:
            raise ValueError("a strip or tile has no end")
        if plain:
            inflated += part
    if not plain or page.dtype is None:
        return None
    if not page.is_tiled:  # the last strip may be short, or filled up
        down, rows = 1, height
    stored = page.dtype.newbyteorder(page.parent.byteorder)
    tiles = np.frombuffer(inflated, stored, down * across * rows * columns * bands)
    if page.predictor == PREDICTOR.FLOATINGPOINT:  # each row: all first bytes, then all second
        planes = tiles.view(np.uint8).reshape(-1, columns * stored.itemsize, bands)
        planes = planes.cumsum(axis=1, dtype=np.uint8).reshape(-1, stored.itemsize, columns * bands)
        tiles = np.ascontiguousarray(planes.swapaxes(1, 2)).view(stored.newbyteorder(">"))
    tiles = tiles.astype(page.dtype, copy=False).reshape(down, across, rows, columns, bands)
    if page.predictor == PREDICTOR.HORIZONTAL:
        steps = tiles.view(f"u{stored.itemsize}")
        steps.cumsum(axis=3, dtype=steps.dtype, out=steps)
    image = tiles.swapaxes(1, 2).reshape(down * rows, across * columns, bands)[:height, :width]
    return np.ascontiguousarray(image[..., 0] if bands == 1 else image)
