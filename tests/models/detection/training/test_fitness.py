"""What a recipe says of itself."""

import numpy as np
import pytest
from sparsight.models import Detector, Verdict
from sparsight.models.imaging.decoding import decode_image
from sparsight.models.imaging.simulator import Conditions


def test_a_sound_recipe_is_good_and_shows_its_self_test(sparse):
    report = sparse.report
    assert (report.fitness, report.findings) == ("good", ())
    assert [each.kind for each in report.self_test] == ["stain", "scratch", "dent", "chip"]
    assert all(each.found >= 0.9 * each.total > 0 for each in report.self_test)
    assert decode_image(sparse.picture, name="picture").shape[2] == 3


def test_a_blind_recipe_is_unfit():
    rng = np.random.default_rng(0)
    blocks = rng.integers(0, 256, (24, 12, 12), np.uint8).repeat(8, axis=1).repeat(8, axis=2)
    report = Detector.train(blocks, "paper").report
    assert report.fitness == "unfit"
    assert "test defects" in report.findings[0].cause


def test_a_quarter_of_bad_parts_is_left_out_and_reported(little_part, little_good):
    bad = [little_part.render(900 + n, "melt", strength=0.9).image for n in range(9)]
    detector = Detector.train([*little_good[:24], *bad[:8]], "sparse")
    assert sorted(each.index for each in detector.report.outliers) == list(range(24, 32))
    assert detector.report.fitness == "weak"
    assert "8 of the 32 photos stand out" in detector.report.findings[0].cause
    assert detector.inspect(bad[8]).verdict is Verdict.REJECT


def test_two_products_are_both_served_and_named(little_part, little_good):
    def other(image):
        image = image.copy()
        image[20:76, 70:110] //= 2
        return image

    detector = Detector.train([*little_good[:16], *map(other, little_good[16:28])], "sparse")
    assert detector.report.fitness == "weak"
    assert "two products" in detector.report.findings[0].cause
    melted = little_part.render(70, "melt", strength=1).image
    for make in (np.copy, other):
        assert detector.inspect(make(little_good[40])).verdict is Verdict.PASS
        assert detector.inspect(make(melted)).verdict is Verdict.REJECT


@pytest.mark.parametrize("copies", [1, 9])
def test_one_golden_sample_trains_and_says_what_it_cannot_know(part, good, copies):
    detector = Detector.train(good[:1] * copies, "sparse")
    assert detector.report.fitness == "weak"
    assert any("One photo cannot show" in each.cause for each in detector.report.findings)
    assert detector.inspect(good[1]).verdict is Verdict.PASS
    assert detector.inspect(part.render(70, "melt", strength=1).image).verdict is Verdict.REJECT


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_handful_of_photos_trains(little_good, count):
    report = Detector.train(little_good[:count], "sparse").report
    assert (report.distinct_images, report.fitness) == (count, "weak")


def test_a_frame_beyond_the_tolerance_is_rejected_for_its_light_or_pose(part, sparse):
    tolerance, lenient = sparse.report.tolerance, sparse.with_limit(100)
    assert tolerance.brightness[0] < 0.8 < 1.2 < tolerance.brightness[1]
    dim = part.render(70, conditions=Conditions(exposure=0.9 * tolerance.brightness[0])).image
    assert "the light is too dim" in lenient.inspect(dim).reason
    usual = sparse.inspect(part.render(70).image).pose
    turned = type(usual)(0, 0, tolerance.turn_deg + 1)
    assert tolerance.exceeded_by(1, usual, 1) is None
    assert "is turned by" in tolerance.exceeded_by(1, turned, 1)
