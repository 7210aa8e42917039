"""Zones, true sizes and rules, on a simulated plate."""

from dataclasses import replace

import numpy as np
import pytest
from sparsight.models.detection import decision
from sparsight.models.detection.detector import Criteria, Detector
from sparsight.models.detection.records import Verdict
from sparsight.models.specification.records import Specification
from sparsight.models.tuning.limit import turning_point

from true_sizes import Plate, mark

SEAL = {"name": "seal", "polygon": [[0, 0], [140, 0], [140, 300], [0, 300]]}
SHORT = {"max_length_px": 15}


@pytest.fixture(scope="module")
def plate():
    return Plate(360, 300)


@pytest.fixture(scope="module")
def detector(plate):
    return Detector.train([plate.shot() for _ in range(14)], "sparse")


@pytest.fixture
def judge(plate, detector):
    plate.random = np.random.default_rng(1)

    def judge(*marks, shift_px=0, criteria=None, limit=1.0, **fields):
        criteria = replace(criteria or Criteria(), specification=Specification.of(fields))
        image = np.roll(plate.shot(*marks), shift_px, axis=1)
        return detector.with_limit(limit).explain(image, criteria).inspection

    return judge


def scratch(x, y, length_px=12, angle=45, contrast=70):
    drawn = mark("scratch", length_px, angle, contrast)
    return x - len(drawn) // 2, y - len(drawn) // 2, drawn


def spot(x, y, length_px, contrast):
    drawn = mark("spot", length_px, 0, contrast)
    return x - len(drawn) // 2, y - len(drawn) // 2, drawn


@pytest.mark.parametrize("length_px", [5, 28, 200])
def test_a_scratch_has_its_length_at_any_angle(judge, length_px):
    for angle in (0, 20, 45, 90, 125):
        [region] = judge(scratch(180, 150, length_px, angle), pixel_size_mm=0.02).regions
        assert region.length_px == pytest.approx(length_px, abs=2)
        assert region.length_mm == pytest.approx(0.02 * region.length_px)
        assert region.width_px <= 5


def test_a_pixel_size_alone_changes_no_verdict_score_or_box(plate, detector):
    image = plate.shot(scratch(100, 100, 30), spot(230, 180, 30, -25))
    plain = detector.inspect(image)
    sized = detector.explain(image, Criteria(Specification(pixel_size_mm=0.1))).inspection
    assert [(r.box, r.area_px, r.score) for r in sized.regions] == [
        (r.box, r.area_px, r.score) for r in plain.regions
    ]
    areas = sorted(region.area_mm2 for region in sized.regions)
    assert areas[-1] == pytest.approx(np.pi / 4 * 3 * 2.1, rel=0.1)


def test_allowed_defects_are_counted_by_zone_and_graded(judge):
    rules = {"zone": [SEAL], "allow": [SHORT | {"zone": "rest", "max_count": 2, "grade": "B"}]}
    outside = [scratch(200, 80), scratch(280, 150), scratch(200, 220)]
    two = judge(*outside[:2], **rules)
    assert (two.verdict, two.regions, two.grade) == (Verdict.PASS, (), "B")
    assert [each.zone for each in two.allowed] == ["rest", "rest"]
    assert two.score < 1
    three = judge(*outside, **rules)
    assert (three.verdict, len(three.regions), len(three.allowed)) == (Verdict.REJECT, 1, 2)
    assert three.grade is None
    assert [each.zone for each in judge(scratch(143, 150), **rules).regions] == ["seal"]


def test_zones_follow_the_part(judge):
    rules = {"zone": [SEAL], "allow": [SHORT | {"zone": "rest"}]}
    assert judge(scratch(132, 150, 10, 90), shift_px=14, **rules).regions[0].zone == "seal"
    assert judge(scratch(149, 150, 10, 90), shift_px=-14, **rules).allowed[0].zone == "rest"


