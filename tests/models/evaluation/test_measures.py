import json
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sparsight.models.detection.records import Inspection, Verdict
from sparsight.models.errors import ImageError
from sparsight.models.evaluation.measures import Measurement, measure, summarise, weighted_accuracy


def explained(heat):
    score = float(heat.max())
    inspection = Inspection(Verdict.REJECT if score > 1 else Verdict.PASS, score)
    return SimpleNamespace(inspection=inspection, heat=heat, mask=heat > 0.6)


def random_set(seed, *, ties=False):
    rng, cases = np.random.default_rng(seed), []
    for kind in (None, None, "cut", "cut", "dent"):
        truth = np.zeros((24, 30), bool)
        heat = rng.gamma(3, 0.1, truth.shape)
        for _ in range(3 if kind else 0):
            y, x, side = *rng.integers(0, 20, 2), rng.integers(1, 9)
            truth[y : y + side, x : x + side] = True
            heat[y : y + side, x : x + side] += rng.uniform(0, 0.6)
        heat = np.floor(heat * 8) / 8 if ties else heat
        cases.append((explained(heat.astype(np.float32)), kind, truth))
    return cases


def plain_au_pro(cases):
    """One threshold after another, and each region's overlap counted directly."""
    regions = []
    for explanation, _, truth in cases:
        labels, count = ndimage.label(truth, np.ones((3, 3)))
        regions += [explanation.heat[labels == number + 1] for number in range(count)]
    background = np.concatenate([explanation.heat[~truth] for explanation, _, truth in cases])
    thresholds = np.unique(np.concatenate([background, *regions]))[::-1, None]
    rates = np.append(0, (background >= thresholds).mean(1))
    overlaps = np.append(0, np.mean([(region >= thresholds).mean(1) for region in regions], 0))
    kept = rates <= 0.3
    overlaps = np.append(overlaps[kept], np.interp(0.3, rates, overlaps))
    return np.trapezoid(overlaps, np.append(rates[kept], 0.3)) / 0.3


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 10_000), st.booleans())
def test_areas_agree_with_plain_computations(seed, ties):
    cases = random_set(seed, ties=ties)
    summary = summarise(measure(*case) for case in cases)
    tolerance = 1e-6 if ties else 2e-3
    for figures, chosen in ((summary, cases), (summary.types["cut"], cases[:4])):
        explanations, kinds, truths = zip(*chosen, strict=True)
        scores = [each.inspection.score for each in explanations]
        pixel_auroc = roc_auc_score(
            np.ravel(truths), np.ravel([each.heat for each in explanations])
        )
        assert figures.image_auroc == pytest.approx(roc_auc_score(list(map(bool, kinds)), scores))
        assert figures.pixel_auroc == pytest.approx(pixel_auroc, abs=tolerance)
        assert figures.au_pro == pytest.approx(plain_au_pro(chosen), abs=tolerance)


def test_weighted_accuracy_is_averaged_over_images_beside_an_empty_masks():
    cases = random_set(0)
    expected = [
        balanced_accuracy_score(truth.ravel(), each.mask.ravel()) if kind else 1 - each.mask.mean()
        for each, kind, truth in cases
    ]
    summary = summarise(measure(*case) for case in cases)
    assert summary.weighted_accuracy == pytest.approx(np.mean(expected))
    assert summary.empty_mask_accuracy == pytest.approx((2 * 1 + 3 * 0.5) / 5)
    assert [weighted_accuracy(each.mask, truth) for each, _, truth in cases] == pytest.approx(
        expected
    )


def test_beta_weighs_the_defect_pixels():
    truth, mask = np.array([1, 1, 0, 0, 0, 0], bool), np.array([1, 0, 1, 0, 0, 0], bool)
    assert weighted_accuracy(mask, truth, beta=0.8) == pytest.approx(0.8 * 0.5 + 0.2 * 0.75)
    assert weighted_accuracy(mask, np.ones(6, bool)) == pytest.approx(2 / 6)


@pytest.mark.parametrize("count", [0, 3, 20])
def test_error_rates_have_exact_intervals(count):
    good = [Measurement(None, 1, index < count) for index in range(20)]
    summary = summarise([*good, Measurement("cut", 1, False), Measurement("dent", 1, True)])
    interval, rate = stats.binomtest(count, 20).proportion_ci(), summary.false_rejects
    assert (rate.rate, rate.low, rate.high) == pytest.approx((count / 20, *interval))
    assert (summary.escapes.count, summary.escapes.total) == (1, 2)
    assert [each.escapes.rate for each in summary.types.values()] == [1, 0]


def test_an_image_without_a_mask_counts_at_image_level_only():
    measurements = [measure(*case) for case in random_set(1)]
    unmasked = measure(explained(np.zeros((4, 4), np.float32)), "cut", np.zeros((4, 4), bool))
    before, after = summarise(measurements), summarise([*measurements, unmasked])
    assert (after.pixel_auroc, after.weighted_accuracy) == (
        before.pixel_auroc,
        before.weighted_accuracy,
    )
    assert after.escapes.count == before.escapes.count + 1
    alone = summarise([*measurements[:2], unmasked])
    assert alone.image_auroc == 0
    assert {alone.pixel_auroc, alone.au_pro, alone.weighted_accuracy} == {None}


@pytest.mark.parametrize("chosen", [slice(0), slice(2), slice(2, None)])
def test_undefined_figures_are_null(chosen):
    summary = summarise(measure(*case) for case in random_set(2)[chosen])
    assert json.loads(json.dumps(asdict(summary), allow_nan=False))["image_auroc"] is None


def test_a_measurement_is_small_json_and_counts_every_pixel():
    heat = np.random.default_rng(0).gamma(3, 0.1, (700, 900)).astype(np.float32)
    heat[0, :3] = np.inf, -1, 0
    measurement = measure(explained(heat), "cut", heat > 1.2)
    text = json.dumps(measurement.to_json())
    assert len(text) < 50_000
    assert Measurement.from_json(json.loads(text)) == measurement
    assert sum(measurement.pixels.background.counts) == (heat <= 1.2).sum()


def test_a_mask_of_another_size_is_an_error():
    with pytest.raises(ImageError, match=r"3×2 .* 5×4"):
        measure(explained(np.ones((4, 5), np.float32)), "cut", np.ones((2, 3), bool))
