"""What the forest sees of a crop: its size, intensity, histogram, shape and texture.

Grey levels count out of 255 whatever the depth, and a grey crop saved as RGB gives the same
values. The cost is bounded: fine texture is read at full resolution from the middle of the crop,
and everything else from a small overview of the whole.
"""

import math
from collections.abc import Sequence

import cv2
import numba
import numpy as np
from skimage.feature import graycomatrix

from ..errors import ImageError, UsageError
from .blob import find_blobs, focus, measure_blob, surround

FULL_WHITE = 65535
_WINDOW_PX = 112
_OVERVIEW_PX = 64
_FLOOR = 0.05
"""Grey levels added to a contrast before its logarithm is taken, so that flat crops have one."""
_PERCENTILES = (1, 10, 25, 75, 90, 99)
_HISTOGRAM_EDGES = (-2.0, -1.0, 0.0, 1.0, 2.0, math.inf)
_LEVELS = 16
_BAND = ("log_contrast", "skew", "log_peakedness", "direction", "coherence", "log_slope")
_CENTRE = ("polarity", "balance", "low", "median", "high")
_SHAPE = (
    *("contrast", "share", "log_count", "offset"),
    *("log_length", "log_breadth", "log_elongation", "fill", "edge"),
)

FEATURE_NAMES: tuple[str, ...] = (
    *("log_width", "log_height", "log_area", "log_aspect", "log_elongation"),
    *("brightness", "log_contrast", "skew", "log_peakedness", "log_relative_contrast"),
    *(f"percentile_{rank}" for rank in _PERCENTILES),
    *(f"histogram_{index}" for index in range(len(_HISTOGRAM_EDGES))),
    *(f"centre_{name}" for name in _CENTRE),
    *(f"{blob}_{name}" for blob in ("bright", "dark") for name in _SHAPE),
    *("red", "blue", "blob_red", "blob_blue"),
    *("streak_along_x", "streak_along_y", "streak"),
    *(f"pattern_{index}" for index in range(10)),
    *(
        f"{name}_{step}{axis}"
        for name in ("homogeneity", "dissimilarity")
        for step in (1, 3)
        for axis in "xy"
    ),
    *(f"{band}_{name}" for band in ("fine", "medium", "coarse", "broad") for name in _BAND),
    *("fine_over_medium", "medium_over_coarse", "fine_over_all", "fine_over_mean"),
)


def extract_features(crop: np.ndarray, white: int = FULL_WHITE) -> np.ndarray:
    """Describe a uint8 or uint16 crop, (H, W) or (H, W, 3), by float32 `FEATURE_NAMES`.

    `white` is the uint16 value of grey level 255: 4095 for a 12-bit camera.
    """
    check_crop(crop)
    height, width = crop.shape[:2]
    colour = overview(crop, white)
    whole = to_grey(colour)
    window = to_grey(to_levels(_middle(crop), white))
    aspect = math.log(width / height)
    mean, contrast, skew, peakedness = _moments(whole)
    difference, weights = cv2.GaussianBlur(whole, (3, 3), 0) - surround(whole), focus(whole.shape)
    centre = _centre(difference, weights)
    pixel_px = math.sqrt(width * height / whole.size)
    bright, bright_blob = _shape(difference, weights, pixel_px)
    dark, dark_blob = _shape(-difference, weights, pixel_px)

    soft = cv2.GaussianBlur(window, (5, 5), 1.0)
    half = cv2.pyrDown(soft)
    softer = cv2.pyrDown(whole)
    fine = _band(window, soft)
    medium = _band(soft, cv2.GaussianBlur(soft, (9, 9), 2.0))
    coarse = _band(half, cv2.GaussianBlur(half, (11, 11), 2.5))
    broad = _band(softer, cv2.GaussianBlur(softer, (11, 11), 2.5))
    log_contrast, log_mean = math.log(contrast + _FLOOR), math.log(mean + 1)
    return np.array(
        [
            *(math.log(width), math.log(height), math.log(width * height), aspect, abs(aspect)),
            *(mean / 255, log_contrast, skew, peakedness, log_contrast - log_mean),
            *_histogram(np.sort(whole, axis=None), mean, contrast),
            *centre,
            *bright,
            *dark,
            *_colour(colour, bright_blob, dark_blob),
            *_streaks(whole, contrast),
            *_patterns(window).tolist(),
            *_cooccurrence(window),
            *fine,
            *medium,
            *coarse,
            *broad,
            *(fine[0] - medium[0], medium[0] - coarse[0]),
            *(fine[0] - log_contrast, fine[0] - log_mean),
        ],
        np.float32,
    )


