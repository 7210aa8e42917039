"""Where an image's defects truly are: a mask file or drawn shapes, and their pixels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from ...errors import ImageError
from ..decoding import decode_with_alpha, read_file, read_image, turn_upright

_LINE_WIDTH_PX = 10
_MAX_CLASS_LEVELS = 16
_FLAT_LEVELS = 4


@dataclass(frozen=True)
class Shape:
    """One drawn defect. Pixel (row, column) spans x from column to column + 1.

    | kind    | values |
    |---------|--------|
    | box     | left, top, right, bottom |
    | polygon | x, y, x, y, ... |
    | line    | x, y, x, y, ...; a single point is a dot |
    | circle  | x, y, radius |
    | runs    | left, top, height, then lengths of background and defect in turn, by columns |
    """

    type: str
    kind: Literal["box", "polygon", "line", "circle", "runs"]
    values: tuple[float, ...]


@dataclass(frozen=True)
class Label:
    """One image's ground truth."""

    source: str
    """The file that it came from, for messages."""
    mask: str | None = None
    """What `read` is given to fetch the mask file: a path, or a key once it is in storage."""
    shapes: tuple[Shape, ...] = ()
    drawn_on: tuple[int, int] | None = None
    """(height, width) of the picture under the shapes, where the file states it."""
    orientation: int = 1
    """The image's EXIF code, for a label that was made on its pixels as stored."""

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps` or a JSON column."""
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Label":
        shapes = tuple(Shape(s["type"], s["kind"], tuple(s["values"])) for s in data["shapes"])
        drawn_on = data["drawn_on"] and tuple(data["drawn_on"])
        return cls(**{**data, "shapes": shapes, "drawn_on": drawn_on})


def is_drawn(path: Path) -> bool:
    """Whether a picture is nearly all in a few flat levels, as masks are and photographs not."""
    try:
        image = read_image(path)
    except ImageError:
        return False
    level = image if image.ndim == 2 else _brightest_channel(image)
    counts = np.unique(level[::2, ::2], return_counts=True)[1]
    return np.sort(counts)[-_FLAT_LEVELS:].sum() > 0.95 * counts.sum()


def decode_mask(data: bytes, *, name: str) -> np.ndarray:
    """Booleans (H, W), upright: true where the file differs from its background.

    The background is whatever is transparent, black or, with no black, the darkest colour.
    """
    samples, header = decode_with_alpha(data, name=name)
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples)
    lossy = header.format == "jpeg"
    if samples.ndim == 2:
        mask = _above_background(samples, lossy=lossy)
    else:
        colour = samples[..., :3]
        # JPEG keeps brightness sharp and smears hue; elsewhere (0, 0, 1) must differ from black.
        level = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY) if lossy else _brightest_channel(colour)
        if samples.shape[2] == 4 and np.ptp(alpha := samples[..., 3]) > 0:
            mask = _above_background(alpha, lossy=False)
            if level[mask].any():
                mask &= level > 0
        elif samples.shape[2] == 4 and not samples[0, 0, 3] and np.ptp(level) == 0:
            mask = np.zeros(level.shape, np.bool_)
        else:
            mask = _above_background(level, lossy=lossy)
    return mask


def _brightest_channel(colour: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(colour[..., 0], colour[..., 1]), colour[..., 2])


def _above_background(level: np.ndarray, *, lossy: bool) -> np.ndarray:
    low, high = level.min(), level.max()
    if low == high:
        return level > 0
    soft = lossy or (
        level.dtype == np.uint8
        and high == 255
        and np.count_nonzero(cv2.calcHist([level], [0], None, [256], [0, 256])) > _MAX_CLASS_LEVELS
    )
    if not soft:
        return level > low
    # Ringing and soft edges: cut at half of the nearest full level, which keeps a dim class
    # that lies apart from a bright one. Ringing reaches no further than a JPEG block.
    level = level - low
    nearby = cv2.dilate(level, np.ones((17, 17), np.uint8))
    return (level >= nearby - nearby // 2) & (nearby > (high - low) // 8)


def truth_mask(
    label: Label | None, shape: Sequence[int], read: Callable[[str], bytes] = read_file
) -> np.ndarray:
    """Booleans (H, W) for a decoded image of `shape`; all false for no label.

    Raises ImageError when the label was made for an image of another size.
    """
    if label is None:
        return np.zeros(shape[:2], np.bool_)
    if label.mask is None:
        return _draw(label, label.shapes, shape)
    mask = decode_mask(read(label.mask), name=label.source)
    return turn_upright(mask, _turn_to_fit(label, mask.shape, shape))


def truth_masks_by_type(
    label: Label,
    shape: Sequence[int],
    read: Callable[[str], bytes] = read_file,
    *,
    defect_type: str,
) -> dict[str, np.ndarray]:
    """`truth_mask`, split by the shapes' type names. A mask file is all of `defect_type`."""
    if label.mask is not None:
        return {defect_type: truth_mask(label, shape, read)}
    groups: dict[str, list[Shape]] = {}
    for drawn in label.shapes:
        groups.setdefault(drawn.type, []).append(drawn)
    return {name: _draw(label, groups[name], shape) for name in sorted(groups)}


def _turn_to_fit(label: Label, made_for: Sequence[int], shape: Sequence[int]) -> int:
    """The EXIF code that brings the label onto the upright image."""
    height, width = shape[:2]
    if tuple(made_for) == (height, width):
        return 1
    if label.orientation > 4 and tuple(made_for) == (width, height):
        return label.orientation
    raise ImageError(
        f"{label.source}: the label is {made_for[1]}×{made_for[0]} pixels, "
        f"but its image is {width}×{height}"
    )


def _draw(label: Label, shapes: Sequence[Shape], shape: Sequence[int]) -> np.ndarray:
    size = label.drawn_on or tuple(shape[:2])
    orientation = _turn_to_fit(label, size, shape)
    canvas = np.zeros(size, np.uint8)
    for drawn in shapes:
        _paint(canvas, drawn)
    return turn_upright(canvas.view(np.bool_), orientation)


def _paint(canvas: np.ndarray, shape: Shape) -> None:
    """Set the pixels whose centres lie in the shape; a very thin shape still gets some."""
    if shape.kind == "box":
        left, top, right, bottom = (int(np.ceil(value - 0.5)) for value in shape.values)
        right, bottom = max(right, left + 1), max(bottom, top + 1)
        canvas[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)] = 1
    elif shape.kind == "circle":
        from skimage.draw import disk  # slow to import

        x, y, radius = shape.values
        canvas[disk((y - 0.5, x - 0.5), max(radius, 1), shape=canvas.shape)] = 1
    elif shape.kind == "runs":
        left, top, height, *runs = map(int, shape.values)
        patch = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height).T
        patch = patch[max(-top, 0) :, max(-left, 0) :]
        under = canvas[max(top, 0) :, max(left, 0) :][: patch.shape[0], : patch.shape[1]]
        under |= patch[: under.shape[0], : under.shape[1]]
    else:
        points = np.reshape(shape.values, (-1, 2))
        if shape.kind == "polygon" and _fill(canvas, points - 0.5):
            return
        stroke = np.vstack([points, points[-1]]).astype(np.int32)
        cv2.polylines(canvas, [stroke], False, (1,), _LINE_WIDTH_PX if shape.kind == "line" else 1)


def _fill(canvas: np.ndarray, points: np.ndarray) -> bool:
    """Fill a polygon row by row; False if it holds no pixel's centre.

    scikit-image tries every pixel of the box against every edge, for seconds on a long scratch,
    and OpenCV also sets the pixels that the outline only touches.
    """
    (x, y), (next_x, next_y) = points.T, np.roll(points, -1, axis=0).T
    heights = np.arange(len(canvas))[:, None]
    rows, edges = np.nonzero((y <= heights) != (next_y <= heights))
    crossings = x[edges] + (rows - y[edges]) * (next_x - x)[edges] / (next_y - y)[edges]
    starts, ends = crossings[np.lexsort((crossings, rows))].reshape(-1, 2).T
    spans = np.clip([np.ceil(starts), np.floor(ends) + 1], 0, canvas.shape[1]).astype(int)
    for row, left, right in zip(rows[::2], *spans, strict=True):
        canvas[row, left:right] = 1
    return bool((spans[0] < spans[1]).any())
