"""Teaching a fitted method with labelled defects, if cross-validation shows that it helps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import ImageError
from ...specification.records import Specification
from ..grids import resample, shrink
from ..judgement import Judgement
from ..model import Model
from ..preprocess.prepared import Prepared
from ..records import LabelledDefect, Teaching
from ..scorers.protocol import Progress, within
from .calibration import Calibration

_LEAST_DEFECTS = 2
_CLEAR_SCORE = 2.0
"""Ten defects may all be caught untaught, so teaching is also judged by how clearly they are."""
_LEAST_GAIN = 0.05


@dataclass(frozen=True)
class JudgedDefect:
    score: float
    """Untaught."""
    image: Prepared | None
    """None where there is nothing to learn: a faulty frame, or a label on nothing inspected."""
    mask: np.ndarray | None
    """On the small image."""


def teach(
    calibration: Calibration, model: Model, defects: Sequence[LabelledDefect], progress: Progress
) -> tuple[Calibration, Teaching]:
    """The untaught maps and their limits stay as they are, so no kind of defect gets harder."""
    judged = []
    for done, defect in enumerate(defects):
        progress(0.4 * done / len(defects), "looking at the labelled defects")
        judged.append(judge_defect(model, defect))
    # The folds must not depend on the order of the files.
    judged.sort(key=lambda each: each.score)
    examples = [(each.image, each.mask) for each in judged if each.image is not None]
    before = after = np.array([each.score for each in judged])
    fit = calibration.fits[-1]
    if fit.teach is None:
        note = f"The method {model.options.method} cannot be taught with defects."
    elif len(examples) < _LEAST_DEFECTS:
        note = f"Teaching needs {_LEAST_DEFECTS} defects or more that lie on what is inspected."
    else:
        fit, peaks = fit.teach(examples, within(progress, 0.4, 1))
        taught = replace(calibration, fits=[*calibration.fits[:-1], fit])
        scores, learned = before.copy(), [each.image is not None for each in judged]
        heats = peaks / taught.limits[-1]
        # Below its limit a second map raises some scores by chance alone.
        scores[learned] = np.maximum(before[learned], heats * (heats >= 1))
        note = "Teaching did not make them easier to see, so it was left out."
        if _shortfall(scores) < (1 - _LEAST_GAIN) * _shortfall(before):
            calibration, after = taught, scores
            note = "Teaching made them easier to see, each judged as if it had not been taught."
    escapes = int(np.sum(after < 1))
    return calibration, Teaching(
        defects=len(judged),
        used=after is not before,
        escapes_before=int(np.sum(before < 1)),
        escapes_after=escapes,
        escape_range=_interval(escapes, len(judged)),
        note=note,
    )


def judge_defect(model: Model, defect: LabelledDefect) -> JudgedDefect:
    form = model.preprocessor.format
    try:
        pixels = form.conform(defect.image)
        if defect.mask is not None and defect.mask.shape != pixels.shape[:2]:
            raise ImageError("its mask is of another size")
    except ImageError as error:
        raise ImageError(f"{defect.name}: {error}") from error
    tiles = [Judgement(model, tile, Specification()) for _, tile in form.tiles(pixels)]
    scores = [tile.inspection.score for tile in tiles]
    best, mask = tiles[int(np.argmax(scores))], None
    if defect.mask is not None and defect.mask.any():
        masks = [tile for _, tile in form.tiles(defect.mask != 0)]
        at = int(np.argmax([np.count_nonzero(each) for each in masks]))
        best, canvas = tiles[at], model.preprocessor.canvas
        levels = masks[at].astype(np.float32)
        on_canvas = resample(levels, best.image.to_image @ best.image.matrix, canvas.shape, 0)
        mask = shrink(on_canvas, canvas.small_shape) * canvas.inspected_on(canvas.small_shape)
    useful = best.inspection.reason is None and (mask is None or mask.any())
    return JudgedDefect(max(scores), best.image if useful else None, mask)


def _shortfall(scores: np.ndarray) -> float:
    return float(np.square(np.maximum(_CLEAR_SCORE - scores, 0)).sum())


def _interval(count: int, total: int) -> tuple[float, float]:
    from scipy.stats import binomtest

    low, high = binomtest(count, total).proportion_ci(0.9)
    return float(low), float(high)
