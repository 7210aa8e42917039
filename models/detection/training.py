"""Training: screen the good images, calibrate on those that remain, and report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import UsageError
from .choice import choose
from .frame import FrameLimits
from .model import Model
from .network import Network
from .options import Method, Options
from .pixel_calibration import stack_atoms
from .planting import measure_sensitivity
from .records import Outlier, TrainingReport
from .selection import distinct
from .survey import MIN_IMAGES, Progress, Survey, within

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
    _require_enough(len(images), "")
    if options.method is Method.DEEP:
        network = network or Network.fetch()
    survey = Survey(images, names, options, roi)
    survey.look(within(progress, 0, 0.25))
    frame = FrameLimits.fit([glimpse.frame for glimpse in survey.glimpses])
    # A faulty frame is rejected whatever the atoms, so even `keep` has no use for it.
    faulty = [
        Outlier(index, names[index], 1.0, f"{fault} (such a frame is never learned)")
        for index, glimpse in enumerate(survey.glimpses)
        if (fault := frame.fault(glimpse.frame))
    ]
    usable = _different_parts(survey, {outlier.index for outlier in faulty})
    choice = choose(survey, usable, network, within(progress, 0.25, 0.85))
    calibration = choice.calibration
    model, kept = calibration.model, calibration.images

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
        outliers=(*faulty, *calibration.outliers),
        false_reject_range=calibration.false_reject_range,
        sensitivity=tuple(sensitivity),
        scores=tuple(calibration.scores.tolist()),
        brightness=tuple(survey.glimpses[i].frame.mean / frame.typical_mean for i in kept),
        poses=tuple(survey.glimpses[index].pose for index in kept),
        warnings=tuple(_warnings(survey, len(kept), len(images) - len(faulty) - len(usable))),
        choice=choice.reason,
    )
    shown = [kept.index(owner) for owner in dictionary.owners.tolist()]
    frame = frame.with_layouts([survey.glimpses[index].frame for index in kept], shown)
    digests = tuple(glimpse.digest for glimpse in survey.glimpses)
    return Learned(replace(options, method=choice.method), model, frame, digests, report)


def _different_parts(survey: Survey, faulty: set[int]) -> list[int]:
    firsts: dict[str, int] = {}
    for index, glimpse in enumerate(survey.glimpses):
        if index not in faulty:
            firsts.setdefault(glimpse.digest, index)
    kept = list(firsts.values())
    _require_enough(len(kept), " once copies and faulty frames are left out")
    kept = [kept[n] for n in distinct(survey.distances(kept))]
    _require_enough(len(kept), " once repeated photos of one part are left out")
    return kept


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


def _require_enough(count: int, when: str) -> None:
    if count < MIN_IMAGES:
        raise UsageError(f"training needs at least {MIN_IMAGES} good images, and has {count}{when}")
