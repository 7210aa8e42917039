"""Planting defects in good images, to learn what a recipe can see when no bad parts exist."""

import bisect
import math
from collections.abc import Sequence

import numpy as np

from .grids import inverse, shrink
from .heat import to_image
from .model import Model, Source, cells_of
from .painters import Painter, scratch, spot, stain
from .records import Sensitivity
from .survey import Survey

_CONTRASTS = (15, 30, 60)
_SIZES_PX = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_IMAGES = 3
_PLACES_ALONG = 3

Heats = dict[Source, np.ndarray]
"""For each planted defect, the highest heat that each kind of layer has on it."""


def measure_sensitivity(survey: Survey, model: Model, images: Sequence[int]) -> list[Sensitivity]:
    trial = _Trial(survey, model, images)
    sizes = [size for size in _SIZES_PX if size <= min(survey.viewer.format.shape) // 8]
    least_px = math.ceil(survey.options.smallest_defect_px)
    found = []
    for contrast in _CONTRASTS:

        def seen(size_px: int, contrast: int = contrast) -> bool:
            heats = np.max(list(trial.heats(spot(contrast), size_px).values()), axis=0)
            return bool(np.mean(heats >= 1) >= 0.9)

        position = bisect.bisect_left(sizes, True, key=seen)
        size_px = max(sizes[position], least_px) if position < len(sizes) else None
        found.append(Sensitivity(contrast, size_px))
    return found


def plant_defects(survey: Survey, model: Model, images: Sequence[int]) -> Heats:
    """A mix of faint stains, thin scratches and tiny specks."""
    trial, shape = _Trial(survey, model, images), survey.viewer.format.shape
    side_px = min(math.sqrt(shape[0] * shape[1]), 4 * min(shape))
    mix = (
        (stain, max(round(side_px / 25), 6)),
        (scratch, max(round(side_px / 16), 10)),
        (spot(60), 4),
    )
    heats = [trial.heats(*each) for each in mix]
    return {source: np.concatenate([each[source] for each in heats]) for source in Source}


class _Trial:
    """A few good images, each left out of the atoms, with several places far apart on each."""

    def __init__(self, survey: Survey, model: Model, images: Sequence[int]) -> None:
        chosen = images[:: max(len(images) // _IMAGES, 1)][:_IMAGES]
        self._model, self._options = model, survey.options
        self._images = {index: survey.image(index) for index in chosen}
        self._places = {index: self._spread_out(index) for index in chosen}

    def heats(self, paint: Painter, size_px: int) -> Heats:
        model, viewer = self._model, self._model.viewer
        heats: dict[Source, list[float]] = {source: [] for source in Source}
        for index, image in self._images.items():
            planted, rng = image.copy(), np.random.default_rng(index)
            room = np.array(image.shape[1::-1]) - size_px
            corners = (self._places[index] - size_px // 2).clip(0, room)
            for left, top in corners:
                paint(planted[top : top + size_px, left : left + size_px], viewer.format.white, rng)
            view = viewer.view(planted)
            x = cells_of(viewer, view, self._options.solved_grid)
            code = model.pixels.dictionary.code(x, self._options.sparsity, index)
            highest = {source: np.zeros(len(corners)) for source in Source}
            for layer in model.pixel_layers(view, code) + model.other_layers(view, index):
                back = inverse(to_image(viewer, view, layer))
                reach = 1 + round(0.5 * size_px * np.hypot(*back[0, :2]))
                for number, corner in enumerate(corners):
                    x, y = (back @ (*(corner + size_px / 2), 1))[:2].round().astype(int)
                    near = tuple(slice(max(c - reach, 0), max(c + reach + 1, 0)) for c in (y, x))
                    peak = layer.values[near].max(initial=0) / layer.limit
                    highest[layer.source][number] = max(highest[layer.source][number], peak)
            for source in Source:
                heats[source] += highest[source].tolist()
        return {source: np.array(values) for source, values in heats.items()}

    def _spread_out(self, index: int) -> np.ndarray:
        """(x, y) near the middle of each cell of a grid over the part, backdrop aside."""
        viewer, rng = self._model.viewer, np.random.default_rng(index)
        roi = viewer.roi_on(viewer.small_shape)
        if roi is None:
            local = self._model.local
            attention = np.ones((1, 1)) if local is None else np.asarray(local.attention)
            roi = shrink(attention, viewer.small_shape) >= 0.9 * attention.max()
        ys, xs = np.nonzero(roi)
        places = []
        for row in np.array_split(np.arange(len(ys)), min(_PLACES_ALONG, len(ys))):
            across = row[np.argsort(xs[row], kind="stable")]
            for cell in np.array_split(across, min(_PLACES_ALONG, len(across))):
                off = np.hypot(xs[cell] - xs[cell].mean(), ys[cell] - ys[cell].mean())
                pixel = rng.choice(cell[off <= np.median(off)])
                places.append(np.array((xs[pixel], ys[pixel])) + rng.random(2))
        scale = np.divide(viewer.format.shape, viewer.small_shape)[::-1]
        return (np.array(places) * scale).astype(int)
