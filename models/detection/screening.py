"""Which training images are worth calibrating on: whole frames, each of a different part."""

from dataclasses import dataclass

from ..errors import UsageError
from .frame import FrameLimits
from .records import Outlier
from .survey import MIN_IMAGES, Survey


@dataclass(frozen=True)
class Screening:
    frame: FrameLimits
    faulty: tuple[Outlier, ...]
    usable: list[int]


def screen(survey: Survey) -> Screening:
    frame = FrameLimits.fit([glimpse.frame for glimpse in survey.glimpses])
    faulty: list[Outlier] = []
    firsts: dict[str, int] = {}
    for index, glimpse in enumerate(survey.glimpses):
        # A faulty frame is rejected whatever the atoms, so even `keep` has no use for it.
        if fault := frame.fault(glimpse.frame):
            reason = f"{fault} (such a frame is never learned)"
            faulty.append(Outlier(index, survey.names[index], 1.0, reason))
        else:
            firsts.setdefault(glimpse.digest, index)
    kept = list(firsts.values())
    require_enough(len(kept), " once copies and faulty frames are left out")
    kept = survey.distinct(kept)
    require_enough(len(kept), " once repeated photos of one part are left out")
    return Screening(frame, tuple(faulty), kept)


def require_enough(count: int, when: str = "") -> None:
    if count < MIN_IMAGES:
        raise UsageError(f"training needs at least {MIN_IMAGES} good images, and has {count}{when}")