def check_crop(crop: np.ndarray) -> None:
    """Raise `ImageError` unless `crop` is an image of at least one pixel."""
    if crop.dtype not in (np.uint8, np.uint16):
        raise ImageError(f"a crop must have 8 or 16 bits a value, not {crop.dtype}")
    if crop.ndim < 2 or crop.shape[2:] not in ((), (3,)) or crop.size == 0:
        raise ImageError(f"a crop must be grey or RGB and not empty, but its shape is {crop.shape}")


def check_features(features: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return one vector from outside as float32, or raise `UsageError`."""
    try:
        with np.errstate(over="ignore"):
            vector = np.array(features, np.float32)
    except (TypeError, ValueError) as error:
        raise UsageError(f"a feature vector must hold numbers: {error}") from error
    if vector.shape != (len(FEATURE_NAMES),):
        raise UsageError(
            f"a feature vector has {len(FEATURE_NAMES)} values, but this has shape {vector.shape}"
        )
    if not np.isfinite(vector).all():
        name = FEATURE_NAMES[int(np.argmin(np.isfinite(vector)))]
        raise UsageError(f"the feature {name} is not a finite number")
    return vector


def to_levels(image: np.ndarray, white: int) -> np.ndarray:
    """Either depth as float32 grey levels out of 255."""
    levels = image.astype(np.float32, order="C")
    return levels / np.float32(white / 255) if image.dtype == np.uint16 else levels


def to_grey(levels: np.ndarray) -> np.ndarray:
    """Brightness, written so that equal channels give exactly their value."""
    if levels.ndim == 2:
        return levels
    red, green, blue = levels[..., 0], levels[..., 1], levels[..., 2]
    return green + np.float32(0.3) * (red - green) + np.float32(0.11) * (blue - green)


def overview(crop: np.ndarray, white: int = FULL_WHITE) -> np.ndarray:
    """The whole crop in grey levels, halved until it holds about 64×64 pixels or fewer."""
    height, width = crop.shape[:2]
    step = math.ceil(math.sqrt(height * width) / (3 * _OVERVIEW_PX))
    levels = to_levels(crop[::step, ::step], white)
    while levels.shape[0] * levels.shape[1] > 1.5 * _OVERVIEW_PX**2:
        levels = _halve(levels)
    return levels


def _halve(levels: np.ndarray) -> np.ndarray:
    # Not cv2.resize, whose rounding depends on the number of channels.
    if len(levels) > 1:
        levels = (levels[:-1:2] + levels[1::2]) * np.float32(0.5)
    if levels.shape[1] > 1:
        levels = (levels[:, :-1:2] + levels[:, 1::2]) * np.float32(0.5)
    return levels


def _middle(crop: np.ndarray) -> np.ndarray:
    height, width = crop.shape[:2]
    rows = min(height, max(_WINDOW_PX, _WINDOW_PX**2 // width))
    columns = min(width, _WINDOW_PX**2 // rows)
    top, left = (height - rows) // 2, (width - columns) // 2
    return crop[top : top + rows, left : left + columns]


@numba.njit(nogil=True, cache=True)
def _histogram(ranked: np.ndarray, mean: float, contrast: float) -> list[float]:
    """Percentiles and shares of the sorted grey levels, in deviations from their mean."""
    deviations, count = (ranked - np.float32(mean)) / np.float32(contrast + _FLOOR), len(ranked)
    values, start = [1.0 * deviations[count * rank // 100] for rank in _PERCENTILES], 0
    for edge in _HISTOGRAM_EDGES:
        end = start
        while end < count and deviations[end] < edge:
            end += 1
        values.append((end - start) / count)
        start = end
    return values


def _shape(
    strength: np.ndarray, weights: np.ndarray, pixel_px: float
) -> tuple[list[float], np.ndarray]:
    """`_SHAPE` of the main blob above zero in `strength`, and that blob's mask."""
    count, blob = find_blobs(strength, weights)
    height, width = blob.shape
    area, contrast, edge, x, y, across, down, slant = measure_blob(blob, strength)
    across, down = across + 1 / 12, down + 1 / 12
    spread = math.hypot((down - across) / 2, slant)
    length = 4 * math.sqrt((down + across) / 2 + spread)
    breadth = 4 * math.sqrt(max((down + across) / 2 - spread, 1 / 12))
    return [
        math.asinh(contrast / 4),
        area / blob.size,
        math.log(count),
        math.hypot(y / height - 0.5, x / width - 0.5),
        math.log(length * pixel_px),
        math.log(breadth * pixel_px),
        math.log(length / breadth),
        area / (length * breadth),
        math.log1p(edge / math.sqrt(area)),
    ], blob


def _centre(difference: np.ndarray, weights: np.ndarray) -> list[float]:
    """`_CENTRE`: how the middle of the crop differs from its rim."""
    height, width = difference.shape
    top, left = height // 3, width // 3
    ranked = np.sort(difference[top : height - top, left : width - left], axis=None)
    low, median, high = (float(ranked[len(ranked) * rank // 100]) for rank in (10, 50, 90))
    mean = float(np.vdot(difference, weights))
    return [
        mean / (float(np.vdot(np.abs(difference), weights)) + _FLOOR),
        (high + low) / (abs(high) + abs(low) + _FLOOR),
        *(math.asinh(value / 4) for value in (low, median, high)),
    ]


def _colour(levels: np.ndarray, bright: np.ndarray, dark: np.ndarray) -> list[float]:
    """Red and blue over green, in the crop and by how much more in its blobs."""
    if levels.ndim == 2:
        return [0.0] * 4
    blob = bright | dark
    tints = [levels[..., channel] - levels[..., 1] for channel in (0, 2)]
    overall = [float(tint.mean()) for tint in tints]
    inside = [float(tint[blob].mean()) - mean for tint, mean in zip(tints, overall, strict=True)]
    return [math.asinh(value / 4) for value in overall + inside]


def _streaks(grey: np.ndarray, contrast: float) -> list[float]:
    """The share of the contrast that survives averaging along each axis."""
    profiles = (cv2.reduce(grey, axis, cv2.REDUCE_AVG) for axis in (1, 0))
    shares = [_moments(profile)[1] / (contrast + _FLOOR) for profile in profiles]
    return [*shares, max(shares)]


def _cooccurrence(grey: np.ndarray) -> list[float]:
    """Haralick's measures, on levels relative to the crop's own contrast."""
    pairs = graycomatrix(_quantised(grey), (1, 3), (0, math.pi / 2), _LEVELS)
    return _haralick(pairs.reshape(_LEVELS, _LEVELS, -1)).tolist()


@numba.njit(nogil=True, cache=True)
def _quantised(grey: np.ndarray) -> np.ndarray:
    mean, contrast, _, _ = _moments(grey)
    middle, scale = np.float32(mean), np.float32(3 / (contrast + _FLOOR))
    values, levels = grey.reshape(-1), np.empty(grey.size, np.uint8)
    for index in range(values.size):
        level = (values[index] - middle) * scale + np.float32(_LEVELS / 2)
        levels[index] = min(max(np.int32(level), 0), _LEVELS - 1)
    return levels.reshape(grey.shape)


@numba.njit(nogil=True, cache=True)
def _haralick(pairs: np.ndarray) -> np.ndarray:
    """The homogeneity at each offset, then the dissimilarity."""
    offsets = pairs.shape[2]
    measures = np.zeros(2 * offsets)
    for offset in range(offsets):
        count = alike = apart = 0.0
        for first in range(_LEVELS):
            for second in range(_LEVELS):
                found, step = pairs[first, second, offset], abs(first - second)
                count += found
                alike += found / (1 + step * step)
                apart += found * step
        measures[offset], measures[offsets + offset] = alike / max(count, 1), apart / max(count, 1)
    return measures


def _band(image: np.ndarray, blurred: np.ndarray) -> tuple[float, ...]:
    """`_BAND` of the detail that blurring removes."""
    detail = image - blurred
    _, contrast, skew, peakedness = _moments(detail)
    xx, yy, xy = _gradients(detail)
    energy = xx + yy + _FLOOR**2
    direction, coherence = (xx - yy) / energy, math.hypot(xx - yy, 2 * xy) / energy
    slope = math.log(math.sqrt(energy) / (contrast + _FLOOR))
    return math.log(contrast + _FLOOR), skew, peakedness, direction, coherence, slope


@numba.njit(nogil=True, cache=True, fastmath=True)
def _moments(image: np.ndarray) -> tuple[float, float, float, float]:
    """Mean, deviation, and skew and kurtosis with their long tails compressed."""
    values = image.reshape(-1)
    mean = second = third = fourth = 0.0
    for index in range(len(values)):
        mean += values[index]
    mean /= len(values)
    for index in range(len(values)):
        offset = values[index] - mean
        second += offset * offset
        third += offset * offset * offset
        fourth += offset * offset * offset * offset
    deviation = math.sqrt(second / len(values))
    scale = deviation + _FLOOR
    skew = math.asinh(third / len(values) / scale**3)
    return mean, deviation, skew, math.log1p(fourth / len(values) / scale**4)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _gradients(image: np.ndarray) -> tuple[float, float, float]:
    """The mean structure tensor: xx, yy and xy."""
    xx = yy = xy = 0.0
    for y in range(image.shape[0] - 1):
        row, below = image[y], image[y + 1]
        for x in range(image.shape[1] - 1):
            falling, rising = below[x + 1] - row[x], row[x + 1] - below[x]
            xx += (falling + rising) * (falling + rising)
            yy += (falling - rising) * (falling - rising)
            xy += (falling + rising) * (falling - rising)
    return xx / image.size / 4, yy / image.size / 4, xy / image.size / 4


def _pattern_class(code: int) -> int:
    turned = (code >> 1) | ((code & 1) << 7)
    return code.bit_count() if (code ^ turned).bit_count() <= 2 else 9


_PATTERN_CLASSES = np.array([_pattern_class(code) for code in range(256)])


@numba.njit(nogil=True, cache=True)
def _patterns(image: np.ndarray) -> np.ndarray:
    """Shares of the ten rotation-invariant uniform local binary patterns.

    scikit-image's version interpolates each neighbour, and alone would outlast all the rest.
    """
    codes, found = np.empty(max(image.shape[1] - 2, 0), np.uint8), np.zeros(256, np.int32)
    for y in range(image.shape[0] - 2):
        above, row, below = image[y], image[y + 1], image[y + 2]
        for x in range(codes.size):
            centre = row[x + 1]
            code = (above[x] >= centre) + 2 * (above[x + 1] >= centre)
            code += 4 * (above[x + 2] >= centre) + 8 * (row[x + 2] >= centre)
            code += 16 * (below[x + 2] >= centre) + 32 * (below[x + 1] >= centre)
            code += 64 * (below[x] >= centre) + 128 * (row[x] >= centre)
            codes[x] = code
        # Counting apart lets the loop above compare several pixels at once.
        for code in codes:
            found[code] += 1
    shares = np.zeros(10)
    for code in range(256):
        shares[_PATTERN_CLASSES[code]] += found[code]
    return shares / max(1, (image.shape[0] - 2) * (image.shape[1] - 2))
