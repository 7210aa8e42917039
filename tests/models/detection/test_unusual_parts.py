"""Parts, folders and frames unlike the simulator's, on which a bad image must still not pass."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from sparsight.models import Detector, Verdict
from sparsight.models.errors import ImageError, UsageError

SHAPE = (192, 256)


def shot(scene, seed=99):
    noise = np.random.default_rng(seed).normal(0, 1.5, scene.shape)
    return np.rint(scene + noise).clip(0, 255).astype(np.uint8)


def disc(shift_y_px=0, radius_px=60):
    """A grey part with a few features, on black."""
    scene, y = np.zeros(SHAPE, np.float32), 96 + shift_y_px
    cv2.circle(scene, (128, y), radius_px, 140, -1)
    cv2.circle(scene, (128, y), 14, 0, -1)
    cv2.rectangle(scene, (150, y - 6), (178, y + 4), 95, -1)
    return cv2.GaussianBlur(scene, (0, 0), 0.9)


def marked(scene, *marks):
    scene = scene.copy()
    for left, top, width, height, step in marks:
        scene[top : top + height, left : left + width] += step
    return scene


def shots(scene, count=20):
    return [shot(scene, seed) for seed in range(count)]


@pytest.fixture(scope="module")
def lenient():
    return Detector.train(shots(disc()), "sparse", min_defect_px=12)


@pytest.mark.parametrize("defect", [(112, 42, 30, 30, -14), (105, 55, 40, 2, -30)])
def test_a_pit_does_not_shrink_the_defect_around_it_to_a_speck(lenient, defect):
    pit = (122, 54, 4, 4, -90)
    assert lenient.inspect(shot(marked(disc(), pit))).verdict is Verdict.PASS
    inspection = lenient.inspect(shot(marked(disc(), defect, pit)))
    assert inspection.verdict is Verdict.REJECT
    assert abs(inspection.regions[0].width - defect[2]) <= 3


def test_the_smallest_spot_reported_is_one_that_rejects(lenient):
    assert [each.size_px for each in lenient.report.sensitivity] == [12, 12, 12]


def test_many_empty_frames_in_training_are_not_learned_even_when_kept():
    empty = np.zeros(SHAPE)
    detector = Detector.train(shots(empty, 8) + shots(disc()), "sparse", keep=True)
    assert [each.index for each in detector.report.outliers] == list(range(8))
    assert "never learned" in detector.report.outliers[0].reason
    assert "black" in detector.inspect(shot(empty)).reason
    assert detector.inspect(shot(disc())).verdict is Verdict.PASS


def test_uneven_light_on_a_plain_surface_is_no_faulty_frame():
    plain = np.tile(128 - 12 * np.linspace(-1, 1, SHAPE[1]) ** 2, (SHAPE[0], 1))
    detector = Detector.train(shots(plain), "sparse")
    assert detector.inspect(shot(plain * np.linspace(0.85, 1.15, SHAPE[1]))).verdict is Verdict.PASS
    [region] = detector.inspect(shot(marked(plain, (100, 55, 40, 40, -60)))).regions
    assert (region.x, region.y, region.width) == (100, 55, 40)
    assert region.area_px == pytest.approx(1600, abs=10)


def test_a_dark_mark_on_a_pure_white_surface_is_not_taken_for_dim_light():
    white = np.full((96, 96), 257.0)
    detector = Detector.train(shots(white, 6), "sparse")
    assert detector.inspect(shot(white)).verdict is Verdict.PASS
    for step in (-40, -130, -235):
        assert detector.inspect(shot(marked(white, (40, 40, 12, 12, step)))).score > 2


def test_a_missing_part_is_noticed_through_a_plain_region_of_interest():
    roi = np.zeros(SHAPE, bool)
    roi[48:72, 108:148] = True
    detector = Detector.train(shots(disc()), "sparse", roi=roi)
    assert detector.inspect(shot(disc())).verdict is Verdict.PASS
    assert "missing" in detector.inspect(shot(np.full(SHAPE, 140.0))).reason


def test_a_part_that_is_cut_off_or_burnt_out_does_not_pass():
    detector = Detector.train(shots(disc(radius_px=85)), "sparse").with_limit(10)
    assert detector.inspect(shot(disc(8, 85))).verdict is Verdict.PASS
    assert "out of the frame" in detector.inspect(shot(disc(28, 85))).reason
    assert "saturated" in detector.inspect(shot(2 * disc(radius_px=85))).reason


def test_a_region_of_interest_that_has_left_the_frame_does_not_pass(part, good):
    roi = np.zeros(good[0].shape, bool)
    roi[:, :24] = True
    detector = Detector.train(good[:14], "sparse", roi=roi)
    moved = np.pad(part.render(50).image[:, 20:], ((0, 0), (0, 20)), "edge")
    assert "region of interest has moved out" in detector.inspect(moved).reason


def test_a_region_of_interest_of_one_odd_row_is_inspected_by_its_pixels(part, good):
    roi = np.zeros(good[0].shape, bool)
    roi[201, 50:450] = True
    image = part.render(50).image
    image[197:205, 150:158] -= 50
    [region] = Detector.train(good[:14], "sparse", roi=roi).inspect(image).regions
    assert (region.x, region.width) == pytest.approx((150, 8), abs=1)


def test_a_score_that_is_no_number_is_an_error(lenient):
    *others, last = lenient._model.scorers
    model = replace(lenient._model, scorers=(*others, replace(last, limits=(np.nan,))))
    with pytest.raises(ImageError, match="could not be scored"):
        Detector(model).inspect(shot(disc()))


def test_each_image_needs_a_name():
    with pytest.raises(UsageError, match="2 names for 6 images"):
        Detector.train(shots(disc(), 6), "sparse", names=["a", "b"])
