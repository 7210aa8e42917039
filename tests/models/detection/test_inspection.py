"""What `sparse` finds, and what it lets pass."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from sparsight.models import Detector, Verdict
from sparsight.models.detection.regions.outlining import MAX_REGIONS
from sparsight.models.errors import ArchiveError, ImageError, UsageError
from sparsight.models.imaging.simulator import DEFECT_TYPES, Conditions, SimulatedPart

from small_spots import boxed_tightly, trials


def spotted(image, left=250, top=120, size=8, step=-60):
    result = image.astype(int)
    result[top : top + size, left : left + size] += step
    return result.clip(0, np.iinfo(image.dtype).max).astype(image.dtype)


@pytest.fixture(scope="module")
def fresh(part):
    return part.render(500, conditions=Conditions()).image


def test_good_parts_pass_and_look_cold(part, sparse):
    explanations = [sparse.explain(part.render(100 + n).image) for n in range(20)]
    assert [each.inspection.verdict for each in explanations] == [Verdict.PASS] * 20
    assert not any(each.inspection.regions for each in explanations)
    assert np.mean([each.heat > 0.5 for each in explanations]) < 0.01


@pytest.mark.parametrize("defect", DEFECT_TYPES)
def test_a_defect_is_boxed_where_it_lies_in_a_moved_part(part, sparse, defect):
    moved = Conditions(exposure=0.8, shift_x_px=9, shift_y_px=-7, turn_deg=2)
    shot = part.render(200, defect, moved, strength=0.7)
    explanation = sparse.explain(shot.image)
    worst = explanation.inspection.regions[0]
    box = np.s_[worst.y : worst.y + worst.height, worst.x : worst.x + worst.width]
    assert explanation.inspection.verdict is Verdict.REJECT
    assert worst.score == explanation.inspection.score > 1
    assert shot.mask[box][worst.outline].mean() > 0.6
    assert worst.area_px == worst.outline.sum()
    assert explanation.heat[shot.mask].max() > 1
    good_twin = part.render(200, None, moved).image.astype(int)
    assert np.abs(explanation.reconstruction - good_twin)[shot.mask].mean() < 5


def test_the_pose_is_recovered_to_a_fraction_of_a_pixel(part, sparse, fresh):
    rest = sparse.inspect(fresh).pose
    moved = Conditions(exposure=1.2, shift_x_px=7.3, shift_y_px=-4.6, turn_deg=-2.5)
    inspection = sparse.inspect(part.render(500, conditions=moved).image)
    assert inspection.pose.shift_x_px - rest.shift_x_px == pytest.approx(7.3, abs=0.25)
    assert inspection.pose.shift_y_px - rest.shift_y_px == pytest.approx(-4.6, abs=0.25)
    assert inspection.pose.turn_deg - rest.turn_deg == pytest.approx(-2.5, abs=0.05)
    assert inspection.brightness == pytest.approx(1.2, abs=0.08)


def test_small_spots_are_found_under_light_and_pose_that_alone_reject_nothing(part, sparse):
    cases = list(trials(part, 24, size_px=6, contrast=40))
    assert sum(sparse.inspect(case.good).verdict is Verdict.REJECT for case in cases) <= 1
    assert sum(boxed_tightly(sparse.inspect(case.spotted), case.box) for case in cases) >= 21


def test_a_spot_beyond_the_trained_frame_is_found(part, sparse):
    image = part.render(501, conditions=Conditions(shift_y_px=16)).image
    inspection = sparse.inspect(spotted(image, left=240, top=3, size=6, step=90))
    assert boxed_tightly(inspection, (240, 3, 246, 9))


def test_thousands_of_specks_give_the_worst_regions_only(sparse, fresh):
    image = fresh.copy()
    for row in range(3):
        for column in range(3):
            image[20 + row : -20 : 16, 20 + column : -20 : 16] = 255
    inspection = sparse.inspect(image)
    scores = [region.score for region in inspection.regions]
    assert inspection.verdict is Verdict.REJECT
    assert scores == sorted(scores, reverse=True)
    assert inspection.reason is None
    assert 1 <= len(scores) <= MAX_REGIONS


def test_the_pieces_of_one_defect_are_one_region_and_separate_defects_two(sparse, fresh):
    dashes = spotted(spotted(fresh), left=264)
    inspection = sparse.inspect(spotted(dashes, left=330, top=300))
    assert len(inspection.regions) == 2
    assert boxed_tightly(inspection, (250, 120, 272, 128))


FAULTS = {
    "black": lambda image: np.random.default_rng(0).integers(0, 4, image.shape, np.uint8),
    "blank": lambda image: np.full_like(image, 110),
    "saturated": lambda image: cv2.convertScaleAbs(image, alpha=8),
    "blurred": lambda image: cv2.GaussianBlur(image, (0, 0), 7),
    "in motion": lambda image: cv2.blur(image, (31, 1)),
    "another part": lambda image: np.ascontiguousarray(np.roll(image, 170, axis=1)[::-1]),
    "missing": lambda image: np.tile(image[:20], (21, 1)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_frame_is_rejected_with_its_cause(sparse, fresh, cause):
    inspection = sparse.with_limit(1.5).inspect(FAULTS[cause](fresh))
    assert inspection.verdict is Verdict.REJECT
    assert inspection.score >= 1
    assert cause in inspection.reason


@pytest.mark.parametrize("method", ["paper", "original"])
@pytest.mark.parametrize("cause", ["black", "blank", "saturated", "blurred", "another part"])
def test_no_method_passes_a_faulty_frame(good, fresh, method, cause):
    options = {"resolution": 24} if method == "original" else {}
    inspection = Detector.train(good[:12], method, **options).inspect(FAULTS[cause](fresh))
    assert inspection.verdict is Verdict.REJECT
    assert cause in inspection.reason


def test_only_the_region_of_interest_counts(good, fresh):
    roi = np.zeros(fresh.shape, np.uint8)
    roi[60:360, 200:440] = 1
    detector = Detector.train(good[:14], "sparse", roi=roi)
    outside = spotted(fresh, left=90, top=150, size=70, step=-70)
    explanation = detector.explain(outside)
    assert explanation.inspection.verdict is Verdict.PASS
    assert not explanation.heat[:, :190].any()
    assert boxed_tightly(detector.inspect(spotted(outside)), (250, 120, 258, 128))


@pytest.mark.parametrize(
    ("roi", "message"), [(np.ones((9, 7)), "7×9 pixels"), (np.zeros((420, 500)), "empty")]
)
def test_a_useless_region_of_interest_is_refused(good, roi, message):
    with pytest.raises(UsageError, match=message):
        Detector.train(good, "sparse", roi=roi)


def test_defects_below_the_smallest_size_do_not_reject(good, fresh):
    detector = Detector.train(good[:14], "sparse", min_defect_mm=0.5, pixel_size_mm=0.05)
    speck = detector.inspect(spotted(fresh, size=5))
    assert (speck.verdict, speck.regions) == (Verdict.PASS, ())
    assert speck.score < 1
    both = detector.inspect(spotted(spotted(fresh, size=5), left=330, top=300, size=14))
    assert len(both.regions) == 1
    assert boxed_tightly(both, (330, 300, 344, 314))


@pytest.mark.parametrize("step", [0, -9, -60])
@pytest.mark.parametrize("scale", [0.2, 0.7, 3.0])
def test_a_scaled_limit_divides_every_score(sparse, fresh, step, scale):
    image = spotted(fresh, step=step)
    expected, inspection = (
        sparse.inspect(image).score / scale,
        sparse.with_limit(scale).inspect(image),
    )
    assert inspection.score == pytest.approx(expected, rel=1e-4)
    assert (inspection.verdict is Verdict.REJECT) == (expected >= 1)


def test_a_saved_detector_gives_the_same_results_in_any_order_and_thread(part, sparse, tmp_path):
    images = [part.render(300 + n, "melt" if n % 2 else None).image for n in range(6)]
    stricter = sparse.with_limit(0.9)
    expected = [stricter.inspect(image) for image in images]
    stricter.save(tmp_path / "part.tar")
    loaded = Detector.load(tmp_path / "part.tar")
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(loaded.inspect, images[::-1])) == expected[::-1]
    assert (loaded.options, loaded.report) == (sparse.options, sparse.report)


def test_a_cut_off_file_is_named(sparse, tmp_path):
    path = tmp_path / "part.tar"
    sparse.save(path)
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(ArchiveError, match=r"part\.tar is damaged"):
        Detector.load(path)


def test_an_image_cropped_by_a_few_pixels_is_aligned(sparse, fresh):
    assert sparse.inspect(fresh[3:-2, 5:]).verdict is Verdict.PASS
    explanation = sparse.explain(spotted(fresh)[3:-2, 5:])
    assert boxed_tightly(explanation.inspection, (245, 117, 253, 125))
    assert explanation.heat.shape == explanation.mask.shape == (415, 495)


def test_grey_saved_as_colour_is_the_same_image(sparse, fresh):
    with_alpha = np.dstack([fresh, fresh, fresh, np.full_like(fresh, 255)])
    assert sparse.inspect(with_alpha) == sparse.inspect(fresh) == sparse.inspect(fresh[..., None])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda image: image[:300], "is 500×300 pixels, but the recipe is for 500×420"),
        (lambda image: image.astype(np.uint16), "16-bit samples"),
        (lambda image: np.dstack([image, image // 2, image]), "in colour"),
        (lambda image: image.astype(np.int32), "not int32"),
        (lambda image: image.ravel(), "shape"),
        (lambda image: "part.png", "not a str"),
    ],
)
def test_an_image_that_does_not_fit_is_an_error(sparse, fresh, change, message):
    with pytest.raises(ImageError, match=message):
        sparse.inspect(change(fresh))


def test_twelve_bit_data_keeps_its_scale(little_part, little_good):
    eight = Detector.train(little_good[:14], "sparse")
    twelve = Detector.train([image.astype(np.uint16) * 16 for image in little_good[:14]], "sparse")
    image = little_part.render(70, "melt", strength=0.6).image
    wide = image.astype(np.uint16) * 16
    assert twelve.inspect(wide).score == pytest.approx(eight.inspect(image).score, rel=0.2)
    with pytest.raises(ImageError, match="12-bit data"):
        twelve.inspect(wide * 16)


def test_a_change_of_colour_alone_is_a_defect(little_good):
    tinted = [(image[..., None] * (1.0, 0.8, 0.6)).astype(np.uint8) for image in little_good]
    detector = Detector.train(tinted[:20], "sparse")
    image = tinted[40].copy()
    assert detector.inspect(image).verdict is Verdict.PASS
    image[30:38, 80:88] = image[30:38, 80:88, ::-1]
    assert boxed_tightly(detector.inspect(image), (80, 30, 88, 38))
    with pytest.raises(ImageError, match="is grey"):
        detector.inspect(little_good[40])


@pytest.mark.parametrize("shape", [(32, 32), (33, 47), (35, 1501), (3001, 67), (449, 451)])
@pytest.mark.parametrize("method", ["sparse", "paper"])
def test_odd_shapes_work(shape, method):
    part = SimulatedPart(shape)
    detector = Detector.train([part.render(n).image for n in range(6)], method)
    image = part.render(9).image
    image[10:20, 12:22] ^= 128
    explanation = detector.explain(image)
    assert explanation.heat[10:20, 12:22].max() > (1 if method == "sparse" else 0.5)
    assert explanation.heat.shape == explanation.reconstruction.shape == shape


def test_the_tip_of_something_beyond_the_frame_is_no_spot(part, sparse):
    image = part.render(501, conditions=Conditions(shift_y_px=16)).image
    image[:3, 200:230] += 60
    assert sparse.inspect(image).verdict is Verdict.PASS
