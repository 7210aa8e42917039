"""Training: fit a method to the good images, test it, and report on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...errors import UsageError
from ...imaging.decoding import LazyImages
from ..model import Model
from ..network import Network
from ..options import Options
from ..records import LabelledDefect, TrainingReport
from ..scorers.pixel.residual_scorer import stack_atoms
from ..scorers.protocol import Progress, within
from .choice import choose
from .fitness import assess, describe_part
from .picture import draw_self_test
from .screening import screen
from .self_test import counted, measure_sensitivity
from .teaching import teach
from .tolerance import measure_tolerance
from .training_set import TrainingSet


def train(
    images: Sequence[np.ndarray],
    names: Sequence[str],
    options: Options,
    roi: np.ndarray | None,
    usual_pose: np.ndarray | None,
    network: Network | None,
    defects: Sequence[LabelledDefect],
    false_alarms: Sequence[np.ndarray],
    progress: Progress,
) -> Model:
    if not len(images):
        raise UsageError("training needs at least one good image, and has none")
    roi = None if roi is None else np.asarray(roi) != 0
    count = len(images)
    photos = LazyImages(
        lambda n: images[n] if n < count else false_alarms[n - count], count + len(false_alarms)
    )
    names = [*names, *(f"false alarm {number + 1}" for number in range(len(false_alarms)))]
    reading = within(progress, 0, 0.2)
    every = TrainingSet(photos, names, options, roi, usual_pose, reading, len(false_alarms))
    screening = screen(every)
    usable = every.using(screening.usable, network=network)
    best, reason = choose(usable, screening.frame_limits, within(progress, 0.2, 0.75))
    calibration, model, good = best.calibration, best.model, best.calibration.good
    good.memo.clear()
    teaching = None
    if len(defects):
        calibration, teaching = teach(calibration, model, defects, within(progress, 0.75, 0.85))
        model = replace(model, scorers=calibration.scorers)

    progress(0.85, "measuring what it can see")
    sensitivity = measure_sensitivity(good, model)
    progress(0.9, "storing the atoms")
    dictionary, summaries = model.core.dictionary, [good.summaries[n] for n in good.numbers]
    owners = dictionary.owners.tolist()
    if good.preprocessor.canvas.fine_level:
        whole = stack_atoms(good.with_photo, owners, whole=True)
        core = replace(model.core, dictionary=replace(dictionary, whole=whole))
        model = replace(model, scorers=(core, *model.scorers[1:]))
    frames, shown = [summary.frame for summary in summaries], map(good.numbers.index, owners)
    model = replace(model, frame_limits=model.frame_limits.with_layouts(frames, list(shown)))

    progress(0.95, "measuring its tolerance of light and pose")
    fitness, findings = assess(good, screening, calibration.outliers, best.defects)
    repeats = f"{screening.repeats} of the images all but repeat another, and were not used"
    # False alarms were picked for their high scores, and so are no baseline.
    fair = [at for at, number in enumerate(good.numbers) if not good.is_false_alarm(number)]
    report = TrainingReport(
        images=len(photos),
        distinct_images=len({summary.photo for summary in summaries}),
        atoms=len(owners),
        outliers=(*screening.faulty, *calibration.outliers),
        false_reject_range=(0.0, 1.0) if good.is_golden else calibration.false_reject_range,
        sensitivity=sensitivity,
        scores=tuple(calibration.scores[fair].tolist()),
        brightness=tuple(frames[at].mean / model.frame_limits.typical_mean for at in fair),
        poses=tuple(summaries[at].pose for at in fair),
        warnings=(repeats,) if screening.repeats else (),
        choice=reason,
        weights=good.network and " and ".join(each.name for each in good.network.members),
        fitness=fitness.value,
        self_test=counted(best.defects),
        findings=findings,
        tolerance=measure_tolerance(good, model, calibration.scores),
        teaching=teaching,
        part=describe_part(good),
    )
    digests = tuple(summary.digest for summary in good.summaries)
    return replace(
        model, digests=digests, report=report, picture=draw_self_test(good, best.defects)
    )
