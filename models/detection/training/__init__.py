"""Training: fit a method to the good images, and report on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..choice import choose
from ..frame import FrameLimits
from ..model import Model
from ..network import Network
from ..options import Method, Options
from ..pixel_calibration import stack_atoms
from ..planting import measure_sensitivity
from ..records import TrainingReport
from ..screening import require_enough
from ..survey import Progress, Survey, within

_ENOUGH_IMAGES = 20


@dataclass(frozen=True)
class Learned:
    """Everything that a detector's file holds."""

    options: Options
    model: Model
    frame: FrameLimits
    digests: tuple[str, ...]
    """Of each training image, to recognise it among labelled images."""
    report: TrainingReport
    limit_scale: float = 1.0


def train(
    images: Sequence[np.ndarray],
    names: Sequence[str],
    options: Options,
    roi: np.ndarray | None,
    network: Network | None,
    progress: Progress,
) -> Learned:
    require_enough(len(images))

    def survey_for(method: Method, network: Network | None) -> Survey:
        return Survey(images, names, replace(options, method=method), roi, network)

    candidate, reason = choose(options.method, survey_for, network, within(progress, 0, 0.85))
    calibration, screening = candidate.calibration, candidate.screening
    survey, model, kept = calibration.survey, calibration.model, calibration.images
    frame, repeated = screening.frame, len(images) - len(screening.faulty) - len(screening.usable)

    progress(0.85, "planting test defects")
    sensitivity = measure_sensitivity(survey, model, kept)
    progress(0.92, "storing the atoms")
    survey.forget_images()
    dictionary = model.pixels.dictionary
    if survey.viewer.fine_level:
        whole = stack_atoms(survey, dictionary.owners.tolist(), whole=True)
        pixels = replace(model.pixels, dictionary=replace(dictionary, whole=whole))
        model = replace(model, pixels=pixels)
    report = TrainingReport(
        images=len(images),
        distinct_images=len(kept),
        atoms=len(dictionary.owners),
        outliers=(*screening.faulty, *calibration.outliers),
        false_reject_range=calibration.false_reject_range,
        sensitivity=tuple(sensitivity),
        scores=tuple(calibration.scores.tolist()),
        brightness=tuple(survey.glimpses[i].frame.mean / frame.typical_mean for i in kept),
        poses=tuple(survey.glimpses[index].pose for index in kept),
        warnings=tuple(_warnings(survey, len(kept), repeated)),
        choice=reason,
        weights=survey.network and survey.network.name,
    )
    shown = [kept.index(owner) for owner in dictionary.owners.tolist()]
    frame = frame.with_layouts([survey.glimpses[index].frame for index in kept], shown)
    digests = tuple(glimpse.digest for glimpse in survey.glimpses)
    return Learned(survey.options, model, frame, digests, report)


def _warnings(survey: Survey, kept: int, repeated: int) -> list[str]:
    warnings = []
    if repeated:
        warnings.append(f"{repeated} of the images all but repeat another, and were not used")
    if kept < _ENOUGH_IMAGES:
        warnings.append(
            f"the limit rests on only {kept} images: {_ENOUGH_IMAGES} or more make it dependable"
        )
    if survey.viewer.reference is not None and survey.viewer.aligner is None:
        warnings.append("the images share no outline, so they are compared without being aligned")
    return warnings
