"""Good folders as they really are, and the limit that comes of them."""

import cv2
import numpy as np
import pytest
from sparsight.models import Detector, Options, Verdict
from sparsight.models.detection.training import training_set
from sparsight.models.detection.training.limit import limit_for, rate_range
from sparsight.models.errors import ImageError, UsageError
from sparsight.models.imaging.simulator import DEFECT_TYPES


def test_bad_parts_and_faulty_frames_are_listed_and_not_learned(little_part, little_good):
    bad = little_part.render(80, "melt", strength=0.9).image
    images = [
        *little_good[:30],
        bad,
        np.zeros_like(bad),
        little_part.render(81, "scuff", strength=1).image,
    ]
    names = [f"{n}.png" for n in range(len(images))]
    detector = Detector.train(images, "sparse", names=names)
    reasons = {outlier.name: outlier.reason for outlier in detector.report.outliers}
    assert set(reasons) == {"30.png", "31.png", "32.png"}
    assert "black" in reasons["31.png"]
    assert detector.report.atoms == detector.report.distinct_images == 30
    assert detector.inspect(bad).verdict is Verdict.REJECT

    kept = Detector.train(images, "sparse", keep=True)
    assert len(kept.report.outliers) == 3
    assert kept.inspect(bad).verdict is Verdict.PASS


@pytest.mark.parametrize(("seed", "defect"), [(3, 0), (8, 2), (10, 1), (11, 2)])
def test_a_plain_defect_among_a_dozen_images_is_left_out(little_part, seed, defect):
    images = [little_part.render(20 * seed + n).image for n in range(12)]
    bad = little_part.render(900 + seed, DEFECT_TYPES[defect]).image
    detector = Detector.train([*images, bad], "sparse")
    assert [outlier.index for outlier in detector.report.outliers] == [12]
    assert detector.inspect(bad).verdict is Verdict.REJECT


def test_a_less_common_good_variant_stays_in_and_passes(little_part):
    def second_supplier(index):
        image = little_part.render(index).image
        image[60:72, 70:90] = image[60:72, 70:90] * 0.6
        return image

    images = [second_supplier(n) if n % 5 == 2 else little_part.render(n).image for n in range(88)]
    detector = Detector.train(images, "sparse", max_atoms=20)
    assert len(detector.report.outliers) <= 1
    assert detector.report.atoms == 20
    assert [detector.inspect(second_supplier(n)).verdict for n in (200, 201, 202)] == ["pass"] * 3
    defective = little_part.render(203, "melt", strength=0.7).image
    assert detector.inspect(defective).verdict is Verdict.REJECT


def test_repeated_photos_do_not_tighten_the_limit(good, part):
    rng = np.random.default_rng(0)
    again = [
        (image * 0.97 + rng.normal(0.5, 1, image.shape)).astype(np.uint8) for image in good[:10]
    ]
    plain = Detector.train(good[:10], "sparse")
    padded = Detector.train([*good[:10], *good[:10], *again], "sparse")
    assert padded.report.distinct_images == 10
    assert "20 of the images" in padded.report.warnings[0]
    image = part.render(90, "melt", strength=0.5).image
    assert padded.inspect(image).score == pytest.approx(plain.inspect(image).score, rel=0.25)


def test_the_reported_sensitivity_is_true_of_new_parts(part, sparse):
    sizes = {each.contrast: each.size_px for each in sparse.report.sensitivity}
    assert sizes[60] <= sizes[30] <= sizes[15]
    image, size = part.render(91).image, sizes[30]
    assert sparse.inspect(image).verdict is Verdict.PASS
    image[120 : 120 + size, 250 : 250 + size] -= 30
    assert sparse.inspect(image).verdict is Verdict.REJECT


def test_progress_runs_from_start_to_end(little_good):
    shares = []
    Detector.train(iter(little_good[:8]), progress=lambda share, _: shares.append(share))
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, pytest.approx(1, abs=0.1))


