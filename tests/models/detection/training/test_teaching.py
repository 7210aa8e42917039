"""Teaching with real defects and false alarms."""

import cv2
import numpy as np
import pytest
from sparsight.models import Detector, LabelledDefect, Verdict
from sparsight.models.errors import ImageError


def plate(seed, crack=False, blot=False):
    """Harmless bright flecks set the limit, and hide a faint dark crack."""
    rng = np.random.default_rng(seed)
    image, mask = rng.normal(128, 2, (96, 128)), np.zeros((96, 128), np.uint8)
    for x, y, radius in rng.integers((8, 8, 1), (120, 88, 4), (3, 3)).tolist():
        cv2.circle(image, (x, y), radius, 128 + rng.uniform(10, 70), -1)
    x, y = rng.integers(20, (90, 76)).tolist()
    if crack:
        cv2.line(mask, (x, y), (x + 20, y + 2), 1, 2)
    if blot:
        cv2.circle(image, (x, y), 12, 250, -1)
    return (image - 12 * mask).astype(np.uint8), mask > 0


GOOD = [plate(seed)[0] for seed in range(40)]


def rejects(detector, seeds, **defect):
    return sum(detector.inspect(plate(n, **defect)[0]).verdict is Verdict.REJECT for n in seeds)


@pytest.fixture(scope="module")
def untaught():
    return Detector.train(GOOD, "sparse")


def test_ten_masks_make_their_kind_visible_and_hide_no_other(untaught, tmp_path):
    defects = [LabelledDefect(*plate(100 + n, crack=True)) for n in range(10)]
    Detector.train(GOOD, "sparse", defects=defects).save(tmp_path / "taught")
    taught, new = Detector.load(tmp_path / "taught"), range(200, 230)
    report = taught.report.teaching
    assert report.used
    assert report.escapes_after <= 1 < 5 <= report.escapes_before
    assert report.escape_range[0] <= report.escapes_after / 10 <= report.escape_range[1] < 0.4
    assert rejects(untaught, new, crack=True) < 15 < 27 <= rejects(taught, new, crack=True)
    assert rejects(taught, new) <= 2
    for seed in range(300, 305):
        image = plate(seed, blot=True)[0]
        assert taught.inspect(image).score >= untaught.inspect(image).score * 0.999


def test_labels_that_show_nothing_are_left_out(untaught):
    defects = [LabelledDefect(plate(100 + n)[0]) for n in range(8)]
    detector = Detector.train(GOOD, "sparse", defects=defects)
    assert not detector.report.teaching.used
    assert "left out" in detector.report.teaching.note
    assert detector.inspect(GOOD[0][::-1]) == untaught.inspect(GOOD[0][::-1])


def test_what_cannot_teach_is_named():
    one = [LabelledDefect(*plate(100, crack=True), "a.png")]
    assert "cannot be taught" in Detector.train(GOOD[:6], "paper", defects=one).report.teaching.note
    with pytest.raises(ImageError, match=r"b\.png: its mask is of another size"):
        Detector.train(
            GOOD[:6], "paper", defects=[LabelledDefect(GOOD[9], np.ones((4, 4)), "b.png")]
        )


def test_false_alarms_are_learned_and_do_not_set_the_limit(untaught):
    alarms = [plate(400 + n, blot=True)[0] for n in range(4)]
    assert all(untaught.inspect(each).verdict is Verdict.REJECT for each in alarms)
    detector = Detector.train(GOOD, "sparse", false_alarms=alarms)
    assert all(each.index < len(GOOD) for each in detector.report.outliers)
    assert all(detector.inspect(each).verdict is Verdict.PASS for each in alarms)
    assert rejects(detector, range(500, 510), blot=True) >= 7
