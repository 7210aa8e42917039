"""The fast path against a plain transcription of the paper."""

from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from sparsight.models import Detector, Verdict
from sparsight.models.detection.options import Side
from sparsight.models.detection.regions.threshold import (
    adaptive_threshold,
    classify,
    count_regions,
    open_and_close,
)
from sparsight.models.detection.scorers.pixel.sparse_code import SparseCoder
from sparsight.models.errors import UsageError

seeds = st.integers(0, 2**32 - 1)


@settings(max_examples=40)
@given(seed=seeds, atoms=st.integers(1, 30), grid=st.integers(2, 7), share=st.floats(1e-3, 0.99))
def test_equation_1_reaches_the_primal_optimum(oracle, seed, atoms, grid, share):
    rng = np.random.default_rng(seed)
    scene = rng.uniform(0, 255, grid**2)
    coder = SparseCoder(scene + rng.normal(0, 20, (atoms, grid**2)))
    x, sparsity = scene + rng.normal(0, 20, grid**2), share * grid
    code = coder.solve(x, sparsity)
    reached = np.abs(code).sum() + np.abs(x - code @ coder.dictionary).sum() / sparsity
    assert reached == pytest.approx(oracle.equation_1(coder.dictionary.T, x, sparsity)[1], rel=1e-6)


def test_a_barred_atom_gets_no_weight_and_a_large_sparsity_bars_all():
    cells = np.random.default_rng(0).uniform(50, 200, (8, 25))
    coder = SparseCoder(cells)
    assert coder.weights(coder.solve(cells[3], 0.1))[3] == pytest.approx(1)
    assert coder.solve(cells[3], 0.1, without=[3])[3] == 0
    assert not coder.solve(cells[3], 5.0).any()


@settings(max_examples=12)
@given(
    seed=seeds,
    blur=st.sampled_from([0, 0.7, 1.5]),
    least_px=st.integers(0, 4),
    most_px=st.integers(4, 40),
    kernel_px=st.sampled_from([0, 3]),
    min_regions=st.integers(1, 25),
    side=st.sampled_from(Side),
)
def test_one_pass_equals_a_labelling_per_threshold(
    oracle, seed, blur, least_px, most_px, kernel_px, min_regions, side
):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(23, 37)), blur)
    levels = np.clip(np.abs(noise) * 90 / noise.std(), 0, 255).astype(np.uint8)
    limits = (least_px, most_px, kernel_px)
    counts, threshold, mask = oracle.equation_4(levels, min_regions, side is Side.FALLING, *limits)

    cleaned = open_and_close(levels, kernel_px)
    sizes = {"min_size_px": least_px, "max_size_px": most_px}
    found = count_regions(cleaned, **sizes)
    assert found.tolist() == counts
    assert adaptive_threshold(found, min_regions, side) == threshold
    assert np.array_equal(classify(cleaned, threshold, **sizes), mask)


def test_an_even_square_does_not_shift_the_image():
    levels = np.zeros((20, 20), np.uint8)
    levels[5:11, 7:13] = 200
    assert np.array_equal(open_and_close(levels, 4), levels)


@pytest.mark.parametrize(("grid", "sparsity"), [(5, 0.1), (7, 0.001), (12, 2.0)])
def test_the_whole_method_matches_the_paper(oracle, little_part, little_good, grid, sparsity):
    images, image = little_good[:14], little_part.render(99, "melt", strength=0.8).image
    options = {"grid": grid, "sparsity": sparsity, "min_regions": 30, "keep": True}
    detector = Detector.train(images, "paper", **options)
    view = detector.view(image)
    levels = detector.levels(view, detector.code(view, sparsity))
    expected = oracle.Paper(images, grid).equation_2(image, sparsity)
    assert np.abs(levels.astype(int) - expected).max() <= 1
    assert expected.max() > 40
    mask = oracle.equation_4(levels, 30, False, 0, 1000, 0)[2]
    assert mask.any()
    assert np.array_equal(detector.explain(image).mask, mask)


def test_original_is_one_threshold_on_a_code_at_the_output_resolution(oracle, little_good):
    detector = Detector.train(little_good[:10], "original", resolution=16, threshold=9, keep=True)
    image = little_good[20].copy()
    image[30:48, 48:72] //= 2
    small = [np.rint(oracle.cells(each, 16)).reshape(16, 16) for each in (image, *little_good[:10])]
    residual = oracle.Paper(small[1:], 16).equation_2(small[0], 0.1)
    mask = detector.explain(image).mask[3::6, 4::8]
    assert mask[residual > 10].all()
    assert not mask[residual < 8].any()
    assert mask[5:8, 6:9].all()


def test_original_refuses_a_resolution_that_it_cannot_solve(little_good):
    with pytest.raises(UsageError, match="at most 160"):
        Detector.train(little_good, "original", resolution=1000)


def test_the_largest_box_shapes_the_mask_but_never_the_verdict(little_good):
    detector = Detector.train(little_good[:20], "paper", max_size_px=4, min_regions=1)
    image = little_good[30].copy()
    image[30:60, 40:80] = 0
    explanation = detector.explain(image)
    assert explanation.inspection.verdict is Verdict.REJECT
    assert not explanation.mask[32:58, 42:78].any()


def test_a_labelled_image_that_is_an_atom_does_not_reconstruct_itself(little_good):
    detector = Detector.train(little_good[:10], "paper", keep=True)
    view = detector.view(little_good[4])
    assert detector.code(view, 0.1)[4] == 0
    assert detector.inspect(little_good[4]).score < 0.01


def test_equation_1_is_solved_beside_the_callers_own_use_of_highs():
    cells = np.random.default_rng(0).uniform(0, 255, (6, 9))

    def after_another_program():
        theirs = highspy.Highs()
        theirs.silent()
        theirs.setOptionValue("threads", 2)
        theirs.minimize(theirs.addVariable(0, 1))
        return SparseCoder(cells).solve(cells[2], 0.1)

    with ThreadPoolExecutor(1) as thread:
        assert np.flatnonzero(thread.submit(after_another_program).result()).tolist() == [2]
