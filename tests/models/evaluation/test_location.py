import numpy as np
from sparsight.models.detection.records import Inspection, Region, Verdict
from sparsight.models.evaluation.location import Location, locate

TRUTH = np.zeros((40, 60), bool)
TRUTH[10:12, 20:22] = True
ON_THE_CRACK, ON_THE_TRAY = Region(21, 11, 5, 5, 25, 2.0), Region(22, 10, 5, 5, 25, 3.0)


def reject(*regions):
    return Inspection(Verdict.REJECT, 3.0, regions)


def test_only_a_region_that_touches_the_label_finds_it():
    assert locate(reject(ON_THE_TRAY, ON_THE_CRACK), TRUTH) == Location(True, 2, 1)
    assert locate(reject(ON_THE_TRAY), TRUTH) == Location(False, 1, 1)
    assert locate(reject(ON_THE_CRACK), None) == Location(False, 1, 1)
    assert locate(Inspection(Verdict.PASS, 2.0, (ON_THE_CRACK,)), TRUTH) == Location(False, 0, 0)


def test_a_ring_around_the_label_does_not_touch_it():
    ring = np.pad(np.zeros((8, 8), bool), 1, constant_values=True)
    assert not locate(reject(Region(16, 6, 10, 10, 36, 2.0, outline=ring)), TRUTH).found


def test_a_rejected_frame_finds_only_a_large_defect():
    frame = reject(Region(0, 0, 60, 40, 2400, 2.0))
    missing_part = np.pad(np.ones((20, 40), bool), 10)
    assert (locate(frame, TRUTH).found, locate(frame, missing_part).found) == (False, True)
