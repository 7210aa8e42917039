"""Which training images are worth calibrating on: whole frames, each of a different part."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...errors import UsageError
from ..grids import resample, translation
from ..heuristics import is_on
from ..preprocess.frame_checks import FrameLimits
from ..records import Outlier
from .training_set import TrainingSet, distances

_SAME_PART = 0.35
"""Of the distance to an ordinary neighbour."""
_ORDINARY_NEIGHBOUR = 5
"""Parts that merely lie alike are near each other too: a repeat stands out among these."""
_MOST_SHIFTED = 0.04
"""Of the longer side. Any further apart, two photos of a texture do not rebuild each other."""
_TWO_PRODUCTS = 2.5
"""The distance between two groups of images, over the distances within the looser one."""
_OTHER_CONTRAST = 0.2
"""The least gap between two products' contrasts, as a logarithm."""


@dataclass(frozen=True)
class Screening:
    frame_limits: FrameLimits
    faulty: tuple[Outlier, ...]
    usable: list[int]
    repeats: int
    """Copies, and further photos of one part."""
    products: tuple[list[int], list[int]] | None
    """The images in two groups, if they plainly show two products."""


def screen(good: TrainingSet) -> Screening:
    limits = FrameLimits.fit([summary.frame for summary in good.summaries])
    faulty, whole = [], []
    for number, summary in enumerate(good.summaries):
        # A faulty frame is rejected whatever the atoms, so even `keep` has no use for it.
        if fault := limits.fault(summary.frame):
            reason = f"{fault} (such a frame is never learned)"
            faulty.append(Outlier(summary.photo, good.names[summary.photo], 1.0, reason))
        else:
            whole.append(number)
    usable = whole if good.is_golden or not is_on("repeats") else _distinct(good.using(whole))
    if len(usable) < 2:
        raise UsageError(
            "too few of the good images are left once faulty frames and repeats are left out"
            + "".join(f"; {each.name}: {each.reason}" for each in faulty[:3])
        )
    faulty.sort(key=lambda each: each.index)
    repeats = good.copies + len(whole) - len(usable)
    return Screening(limits, tuple(faulty), usable, repeats, _two_products(good.using(usable)))


def _distinct(good: TrainingSet) -> list[int]:
    """One photo of each part. A second would rebuild the first, and so make the limit too tight."""
    if len(good.numbers) < 4:
        return good.numbers
    details = [good.summaries[number].detail for number in good.numbers]
    apart, alike = distances(details), good.distances()
    rank = min(max(len(apart) // 3, 2), _ORDINARY_NEIGHBOUR)
    near = _SAME_PART * np.sort(apart, axis=1)[:, rank]
    unaligned = good.prepared(good.numbers[0]).recognised is None
    kept: list[int] = []
    for at in range(len(apart)):
        gaps = apart[at, kept]
        if unaligned and kept:
            closest = int(np.argmin(alike[at, kept]))
            gaps[closest] = min(gaps[closest], _once_shifted(details[at], details[kept[closest]]))
        is_repeat = (gaps < np.minimum(near[at], near[kept])).any()
        if good.is_false_alarm(good.numbers[at]) or not is_repeat:
            kept.append(at)
    return [good.numbers[at] for at in kept]


def _once_shifted(first: np.ndarray, second: np.ndarray) -> float:
    shift = cv2.phaseCorrelate(first, second)[0]
    if (rim := int(np.abs(shift).max()) + 1) > 1 + _MOST_SHIFTED * max(
        first.shape
    ) or 4 * rim > min(first.shape):
        return np.inf
    difference = resample(second, translation(*shift), first.shape) - first
    return float(difference[rim:-rim, rim:-rim].std())


def _two_products(good: TrainingSet) -> tuple[list[int], list[int]] | None:
    """Two groups of look or, since loose parts and textures never look alike, of contrast."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    summaries, numbers = [good.summaries[number] for number in good.numbers], np.array(good.numbers)
    contrasts = np.log(np.add([(s.detail.std(), s.thumbnail.std()) for s in summaries], 1e-3))
    by_contrast = np.linalg.norm(contrasts[:, None] - contrasts, axis=2)
    for apart, least in ((good.distances(), 0), (by_contrast, _OTHER_CONTRAST)):
        first = fcluster(linkage(squareform(apart, checks=False), "ward"), 2, "maxclust") == 1
        if min(first.sum(), (~first).sum()) < max(0.1 * len(apart), 3):
            continue
        within = max(np.median(apart[np.ix_(group, group)]) for group in (first, ~first))
        between = apart[np.ix_(first, ~first)]
        if np.median(between) >= _TWO_PRODUCTS * within and between.min() >= least:
            return numbers[first].tolist(), numbers[~first].tolist()
    return None