def test_each_zone_has_its_own_limit(judge):
    faint = spot(90, 150, 12, 25)
    score = judge(faint).score
    assert judge(faint, zone=[SEAL | {"limit": 1.4 * score}]).verdict is Verdict.PASS
    assert judge(spot(250, 150, 12, 25), zone=[SEAL | {"limit": 1.4 * score}]).regions
    assert judge(faint, limit=1.4 * score).verdict is Verdict.PASS
    assert judge(faint, limit=1.4 * score, zone=[SEAL | {"limit": 0.5}]).regions[0].zone == "seal"


def test_nothing_in_an_ignored_zone_rejects_or_hides_its_neighbour(judge):
    ignored, stamp = [SEAL | {"ignore": True}], spot(118, 150, 30, -90)
    passed = judge(stamp, zone=ignored)
    assert (passed.verdict, passed.allowed) == (Verdict.PASS, ())
    [region] = judge(stamp, scratch(150, 150, 10, 90, 40), zone=ignored).regions
    assert abs(region.x - 150) <= 6


@pytest.mark.parametrize(
    "faint", [spot(180, 150, 60, -14), spot(205, 150, 36, 14), scratch(180, 150, 60, 30, -28)]
)
def test_a_large_faint_defect_does_not_hide_behind_an_allowed_one(judge, faint):
    pit = spot(180, 150, 6, -90)
    assert len(judge(pit, allow=[SHORT]).allowed) == 1
    assert judge(faint, allow=[SHORT]).verdict is Verdict.REJECT
    assert judge(faint, pit, allow=[SHORT]).regions[0].length_px >= len(faint[2]) - 8 - 4


def test_forty_small_scratches_are_all_recorded(judge):
    many = [scratch(60 + 34 * (n % 8), 70 + 40 * (n // 8), 7) for n in range(40)]
    assert len(judge(*many, allow=[SHORT]).allowed) == 40
    assert len(judge(*many, allow=[SHORT | {"max_count": 30}]).regions) == 10


def test_harmless_regions_pass_only_alone_and_only_if_all_were_seen(judge, monkeypatch):
    def name(region):
        return replace(region, type="dust" if region.x < 180 else "dent", confidence=0.9)

    dust, lenient = scratch(100, 100), Criteria(name_type=name, harmless_type="dust")
    passed = judge(dust, criteria=lenient)
    assert (passed.verdict, [each.type for each in passed.regions]) == (Verdict.PASS, ["dust"])
    assert judge(dust, criteria=Criteria(name_type=name)).verdict is Verdict.REJECT
    assert judge(dust, scratch(250, 200), criteria=lenient).verdict is Verdict.REJECT
    monkeypatch.setattr(decision, "MAX_REGIONS", 1)
    assert judge(dust, criteria=lenient).verdict is Verdict.REJECT


@pytest.mark.parametrize("turn", [0.2, 0.9, 1.3, 7.0])
def test_the_limit_at_which_a_verdict_turns_is_found_from_any_guess(turn):
    for guess in (0, 0.5, turn, 3):
        found = turning_point(lambda factor: factor <= turn, turn >= 1, guess)
        assert found == pytest.approx(turn, rel=0.01)


def test_a_strip_is_counted_whole_and_its_zones_are_lanes():
    random = np.random.default_rng(0)

    def strip(length_px, *marks):
        scene = np.full((length_px, 96), 120.0) + 20 * np.sin(np.arange(96) / 5)
        for x, y, drawn in marks:
            scene[y : y + len(drawn), x : x + len(drawn)] += drawn
        return (scene + random.normal(0, 2, scene.shape)).astype(np.uint8)

    detector = Detector.train([strip(300 + 10 * n) for n in range(8)], "sparse")
    edge = {"name": "edge", "polygon": [[0, 0], [25, 0], [25, 20], [0, 20]]}
    rules = Specification.of({"zone": [edge], "allow": [SHORT | {"zone": "rest", "max_count": 3}]})

    def rejecting(*places):
        image = strip(1000, *(scratch(x, y, 10) for x, y in places))
        return [each.zone for each in detector.explain(image, Criteria(rules)).inspection.regions]

    assert rejecting((60, 110), (60, 280), (60, 800)) == []
    assert rejecting((60, 110), (60, 280), (60, 500), (60, 800)) == ["rest"]
    assert rejecting((13, 600)) == ["edge"]
