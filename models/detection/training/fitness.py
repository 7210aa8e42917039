"""Whether a recipe is fit for the line and, if not, the likely cause and the next step."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..grids import inverse, resample
from ..preprocess.normaliser import Normaliser
from ..preprocess.silhouettes import Silhouettes
from ..records import Finding, Fitness, Outlier
from .screening import Screening
from .self_test import TestDefect, found_share
from .training_set import TrainingSet

ENOUGH_PHOTOS = 20

_GOOD_SHARE = 0.6
_UNFIT_SHARE = 0.15
_SMALL_REGION = 0.02
_MANY_LEFT_OUT = 0.1


def assess(
    good: TrainingSet, screening: Screening, outliers: Sequence[Outlier], defects: list[TestDefect]
) -> tuple[Fitness, tuple[Finding, ...]]:
    findings = list(_findings(good, screening, outliers, defects))
    findings.sort(key=lambda pair: pair[0] is not Fitness.UNFIT)
    return findings[0][0] if findings else Fitness.GOOD, tuple(each for _, each in findings)


def describe_part(good: TrainingSet) -> str:
    """What the recipe takes for the part."""
    normaliser = good.preprocessor
    if not isinstance(normaliser, Normaliser):
        return "Each image is compared as it comes, so the part must never move."
    finder, (height, width) = normaliser.reference.finder, normaliser.canvas.shape
    if normaliser.format.strip_axis is not None:
        return "The images show a strip of material, which may have any length."
    if normaliser.reference.aligner is None:
        return "The images show a texture with no fixed outline, so they are not aligned."
    if finder is None:
        return "The whole frame is taken for the part, and is aligned."
    where = "in its tray" if finder.in_tray else "on its backdrop"
    return (
        f"The part is found {where}, in any place and at any angle. A box of {width}×{height} "
        "pixels follows it, and what lies away from the part is not inspected."
    )


def _findings(
    good: TrainingSet, screening: Screening, outliers: Sequence[Outlier], defects: list[TestDefect]
) -> Iterator[tuple[Fitness, Finding]]:
    photos = len({good.summaries[number].photo for number in good.numbers})
    if _misses_part(good):
        yield (
            Fitness.UNFIT,
            Finding(
                "The region of interest lies beside the part, so the part is not inspected.",
                "Draw the region over the part, or train without one.",
            ),
        )
    elif (share := _inspected_share(good)) < _SMALL_REGION:
        yield (
            Fitness.WEAK,
            Finding(
                f"The region of interest covers only {share:.1%} of the picture, and no defect "
                "outside it is seen.",
                "Check in the picture that it lies on all that has to be inspected.",
            ),
        )
    if (share := found_share(defects)) < _GOOD_SHARE:
        cause, next_step = _why_blind(good, photos)
        found = f"It found only {round(share * len(defects))} of {len(defects)} test defects."
        grade = Fitness.UNFIT if share < _UNFIT_SHARE else Fitness.WEAK
        yield grade, Finding(f"{found} {cause}", next_step)
    if screening.products:
        first, second = (
            f"{len(group)} like {good.names[good.summaries[group[0]].photo]}"
            for group in screening.products
        )
        yield (
            Fitness.WEAK,
            Finding(
                f"The photos seem to show two products: {first}, and {second}. Either one passes, "
                "so the recipe cannot tell when they are mixed up.",
                "If they are two products, train a recipe for each.",
            ),
        )
    odd = len({each.index for each in (*screening.faulty, *outliers)})
    if odd >= max(_MANY_LEFT_OUT * len(good.names), 2):
        yield (
            Fitness.WEAK,
            Finding(
                f"{odd} of the {len(good.names)} photos stand out from the rest. If they show bad "
                "parts, others may have been learned as good. If they show good ones, their like "
                "will be rejected.",
                "Look at the photos that are listed. Remove the bad parts, add more of any good "
                "kind, and train again.",
            ),
        )
    if good.is_golden:
        yield (
            Fitness.WEAK,
            Finding(
                "One photo cannot show how good parts differ from each other. The limit rests on "
                "simulated copies of it, so good parts pass only if they are all but identical.",
                f"Train again when you have photos of {ENOUGH_PHOTOS} or more good parts.",
            ),
        )
    elif photos < ENOUGH_PHOTOS:
        yield (
            Fitness.WEAK,
            Finding(
                f"The limit rests on only {photos} different parts, which may not show all that is "
                "allowed.",
                f"Train again when you have photos of {ENOUGH_PHOTOS} or more good parts.",
            ),
        )


def _why_blind(good: TrainingSet, photos: int) -> tuple[str, str]:
    normaliser = good.preprocessor
    if not isinstance(normaliser, Normaliser):
        return "This method does not align the part or even the light.", "Use the method auto."
    if good.network is None:
        return (
            "The good parts vary too much for colour and edges alone.",
            "Train with the method deep, which needs the extra `deep` and its weights.",
        )
    if normaliser.reference.aligner is None:
        return (
            "The surface is rough or varies a lot, or the part lies differently in each photo.",
            "Put a loose part on a plain backdrop that shows all round it. For a rough surface, "
            "try softer light. Remove photos with dirt or marks.",
        )
    return (
        "The good parts differ from each other as much as these defects do.",
        "Remove photos with dirt or marks, leave out what may vary with a region of interest, or "
        + ("add more photos." if photos < 100 else "allow a higher false-reject rate."),
    )


def _inspected_share(good: TrainingSet) -> float:
    roi = good.preprocessor.canvas.roi
    return 1.0 if roi is None else float(roi.mean())


def _misses_part(good: TrainingSet) -> bool:
    image, pixels = good.prepared(good.numbers[0]), good.pixels(good.numbers[0])
    if (roi := image.canvas.roi_on(image.canvas.small_shape)) is None:
        return False
    seen = Silhouettes.of(pixels, pixels.shape, in_tray=False)
    if not seen.is_lone_part:
        return False
    to_photo = image.to_image @ image.matrix @ image.canvas.from_grid(roi.shape)
    objects = (seen.labels > 0).astype(np.float32)
    return bool(
        resample(objects, inverse(seen.to_frame) @ to_photo, roi.shape, 0)[roi].mean() < 0.05
    )
