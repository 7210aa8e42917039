from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sparsight.models.errors import UsageError
from sparsight.models.store.inspections.time_buckets import END_S, FIRST_BUCKET, cover
from sparsight.models.store.statistics.periods import USUAL_LENGTH, Step, period_starts, zone_named

MINUTES = st.integers(0, END_S // 60) | st.integers(29_000_000, 29_100_000)


@given(MINUTES, MINUTES)
def test_slots_tile_a_stretch_exactly(one, other):
    start_s, end_s = sorted((60 * one, 60 * other))
    pieces = []
    for low, high in cover(start_s, end_s):
        span_s, first = max((s, first) for s, first in FIRST_BUCKET.items() if first <= low)
        pieces.append(((low - first) * span_s, (high - first) * span_s))
    edges = [start_s, *(edge for piece in sorted(pieces) for edge in piece), end_s]
    assert edges[::2] == edges[1::2]
    assert len(pieces) <= 7


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Berlin", "2024-03-31", 23),
        ("Europe/Berlin", "2024-10-27", 25),
        ("America/Santiago", "2024-09-08", 23),  # a day without a midnight
        ("America/Havana", "2024-11-03", 25),  # and one with two
    ],
)
def test_days_on_which_the_clocks_change(zone, day, hours):
    noon = datetime.fromisoformat(f"{day}T12:00").replace(tzinfo=zone_named(zone)).astimezone(UTC)
    start, end = period_starts(noon, noon + timedelta(days=1), Step.DAY, zone_named(zone))
    assert end - start == timedelta(hours=hours)
    assert len(period_starts(start, end, Step.HOUR, zone_named(zone))) == hours


@given(
    st.integers(0, 2 * 10**9),
    st.sampled_from(Step),
    st.sampled_from(["Europe/London", "Asia/Kathmandu", "Pacific/Apia"]).map(zone_named),
)
def test_no_period_is_skipped(second, step, zone):
    since = datetime.fromtimestamp(second, UTC)
    starts = period_starts(since, since + 20 * USUAL_LENGTH[step], step, zone)
    assert starts[0] <= since < starts[1]
    assert all(0.7 < (b - a) / USUAL_LENGTH[step] < 1.3 for a, b in pairwise(starts))


@pytest.mark.parametrize("name", ["", "Europe", "Mars/Olympus", "a\0", "../x"])
def test_an_unknown_zone(name):
    with pytest.raises(UsageError):
        zone_named(name)
