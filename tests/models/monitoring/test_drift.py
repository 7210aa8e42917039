from types import SimpleNamespace

import numpy as np
import pytest
from sparsight.models.detection.records import Pose
from sparsight.models.monitoring.drift import JUMP_PARTS, MIN_PARTS, WINDOW, find_drift


def parts(rng, count, *, score=0.0, brightness=0.0, shift_x_px=0.0, turn_deg=0.0, passed=True):
    return [
        SimpleNamespace(
            passed=passed,
            score=score + rng.gumbel(0.35, 0.05),
            brightness=brightness + rng.normal(1, 0.03),
            pose=Pose(*rng.normal((shift_x_px, 0, turn_deg), (2, 2, 0.3))),
        )
        for _ in range(count)
    ]


def drifting(training, passed, limit_scale=1.0):
    report = {
        "scores": [part.score * limit_scale for part in training],
        "brightness": [part.brightness for part in training],
        "poses": [vars(part.pose) for part in training],
    }
    trends = find_drift(report, passed, limit_scale=limit_scale, side_px=500)
    return [trend.name for trend in trends if trend.drifting]


@pytest.mark.parametrize("trained_on", [12, 40])
def test_an_unchanged_line_seldom_warns(trained_on):
    rng = np.random.default_rng(0)
    warned = sum(bool(drifting(parts(rng, trained_on), parts(rng, WINDOW))) for _ in range(200))
    assert warned <= 3


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"score": 0.12}, "Score"),
        ({"brightness": -0.08}, "Brightness"),
        ({"shift_x_px": 6}, "Shift across"),
        ({"turn_deg": -1}, "Turn"),
    ],
)
@pytest.mark.parametrize("limit_scale", [1.0, 2.0])
def test_a_change_is_named_before_any_part_reaches_the_limit(change, name, limit_scale):
    rng = np.random.default_rng(1)
    training, passed = parts(rng, 40), parts(rng, 200) + parts(rng, WINDOW, **change)
    assert max(part.score for part in passed) < 1
    assert drifting(training, passed, limit_scale) == [name]


def test_falling_scores_and_a_few_parts_are_no_drift():
    rng = np.random.default_rng(2)
    assert not drifting(parts(rng, 40), parts(rng, WINDOW, score=-0.3))
    assert not drifting(parts(rng, 40), parts(rng, MIN_PARTS - 1, brightness=0.1))


def test_a_lamp_that_fails_is_noticed_at_once_though_its_parts_are_rejected():
    rng = np.random.default_rng(3)
    training, before = parts(rng, 40), parts(rng, 200)
    dark = parts(rng, JUMP_PARTS, score=5, brightness=-0.8, shift_x_px=50, passed=False)
    assert drifting(training, before + dark) == drifting(training, dark) == ["Brightness"]
    assert not drifting(training, before + dark[1:])
