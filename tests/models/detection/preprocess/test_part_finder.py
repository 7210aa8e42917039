"""A loose part on a belt or in a tray."""

import cv2
import numpy as np
import pytest
from sparsight.models import Detector, Verdict

SHAPE = (240, 320)


def bracket(rng):
    """The part's levels and its cover, lying flat in a square of 120 pixels."""
    cover = np.zeros((120, 120), np.float32)
    corners = np.array([(15, 40), (105, 45), (105, 70), (45, 72), (45, 90), (15, 90)])
    cv2.fillPoly(cover, [corners], 1)
    levels = np.full(cover.shape, rng.uniform(165, 175), np.float32)
    cv2.circle(levels, (30, 55), 7, 90, -1)
    cv2.circle(levels, (90, 57), 4, 90, -1)
    return levels, cover


def lay(frame, part, x, y, turn_deg, scale=1.0):
    matrix = cv2.getRotationMatrix2D((60, 60), -turn_deg, scale)
    matrix[:, 2] += (x - 60, y - 60)
    levels, cover = (cv2.warpAffine(each, matrix, SHAPE[::-1]) for each in part)
    frame += cover * (levels - frame)
    return matrix


def belt(rng):
    frame = np.full(SHAPE, 50, np.float32)
    frame[:12], frame[-10:] = 200, 210
    for x, y in rng.uniform((10, 20), (310, 220), (2, 2)).astype(int).tolist():
        cv2.circle(frame, (x, y), 2, 65, -1)
    return frame


def tray(rng):
    frame = np.full(SHAPE, 10, np.float32)
    frame[6:-6, 8:-8] = 70
    return frame


def shot(frame, rng):
    frame = cv2.GaussianBlur(frame, (0, 0), 0.8) + rng.normal(0, 1.5, SHAPE)
    return frame.clip(0, 255).astype(np.uint8)


def scene(seed, backdrop=belt, change=None, pose=None):
    """The frame before noise, its source of chance, and the matrix from the part to it."""
    rng = np.random.default_rng(seed)
    frame, part = backdrop(rng), bracket(rng)
    if change:
        change(*part)
    pose = pose or rng.uniform((90, 90, 0, 0.98), (230, 150, 360, 1.02))
    return frame, rng, lay(frame, part, *pose)


def photo(*arguments, **options):
    return shot(*scene(*arguments, **options)[:2])


@pytest.fixture(scope="module")
def detector():
    return Detector.train([photo(seed) for seed in range(30)], "sparse")


def test_good_parts_pass_in_any_place_and_at_any_angle(detector):
    assert "found on its backdrop" in detector.report.part
    assert sum(detector.inspect(photo(seed)).verdict == "pass" for seed in range(100, 130)) >= 28


@pytest.mark.parametrize("backdrop", [belt, tray])
def test_a_spot_is_boxed_where_it_lies(detector, backdrop):
    if backdrop is tray:
        detector = Detector.train([photo(seed, tray) for seed in range(24)], "sparse")
        assert "in its tray" in detector.report.part
    for seed in range(200, 206):
        frame, rng, matrix = scene(seed, backdrop, lambda levels, _: levels[55:61, 62:68].fill(110))
        worst = detector.inspect(shot(frame, rng)).regions[0]
        middle = (worst.x + worst.width / 2, worst.y + worst.height / 2)
        assert np.allclose(middle, matrix @ (65, 58, 1), atol=3)
        assert max(worst.width, worst.height) < 20


def test_a_crumb_and_a_trays_edge_decide_nothing(detector):
    frame, rng, _ = scene(300, pose=(110, 120, 30))
    cv2.circle(frame, (240, 60), 6, 230, -1)
    frame[:, -25:] = 190
    explanation = detector.explain(shot(frame, rng))
    assert explanation.inspection.verdict is Verdict.PASS
    assert not explanation.heat[:, 200:].any()


def test_a_missing_doubled_or_broken_part_is_rejected(detector):
    frame, rng, _ = scene(301, pose=(90, 120, 80))
    assert "missing" in detector.inspect(shot(belt(rng), rng)).reason
    lay(frame, bracket(rng), 230, 120, 200)
    assert "more than one part" in detector.inspect(shot(frame, rng)).reason
    broken = photo(302, change=lambda _, cover: cover[:, 92:].fill(0))
    assert detector.inspect(broken).verdict is Verdict.REJECT


def test_a_part_of_another_size_is_rejected_for_that(detector):
    assert detector.inspect(photo(303, pose=(160, 120, 50, 1.03))).verdict is Verdict.PASS
    assert detector.inspect(photo(303, pose=(160, 120, 50, 1.2))).verdict is Verdict.REJECT


def test_the_region_of_interest_follows_the_part_from_its_usual_pose():
    def spotted(left, pose):
        return photo(400, change=lambda levels, _: levels[60:66, left:][:, :6].fill(110), pose=pose)

    roi, usual = np.zeros(SHAPE, bool), photo(99, pose=(160, 120, 0))
    roi[95:140, 155:215] = True
    detector = Detector.train([photo(n) for n in range(24)], "sparse", roi=roi, usual_pose=usual)
    assert detector.inspect(spotted(68, (120, 135, 140))).verdict is Verdict.REJECT
    assert detector.inspect(spotted(38, (120, 135, 140))).verdict is Verdict.PASS
    assert np.mean((detector.usual_image() > 120) == (usual > 120), where=roi) > 0.97


def test_a_region_of_interest_beside_the_part_is_unfit():
    roi = np.zeros(SHAPE, bool)
    roi[40:90, 240:300] = True
    photos = [photo(seed, pose=(120 + seed % 5, 120, 0)) for seed in range(20)]
    report = Detector.train(photos, "sparse", roi=roi).report
    assert report.fitness == "unfit"
    assert "beside the part" in report.findings[0].cause


def test_a_hole_that_never_moves_is_not_taken_for_the_part():
    def plate(seed, scratched=False):
        frame = np.full(SHAPE, 150, np.float32)
        cv2.circle(frame, (100, 100), 20, 30, -1)
        frame[200:203, 250:290] -= 40 * scratched
        return shot(frame, np.random.default_rng(seed))

    detector = Detector.train([plate(seed) for seed in range(12)], "sparse")
    assert detector.inspect(plate(50, scratched=True)).regions[0].x == pytest.approx(250, abs=3)
