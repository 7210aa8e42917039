import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sparsight.models.tuning.holdout import Labelled, Standing, hold_back, objections
from sparsight.models.tuning.limit import Verdicts, choose_limit, trade_off
from sparsight.models.tuning.options import TuningOptions

GOOD, DEFECTIVE = [0.5, 0.6, 0.7, 0.9, 1.2], [0.65, 1.0, 1.5, 2.0, math.inf]
scores = st.lists(st.sampled_from([0, 0.3, 1, 1e9, math.inf]) | st.floats(0.1, 9), max_size=12)


@given(good=scores, defective=scores)
def test_each_point_counts_what_its_limit_does(good, defective):
    curve = trade_off(good, defective)
    limits = [point.limit_scale for point in curve]
    assert limits == sorted(limits)
    assert 0.01 <= limits[0] <= limits[-1] <= 100
    for point in curve:
        assert point.verdicts.escapes == sum(score < point.limit_scale for score in defective)
        assert point.verdicts.false_rejects == sum(score >= point.limit_scale for score in good)


@pytest.mark.parametrize(
    ("goal", "between"),
    [
        ({"escape_rate": 0}, (0.6, 0.65)),
        ({"escape_rate": 0.34}, (0.9, 1.0)),
        ({"escape_rate": 0.5}, (1.2, 1.5)),
        ({"cost_ratio": 10}, (0.6, 0.65)),
        ({"cost_ratio": 1.5}, (0.9, 1.0)),
        ({"cost_ratio": 10, "defect_rate": 0.01}, (1.2, 1.5)),
    ],
)
def test_the_limit_follows_the_goal(goal, between):
    point = choose_limit(trade_off(GOOD, DEFECTIVE), TuningOptions(**goal))
    assert between[0] < point.limit_scale < between[1]


@pytest.mark.parametrize(
    ("good", "defective", "limit"), [(0.9, 16, 1), (0.2, 1.2, 1), (2, 50, 2.2), (0.1, 0.55, 0.5)]
)
def test_the_limit_leaves_the_calibrated_one_no_further_than_it_must(good, defective, limit):
    point = choose_limit(trade_off([good], [defective]), TuningOptions(escape_rate=0.01))
    assert point.limit_scale == pytest.approx(limit)


def test_no_escape_is_spent_for_nothing():
    point = choose_limit(trade_off([0.4, 0.5], range(2, 40)), TuningOptions(escape_rate=0.2))
    assert point.limit_scale == 1.0


def test_new_parts_escape_no_more_often_than_was_asked():
    rng, options = np.random.default_rng(0), TuningOptions(escape_rate=0.1)
    # Scores are uniform from 1 to 2, so a limit lets (limit - 1) of new defective parts through.
    curves = (trade_off(1 + rng.random(60), 1 + rng.random(29)) for _ in range(200))
    assert 0.06 < np.mean([choose_limit(curve, options).limit_scale - 1 for curve in curves]) < 0.1


def labelled(**counts):
    return [
        Labelled(f"{name} {index}", None if name == "good" else name, name not in ("good", "plain"))
        for name, count in counts.items()
        for index in range(count)
    ]


def held(images, **how):
    chosen = hold_back(images, **{"share": 0.3, "seed": 0, **how})
    return {image.content for image, each in zip(images, chosen, strict=True) if each}


def test_each_type_gives_its_share_whatever_the_order():
    images = labelled(good=20, dent=10, scuff=30, plain=10)
    types = [content.split()[0] for content in held(images)]
    assert [types.count(name) for name in ("good", "dent", "scuff", "plain")] == [6, 3, 9, 3]
    assert held(images[::-1]) == held(images) != held(images, seed=1)


@pytest.mark.parametrize("share", [0.05, 0.9])
def test_two_images_leave_one_on_either_side(share):
    chosen = hold_back(labelled(good=2, dent=1, scuff=1, plain=1), share=share, seed=0)
    assert (sum(chosen[:2]), sum(chosen[2:4]), chosen[4]) == (1, 1, False)


def test_copies_stay_together_and_training_images_are_never_held_back():
    images = labelled(good=6, dent=6)
    chosen = hold_back(images * 2, share=0.5, seed=0)
    assert chosen[:12] == chosen[12:]
    trained_on = held(images)
    assert trained_on.isdisjoint(held(images, trained_on=trained_on))


@pytest.mark.parametrize(
    ("goal", "accuracy", "escapes", "false_rejects", "expected"),
    [
        ({}, 0.8, 2, 1, []),
        ({}, 0.79, 0, 0, ["accuracy fell from 0.8000 to 0.7900"]),
        ({}, 0.9, 3, 0, ["escapes rose from 2 to 3 of 20"]),
        ({}, 0.9, 0, 2, ["false rejects rose from 1 to 2 of 10"]),
        ({"cost_ratio": 3}, 0.8, 1, 4, []),
        ({"cost_ratio": 3}, 0.8, 1, 5, ["false rejects rose from 1 to 5 of 10"]),
        ({"cost_ratio": 0.5}, 0.8, 4, 0, []),
        ({"cost_ratio": 100}, 0.8, 0, 6, ["false rejects rose from 1 to 6 of 10"]),
        ({"escape_rate": 0.01}, 0.8, 1, 3, []),
        ({"escape_rate": 0.01}, 0.8, 2, 3, ["false rejects rose from 1 to 3 of 10"]),
        ({"escape_rate": 0.01}, 0.8, 0, 10, ["false rejects rose from 1 to 10 of 10"]),
        ({"escape_rate": 0.2}, 0.8, 4, 0, []),
        ({"escape_rate": 0.2}, 0.8, 4, 1, ["escapes rose from 2 to 4 of 20"]),
        ({"escape_rate": 0.2}, 0.8, 5, 0, ["escapes rose from 2 to 5 of 20"]),
        ({"escape_rate": 0.2}, 0.8, 0, 2, ["false rejects rose from 1 to 2 of 10"]),
    ],
)
def test_what_counts_as_worse(goal, accuracy, escapes, false_rejects, expected):
    before = Standing(0.8, Verdicts(2, 20, 1, 10), 5)
    after = Standing(accuracy, Verdicts(escapes, 20, false_rejects, 10), 5)
    assert objections(before, after, TuningOptions(**goal)) == expected


@pytest.mark.parametrize(
    ("accuracy", "escapes", "atoms", "worse"),
    [(0.805, 2, 40, True), (0.805, 2, 12, False), (0.82, 2, 40, False), (0.8, 1, 40, False)],
)
def test_a_much_slower_version_must_gain_something(accuracy, escapes, atoms, worse):
    before = Standing(0.8, Verdicts(2, 20, 1, 10), 5)
    after = Standing(accuracy, Verdicts(escapes, 20, 1, 10), atoms)
    assert any("slower" in each for each in objections(before, after, TuningOptions())) == worse


@pytest.mark.parametrize(
    ("accuracy", "atoms", "expected"),
    [
        (0.625, 7, ["its mask is no better than an empty one"]),
        (0.9, 0, ["its λ leaves no atom to reconstruct the part with"]),
        (0.61, 7, []),  # only the limit moved
    ],
)
def test_marking_or_reconstructing_nothing_is_no_gain(accuracy, atoms, expected):
    verdicts = Verdicts(0, 3, 0, 1)
    before, after = Standing(0.61, verdicts, 7, 0.625), Standing(accuracy, verdicts, atoms, 0.625)
    assert objections(before, after, TuningOptions()) == expected