@pytest.mark.parametrize(
    ("pick", "error", "message"),
    [
        (lambda images: [], UsageError, "at least one good image"),
        (lambda images: [*images[:6], images[6][:50]], ImageError, "image 6: the image is 128×50"),
        (lambda images: [*images[:6], None], ImageError, "image 6: an image must be"),
        (lambda images: [image[:20] for image in images], ImageError, "least is 32"),
    ],
)
def test_a_hopeless_training_set_is_explained(little_good, pick, error, message):
    with pytest.raises(error, match=message):
        Detector.train(pick(little_good))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "magic"}, "method must be one of"),
        ({"grid": 2.5}, "whole number"),
        ({"false_reject_rate": float("nan")}, "false_reject_rate"),
        ({"min_defect_mm": 1}, "needs pixel_size_mm"),
        ({"resolution": 64}, "paper and original"),
        ({"colour": True}, "unknown option: colour"),
    ],
)
def test_bad_options_are_named(given, message):
    with pytest.raises(UsageError, match=message):
        Options.of(**given)


@pytest.mark.parametrize("count", [20, 200])
@pytest.mark.parametrize("shape", ["gumbel", "lognormal"])
def test_the_limit_keeps_near_its_false_reject_rate(count, shape):
    rng = np.random.default_rng(1)
    pool = rng.gumbel(5, 1, 200_000) if shape == "gumbel" else rng.lognormal(1, 0.3, 200_000)
    draws = [rng.choice(pool, count) for _ in range(150)]
    limits = [limit_for(scores, 0.01) for scores in draws]
    rates = 1 - np.searchsorted(np.sort(pool), limits) / len(pool)
    assert 0.004 < np.median(rates) < 0.016
    ranges = np.array(list(map(rate_range, draws, limits)))
    assert np.mean(rates <= ranges[:, 1]) > 0.9


@pytest.mark.parametrize("exposure", [0.8, 1.3])
def test_parts_that_differ_by_sensor_noise_alone_pass_in_other_light(exposure):
    scene, rng = np.full((200, 240), 50.0), np.random.default_rng(0)
    scene[30:170, 40:200], scene[70:110, 80:130] = 140, 90

    def shot(gain):
        return np.rint(gain * scene + rng.normal(0, 3, scene.shape)).astype(np.uint8)

    detector = Detector.train([shot(1) for _ in range(16)], "sparse")
    image = shot(exposure)
    assert detector.inspect(image).verdict is Verdict.PASS
    image[130:136, 150:156] -= 30
    assert detector.inspect(image).verdict is Verdict.REJECT


def test_parts_that_merely_lie_alike_are_seldom_taken_for_repeats(little_good):
    def turned(image, degrees):
        matrix = cv2.getRotationMatrix2D(np.divide(image.shape[::-1], 2), degrees, 1)
        return cv2.warpAffine(image, matrix, image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)

    images = [turned(little_good[n % len(little_good)], 3 * n) for n in range(120)]
    # A handful that share a pose with no others do look like one part, shot again.
    assert Detector.train(images, "sparse", keep=True).report.distinct_images >= 110


def test_a_texture_shot_again_a_little_aside_is_a_repeat():
    def shot(seed, aside_px):
        grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(200, 200)), (0, 0), 2)
        return (128 + 200 * grain).clip(0, 255).astype(np.uint8)[aside_px:, aside_px:][:192, :192]

    images = [shot(seed, aside_px) for seed in range(10) for aside_px in (0, 3)]
    assert Detector.train(images, "sparse").report.distinct_images == 10


def test_the_reported_rate_allows_for_a_long_tail():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(100):
        scores = 1 + rng.pareto(3, 20)
        limit = limit_for(scores, 0.01)
        covered += limit**-3 <= rate_range(scores, limit)[1]
    assert covered >= 90


@pytest.mark.parametrize("count", [12, 40, 200])
def test_one_odd_score_barely_moves_the_limit(count):
    scores = np.random.default_rng(0).gumbel(5, 1, count)
    assert limit_for(np.append(scores, 500), 0.01) < 1.3 * limit_for(scores, 0.01)


def test_the_order_and_names_of_the_images_change_nothing(little_good, tmp_path):
    order = np.random.default_rng(0).permutation(24)
    Detector.train(little_good[:24], "sparse").save(tmp_path / "first")
    shuffled, names = [little_good[n] for n in order], [f"x{n}" for n in range(24)]
    Detector.train(shuffled, "sparse", names=names).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_images_that_do_not_fit_in_memory_give_the_same_recipe(good, monkeypatch, tmp_path):
    Detector.train(good[:8], "sparse").save(tmp_path / "first")
    for budget in ("PHOTO_BYTES", "PREPARED_BYTES"):
        monkeypatch.setattr(training_set, budget, 500_000)
    Detector.train(good[:8], "sparse").save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
