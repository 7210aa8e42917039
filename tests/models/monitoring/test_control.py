import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sparsight.models.monitoring.control import RUN_LENGTH, control_chart


def beyond_limits(periods):
    points = control_chart(periods).points
    return [at for at, p in enumerate(points) if p and not p.lower <= p.value <= p.upper]


@pytest.mark.parametrize(("parts", "wander"), [(5, 0), (60, 0), (50_000, 0), (50_000, 0.003)])
def test_a_steady_line_is_seldom_flagged_at_any_speed(parts, wander):
    rng = np.random.default_rng(0)
    passed = rng.binomial(parts, 0.97 + wander * rng.standard_normal((200, 24)))
    flagged = sum(len(beyond_limits([(int(n), parts) for n in day])) for day in passed)
    assert flagged / passed.size < 0.02


@pytest.mark.parametrize("hours", [3, 24])
def test_a_bad_hour_is_flagged(hours):
    periods = [(int(n), 500) for n in np.random.default_rng(1).binomial(500, 0.98, hours)]
    periods[1] = (440, 500)
    assert control_chart(periods).points[1].signal == "below the lower limit"


def test_a_small_lasting_fall_is_flagged_as_a_run():
    points = control_chart([(99, 100)] * 16 + [(97, 100)] * RUN_LENGTH).points
    assert [at for at, point in enumerate(points) if point.signal] == [15 + RUN_LENGTH]


def test_a_slow_lines_fall_is_flagged_and_its_ordinary_days_seldom_are():
    rng, fall = np.random.default_rng(2), [0.96] * 20 + [0.5] * 4

    def flagged(yields):
        chart = control_chart([(int(n), 10) for n in rng.binomial(10, yields)])
        return [point.signal for point in chart.points if point.signal]

    assert all(flagged(fall) for _ in range(100))
    steady = [flagged([0.96] * 24) for _ in range(300)]
    assert sum(any("stretch" in signal for signal in day) for day in steady) <= 3
    points = control_chart([(10, 10), (9, 10)] * 5 + [(5, 10)] * 4 + [(10, 10)] * 10).points
    assert [at for at, point in enumerate(points) if point.signal] == [10, 11, 12, 13]


def test_too_little_is_not_called_in_control():
    assert control_chart([(0, 500)] * 4).doubt == "no part passed"
    assert "too few parts" in control_chart([(3, 5)] * 4).doubt
    assert "too few periods" in control_chart([(490, 500), (0, 0)]).doubt
    assert control_chart([(49, 50)] * 4).doubt is None


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 10**6)), max_size=30))
def test_limits_are_shares_on_either_side_of_the_mean(counts):
    chart = control_chart([(passed, passed + failed) for passed, failed in counts])
    for count, point in zip(counts, chart.points, strict=True):
        assert (point is None) == (sum(count) == 0)
        assert point is None or 0 <= point.lower <= chart.centre <= point.upper <= 1
