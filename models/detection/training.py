"""Training: screen the good images, calibrate on those that remain, and report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import UsageError
from .calibration import Calibration, calibrate, stack_atoms
from .frame import FrameLimits
from .limit import outlier_fence
from .model import Model
from .network import Network
from .options import Options
from .planting import measure_sensitivity
from .records import Outlier, TrainingReport
from .selection import distances, distinct
from .survey import Progress, Survey

MIN_IMAGES = 5
_ENOUGH_IMAGES = 20
_MOST_TRIMMED = 0.15


@dataclass(frozen=True)
class Learned:
    """Everything that a detector's file holds."""

    options: Options
    model: Model
    frame: FrameLimits
    digests: tuple[str, ...]
    """Of each training image, to recognise it among labelled images."""
    report: TrainingReport


def train(
    images: Sequence[np.ndarray],
    names: Sequence[str],
    options: Options,
    roi: np.ndarray | None,
    network: Network | None,
    progress: Progress,
) -> Learned:
    _require_enough(len(images), "")
    survey = Survey(images, names, options, roi)
    survey.look(_within(progress, 0, 0.3))
    frame = FrameLimits.fit([glimpse.frame for glimpse in survey.glimpses])
    outliers = [
        Outlier(index, names[index], 1.0, fault)
        for index, glimpse in enumerate(survey.glimpses)
        if (fault := frame.fault(glimpse.frame))
    ]
    # A faulty frame is rejected whatever the atoms, so even `keep` has no use for it.
    faulty = {outlier.index for outlier in outliers}
    firsts = {g.digest: i for i, g in reversed(list(enumerate(survey.glimpses))) if i not in faulty}
    kept = sorted(firsts.values())
    _require_enough(len(kept), " once copies and faulty frames are left out")
    kept = [kept[n] for n in distinct(_distances(survey, kept))]
    _require_enough(len(kept), " once repeated photos of one part are left out")
    repeated = len(images) - len(faulty) - len(kept)

    calibration, standing_out = _trim(survey, kept, network, _within(progress, 0.3, 0.85))
    progress(0.85, "planting test defects")
    model, kept = calibration.model, calibration.images
    sensitivity = measure_sensitivity(survey, model, kept)
    progress(0.92, "storing the atoms")
    survey.forget_images()
    if survey.viewer.fine_level:
        dictionary = model.coders.dictionary
        whole = stack_atoms(survey, dictionary.owners.tolist(), whole=True)
        coders = replace(model.coders, dictionary=replace(dictionary, whole=whole))
        model = replace(model, coders=coders)
    report = TrainingReport(
        images=len(images),
        distinct_images=len(kept),
        atoms=len(model.coders.dictionary.owners),
        outliers=tuple(outliers + standing_out),
        false_reject_range=calibration.false_reject_range,
        sensitivity=tuple(sensitivity),
        scores=tuple(calibration.scores.tolist()),
        brightness=tuple(survey.glimpses[i].frame.mean / frame.typical_mean for i in kept),
        poses=tuple(survey.glimpses[index].pose for index in kept),
        warnings=tuple(_warnings(survey, len(kept), repeated)),
    )
    return Learned(options, model, frame, tuple(g.digest for g in survey.glimpses), report)


def _trim(
    survey: Survey, kept: list[int], network: Network | None, progress: Progress
) -> tuple[Calibration, list[Outlier]]:
    """Calibrate, and again without the images that stand out, since one can hide another."""
    features = {}
    if survey.viewer.reference is not None:
        for done, index in enumerate(kept):
            progress(0.15 * done / len(kept), "describing images")
            features[index] = survey.features(index, network)
    spare = min(int(_MOST_TRIMMED * len(kept)) + 1, len(kept) - MIN_IMAGES)
    outliers: list[Outlier] = []
    spans = [(0.15, 0.7), (0.7, 0.9), (0.9, 1.0)]
    while True:
        apart, span = _distances(survey, kept), spans.pop(0)
        calibration = calibrate(survey, kept, apart, features, network, _within(progress, *span))
        found = _standing_out(survey, calibration)[: spare - len(outliers)] if spans else []
        outliers += found
        if survey.options.keep or not found:
            return calibration, outliers
        kept = sorted(set(kept) - {outlier.index for outlier in found})
        del calibration  # its atoms would lie beside the next round's


def _standing_out(survey: Survey, calibration: Calibration) -> list[Outlier]:
    """Worst first. The score is a multiple of the fence, in the layer that is furthest past it."""
    fences = np.maximum(
        [outlier_fence(column) for column in calibration.peaks.T], calibration.floors
    )
    scores = (calibration.peaks / fences).max(axis=1)
    reason = "it differs from the other good images far more than they do from each other"
    return [
        Outlier(
            calibration.images[n], survey.names[calibration.images[n]], float(scores[n]), reason
        )
        for n in np.argsort(-scores)
        if scores[n] > 1
    ]


def _distances(survey: Survey, images: Sequence[int]) -> np.ndarray:
    return distances([survey.glimpses[index].thumbnail for index in images])


def _warnings(survey: Survey, kept: int, repeated: int) -> list[str]:
    warnings = []
    if repeated:
        warnings.append(f"{repeated} images repeat a part that is already there, and were not used")
    if kept < _ENOUGH_IMAGES:
        warnings.append(
            f"the limit rests on only {kept} images: {_ENOUGH_IMAGES} or more make it dependable"
        )
    if survey.viewer.reference is not None and survey.viewer.aligner is None:
        warnings.append("the images share no outline, so they are compared without being aligned")
    return warnings


def _require_enough(count: int, when: str) -> None:
    if count < MIN_IMAGES:
        raise UsageError(f"training needs at least {MIN_IMAGES} good images, and has {count}{when}")


def _within(progress: Progress, start: float, end: float) -> Progress:
    return lambda share, stage: progress(start + share * (end - start), stage)
