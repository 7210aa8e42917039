"""One method fitted to the good images, with the share of planted defects that it sees."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from .calibration import Calibration, calibrate
from .local_calibration import EDGES, LEARNED, LEARNED_ANYWHERE, LEARNED_LOOSELY
from .model import EIGHTH, Source
from .planting import plant_defects
from .screening import Screening, screen
from .survey import Progress, Survey, within

GOOD_ENOUGH = 0.9
"""A candidate that sees this share of the planted defects ends the search."""
CLEAR_GAIN = 0.1

_USEFUL_SHARE = 0.05
_CAUTION = 1.6
_FIXED_POSE_SHARE = 0.6


@dataclass(frozen=True)
class Candidate:
    screening: Screening
    calibration: Calibration
    seen: float = 0.0
    """The share of planted defects that reach the limit."""


def fit_candidate(survey: Survey, progress: Progress) -> Candidate:
    survey.look(within(progress, 0, 0.4))
    screening, progress = screen(survey), within(progress, 0.4, 1)
    if survey.options.method.as_printed:
        return Candidate(screening, calibrate(survey, screening.usable, (), progress))
    if survey.network is None:
        return _proven(screening, calibrate(survey, screening.usable, EDGES, progress))
    fixed = _pose_share(survey, screening.usable) >= _FIXED_POSE_SHARE
    design, first = (LEARNED, progress) if fixed else (LEARNED_LOOSELY, within(progress, 0, 0.7))
    in_place = _proven(screening, calibrate(survey, screening.usable, design, first))
    if fixed or in_place.seen >= GOOD_ENOUGH:
        return in_place
    earlier = in_place.calibration
    pixels = earlier.pixels if earlier.images == screening.usable else None
    anywhere = _proven(
        screening,
        calibrate(survey, screening.usable, LEARNED_ANYWHERE, within(progress, 0.7, 1), pixels),
    )
    return anywhere if anywhere.seen > in_place.seen + CLEAR_GAIN else in_place


def _pose_share(survey: Survey, images: list[int]) -> float:
    """How much of the features' variance their place explains. Little, if the part turns freely."""
    features = np.array([survey.features[index][EIGHTH] for index in images[:32]])
    inside = survey.viewer.roi_on(features.shape[1:3])
    if inside is None:
        inside = np.ones(features.shape[1:3], np.bool_)
    elif (core := cv2.erode(inside.view(np.uint8), np.ones((5, 5), np.uint8)) > 0).any():
        inside = core  # what lies outside is filled in, the same in every image
    cells = features[:, inside]
    return float(cells.mean(axis=0).var(axis=0).sum() / (cells.var(axis=(0, 1)).sum() + 1e-12))


def _proven(screening: Screening, calibration: Calibration) -> Candidate:
    """The kind of layer that adds little to the other gets a higher limit, but stays on watch."""
    heats = plant_defects(calibration.survey, calibration.model, calibration.images)
    local, pixels = heats[Source.LOCAL] >= 1, heats[Source.PIXELS] >= 1
    if np.mean(pixels) >= GOOD_ENOUGH:
        calibration = replace(calibration, local_caution=_CAUTION)
    elif np.mean(pixels & ~local) < _USEFUL_SHARE:
        calibration = replace(calibration, pixel_caution=_CAUTION)
    return Candidate(screening, calibration, float(np.mean(local | pixels)))
