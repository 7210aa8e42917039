"""Choosing what to inspect a part with, by how many planted defects each candidate sees."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import UsageError
from .calibration import Calibration, calibrate
from .local_calibration import EDGES, LEARNED, LEARNED_ANYWHERE, Design
from .model import Source
from .network import INSTALL_HINT, Network, is_installed
from .options import Method
from .planting import plant_defects
from .survey import Progress, Survey, within

_GOOD_ENOUGH = 0.9
"""A candidate that sees this share of the planted defects ends the search."""
_CLEAR_GAIN = 0.1
_USEFUL_SHARE = 0.05
_CAUTION = 1.6
_FIXED_POSE_MATCH = 0.65


@dataclass(frozen=True)
class Choice:
    method: Method
    calibration: Calibration
    seen: float = 0.0
    """The share of planted defects that reach the limit."""
    reason: str | None = None


def choose(
    survey: Survey, images: list[int], network: Network | None, progress: Progress
) -> Choice:
    method = survey.options.method
    if method.as_printed:
        return Choice(method, calibrate(survey, images, (), None, progress))
    if method is Method.DEEP:
        return _deep(survey, images, network or Network.fetch(), None, progress)
    first = progress if method is Method.SPARSE else within(progress, 0, 0.5)
    sparse = _proven(Method.SPARSE, calibrate(survey, images, EDGES, None, first))
    if method is Method.SPARSE:
        return sparse
    sees = f"sparse sees {sparse.seen:.0%} of the planted defects"
    if sparse.seen >= _GOOD_ENOUGH:
        return replace(sparse, reason=f"{sees}, so the slower deep is not needed")
    weak = f"{sees}, which is weak, but deep could not be tried"
    if not is_installed():
        return replace(sparse, reason=f"{weak}: {INSTALL_HINT}")
    try:
        network = network or Network.fetch()
    except UsageError as error:
        return replace(sparse, reason=f"{weak}: {error}")
    deep = _deep(survey, images, network, sparse.calibration, within(progress, 0.5, 1))
    # Planted defects are plainer than real ones, which flatters sparse: it has to be ahead.
    best = sparse if sparse.seen > deep.seen + _CLEAR_GAIN else deep
    return replace(best, reason=f"{sees}, which is weak, and deep sees {deep.seen:.0%}")


def _deep(
    survey: Survey,
    images: list[int],
    network: Network,
    earlier: Calibration | None,
    progress: Progress,
) -> Choice:
    """Atoms from each cell's own place, unless the part has no fixed pose and others do better."""

    def attempt(design: Design, step: Progress) -> Choice:
        reused = earlier.pixels if earlier and earlier.images == images else None
        return _proven(Method.DEEP, calibrate(survey, images, design, network, step, pixels=reused))

    in_place = attempt(LEARNED, within(progress, 0, 0.8))
    if in_place.seen >= _GOOD_ENOUGH or survey.viewer.good_match >= _FIXED_POSE_MATCH:
        return in_place
    earlier = in_place.calibration
    anywhere = attempt(LEARNED_ANYWHERE, within(progress, 0.8, 1))
    return anywhere if anywhere.seen > in_place.seen + _CLEAR_GAIN else in_place


def _proven(method: Method, calibration: Calibration) -> Choice:
    """The kind of layer that adds little to the other gets a higher limit, but stays on watch."""
    heats = plant_defects(calibration.survey, calibration.model, calibration.images)
    local, pixels = heats[Source.LOCAL] >= 1, heats[Source.PIXELS] >= 1
    if np.mean(pixels) >= _GOOD_ENOUGH:
        calibration = replace(calibration, local_caution=_CAUTION)
    elif np.mean(pixels & ~local) < _USEFUL_SHARE:
        calibration = replace(calibration, pixel_caution=_CAUTION)
    return Choice(method, calibration, float(np.mean(local | pixels)))
