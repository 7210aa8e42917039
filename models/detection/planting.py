"""Planting defects in good images, to learn what a recipe can see when no bad parts exist."""

import bisect
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from .heat import to_image
from .model import Model, cells_of
from .records import Sensitivity
from .survey import Survey

_CONTRASTS = (15, 30, 60)
_SIZES_PX = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_IMAGES = 3
_SPOTS_ALONG = 3

Place = tuple[int, int]
Painter = Callable[[np.ndarray, Place, np.random.Generator], None]


def measure_sensitivity(survey: Survey, model: Model, images: Sequence[int]) -> list[Sensitivity]:
    """Spots go anywhere in the region of interest, of images that are left out of the atoms."""
    trial = Trial(survey, model, images, _IMAGES)
    white = survey.viewer.format.white
    sizes = [size for size in _SIZES_PX if size <= min(survey.viewer.format.shape) // 8]
    found = []
    for contrast in _CONTRASTS:

        @cache
        def seen(size_px: int, contrast: int = contrast) -> bool:
            heats = trial.heats(_spot(size_px, contrast * white / 255, white), size_px)
            return bool(np.mean(heats >= 1) >= 0.9)

        position = bisect.bisect_left(sizes, True, key=seen)
        found.append(Sensitivity(contrast, sizes[position] if position < len(sizes) else None))
    return found


class Trial:
    """A few good images in which to plant defects, several at a time and far apart."""

    def __init__(self, survey: Survey, model: Model, images: Sequence[int], count: int) -> None:
        chosen = images[:: max(len(images) // count, 1)][:count]
        self._model, self._options = model, survey.options
        self._images = {index: survey.image(index) for index in chosen}
        self._places = {index: self._spread_out(index) for index in chosen}

    def heats(self, paint: Painter, size_px: int, *, few: bool = False) -> np.ndarray:
        """The highest heat on each planted defect. Large ones are `few`, to keep them apart."""
        coders, heats = self._model.coders, []
        for index, image in self._images.items():
            planted, rng = image.copy(), np.random.default_rng(index)
            places = self._places[index][:: 2 if few else 1]
            for place in places:
                paint(planted, place, rng)
            view = coders.viewer.view(planted)
            x = cells_of(coders.viewer, view, self._options.solved_grid)
            code = coders.dictionary.code(x, self._options.sparsity, index)
            highest = np.zeros(len(places))
            for layer in self._model.pixel_layers(view, code) + self._model.other_layers(
                view, index
            ):
                inverse = np.linalg.inv(to_image(coders.viewer, view, layer))
                reach = 1 + round(0.5 * size_px * np.hypot(*inverse[0, :2]))
                for number, place in enumerate(places):
                    x, y = (inverse @ (*place, 1))[:2].round().astype(int)
                    rows, columns = (
                        slice(max(c - reach, 0), max(c + reach + 1, 0)) for c in (y, x)
                    )
                    peak = layer.values[rows, columns].max(initial=0) / layer.limit
                    highest[number] = max(highest[number], peak)
            heats.append(highest)
        return np.concatenate(heats)

    def _spread_out(self, index: int) -> list[Place]:
        """A random place near the middle of each cell of a grid over the region of interest."""
        viewer, rng = self._model.coders.viewer, np.random.default_rng(index)
        height, width = viewer.format.shape
        roi = viewer.roi_on(viewer.small_shape)
        ys, xs = np.nonzero(np.ones(viewer.small_shape, np.bool_) if roi is None else roi)
        places = []
        for row in np.array_split(np.arange(len(ys)), min(_SPOTS_ALONG, len(ys))):
            across = row[np.argsort(xs[row], kind="stable")]
            for cell in np.array_split(across, min(_SPOTS_ALONG, len(across))):
                off = np.hypot(xs[cell] - xs[cell].mean(), ys[cell] - ys[cell].mean())
                pixel = rng.choice(cell[off <= np.median(off)])
                x = (xs[pixel] + rng.random()) * width / viewer.small_shape[1]
                y = (ys[pixel] + rng.random()) * height / viewer.small_shape[0]
                places.append((int(x), int(y)))
        return places


def _spot(size_px: int, contrast: float, white: int) -> Painter:
    offsets = np.arange(size_px) - (size_px - 1) / 2
    disc = np.hypot(*np.meshgrid(offsets, offsets)) <= size_px / 2

    def paint(image: np.ndarray, place: Place, rng: np.random.Generator) -> None:
        under = window_at(image, place, size_px)
        level = under.mean()
        darker = level + contrast > white or (level > contrast and rng.random() < 0.5)
        under[disc] = np.clip(under[disc] + (-contrast if darker else contrast), 0, white)

    return paint


def window_at(image: np.ndarray, place: Place, size_px: int) -> np.ndarray:
    """A square of the image around `place`, moved as far as it takes to lie inside."""
    left = min(max(place[0] - size_px // 2, 0), image.shape[1] - size_px)
    top = min(max(place[1] - size_px // 2, 0), image.shape[0] - size_px)
    return image[top : top + size_px, left : left + size_px]
