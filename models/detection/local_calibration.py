"""The local codebooks, and what their residual reaches on good images that they leave out."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .backdrop import backdrop_weights
from .local_code import Codebook
from .model import DETAIL, EIGHTH, SIXTEENTH, STRUCTURE, LocalStage
from .pixel_calibration import PixelCalibration
from .selection import cover
from .spread import Tally
from .stress import stress_floors
from .survey import Progress, Survey
from .view import Small

_LOCAL_ATOMS = 256
_LEAST_SPREAD = 0.05
"""Of the mean error."""


class Level(NamedTuple):
    features: int
    weight: float
    reach: int | None
    """How many cells away an atom may come from; None for anywhere."""
    whiten: bool
    pooling_cells: float = Codebook.pooling_cells


Design = tuple[Level, ...]
"""The first level has the finest grid."""

EDGES: Design = (Level(DETAIL, 1.0, 1, True), Level(STRUCTURE, 0.4, 0, False))
LEARNED: Design = (Level(EIGHTH, 0.8, 1, True), Level(SIXTEENTH, 1.0, 0, True))
LEARNED_LOOSELY: Design = (Level(EIGHTH, 0.7, 1, True, 0.95), LEARNED[1])
"""Without a fixed pose no atom fits closely, and single cells' errors are mostly noise."""
LEARNED_ANYWHERE: Design = (Level(EIGHTH, 1.0, None, True), Level(SIXTEENTH, 1.0, None, True))


@dataclass(frozen=True)
class LocalCalibration:
    stage: LocalStage
    peaks: np.ndarray
    """Each image's leave-one-out peak."""
    floor: float


def calibrate_local(
    survey: Survey,
    images: list[int],
    design: Design,
    pixels: PixelCalibration,
    progress: Progress,
) -> LocalCalibration:
    features = survey.features
    chosen = [images[n] for n in cover(survey.distances(images), _LOCAL_ATOMS)]

    def fit(level: Level) -> Codebook:
        atoms = [features[index][level.features] for index in chosen]
        book = Codebook.fit(atoms, chosen, reach=level.reach, whiten=level.whiten)
        return replace(book, pooling_cells=level.pooling_cells)

    codebooks = tuple(map(fit, design))
    levels, weights = tuple(each.features for each in design), tuple(each.weight for each in design)
    stage = LocalStage(levels, weights, codebooks, survey.network)

    errors = {}
    for done, index in enumerate(images):
        progress(done / len(images), "measuring the local codes")
        errors[index] = stage.errors(features[index], index)
    shots = [(i, small, stage.errors(stage.features(small), i)) for i, small in pixels.stressed]
    tallies = [Tally(e.shape, centred=True, floor=_LEAST_SPREAD) for e in errors[images[0]]]
    for level, tally in enumerate(tallies):
        for each in errors.values():
            tally.add(each[level])
        tally.allow([(errors[index][level] - tally.mean).clip(0) for index in pixels.variants])
        tally.allow([small.trusted(e[level] - errors[i][level]).clip(0) for i, small, e in shots])

    def deviations(small: Small, maps: list[np.ndarray], *, own: bool) -> np.ndarray:
        spreads = (t.spread(e if own else None) for t, e in zip(tallies, maps, strict=True))
        return replace(stage, spreads=tuple(spreads)).deviations(survey.viewer, small, maps)

    own = np.array([deviations(survey.small[i], errors[i], own=True) for i in images])
    attention = np.ones(own.shape[1:], np.float32)
    if survey.viewer.roi is None:
        attention = backdrop_weights(np.array(survey.edges), own)
    peaks = (own * attention).max(axis=(1, 2))
    shot_peaks = [
        (images.index(index), [(deviations(small, maps, own=False) * attention).max()])
        for index, small, maps in shots
    ]
    floor = max(float(stress_floors(peaks[:, None], shot_peaks)[0]), 1.0)
    stage = replace(stage, spreads=tuple(tally.spread() for tally in tallies), attention=attention)
    return LocalCalibration(stage, peaks, floor)
