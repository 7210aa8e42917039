import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sparsight.models.detection.regions.threshold import open_and_close
from sparsight.models.tuning.counts import Truth, count_by_threshold
from sparsight.models.tuning.records import Candidate, Rule
from sparsight.models.tuning.scoring import Table

from tuning_literal import Inputs, algorithm_3


@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(1, 40), st.integers(1, 100)),
    enlarged=st.sampled_from([(1, 1), (1, 1), (2, 4)]),
    blur=st.sampled_from([0.1, 1, 3]),
    sizes=st.sampled_from([(0, 1000), (3, 1000), (2, 9)]),
    kernel=st.sampled_from([0, 0, 3]),
    rules=st.sampled_from([[rule] for rule in Rule] + [[Rule.RISING, Rule.FALLING]]),
    most=st.integers(1, 30),
    defect_share=st.sampled_from([0, 0.2]),
)
def test_a_look_up_equals_labelling_afresh(
    seed, shape, enlarged, blur, sizes, kernel, rules, most, defect_share
):
    rng = np.random.default_rng(seed)
    levels = np.abs(cv2.GaussianBlur(rng.normal(0, 120, shape), (0, 0), blur))
    levels = levels.clip(0, 255).astype(np.uint8)
    mask = rng.random(np.multiply(shape, enlarged)) < defect_share
    mask[0, 0] = False
    truth = Truth.of(mask, shape)
    counts = count_by_threshold(
        open_and_close(levels, kernel),
        truth,
        min_size_px=sizes[0],
        max_size_px=sizes[1],
        rules=rules,
        most_regions=most,
    )
    table = Table("", counts, truth.defect_px, truth.clean_px, most)
    for rule in rules:
        inputs = Inputs(rule.value, beta=0.3, s_k=kernel, d_l=sizes[0], d_u=sizes[1])
        for cut in {1, (most + 1) // 2, most}:
            expected = algorithm_3(levels, mask, cut, inputs)
            assert table.accuracy(Candidate(rule, 1.0, cut), 0.3) == pytest.approx(expected)


def test_the_most_regions_that_an_image_can_hold():
    levels = np.zeros((33, 65), np.uint8)
    levels[::2, ::2] = 255
    counts = count_by_threshold(
        levels,
        Truth.of(levels > 0, levels.shape),
        min_size_px=0,
        max_size_px=1,
        rules=[Rule.UNIVERSAL],
        most_regions=1,
    )
    assert (counts[:, 1:] == 17 * 33).all()
    assert not counts[:, 0].any()
