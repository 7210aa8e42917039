"""Whether a reject is for the labelled defect, or for something else in the picture."""

from dataclasses import dataclass

import numpy as np

from ..detection.records import Inspection, Region, Verdict

# A region over most of the frame touches any label, so it shows only a defect that is large too.
_MOST_OF_THE_FRAME = 0.5
_LARGE_DEFECT = 0.1


@dataclass(frozen=True)
class Location:
    """How an inspection's regions lie against one image's label."""

    found: bool
    """Whether any region touches the label."""
    regions: int
    stray_regions: int
    """Those that touch no label."""


def locate(inspection: Inspection, truth: np.ndarray | None) -> Location:
    """Compare the reported regions with `truth`: booleans (H, W), or None for a good part.

    A region counts by its outline and not by its box. A frame that is rejected as a whole finds
    its defect only if that covers a tenth of it. A pass has no regions that count.
    """
    regions = () if inspection.verdict == Verdict.PASS else inspection.regions
    touching = sum(truth is not None and _touches(region, truth) for region in regions)
    return Location(touching > 0, len(regions), len(regions) - touching)


def _touches(region: Region, truth: np.ndarray) -> bool:
    box = truth[region.y : region.y + region.height, region.x : region.x + region.width]
    under = box if region.outline is None else box[region.outline]
    shared_px = int(np.count_nonzero(under))
    if under.size > _MOST_OF_THE_FRAME * truth.size:
        return shared_px >= _LARGE_DEFECT * under.size
    return shared_px > 0
