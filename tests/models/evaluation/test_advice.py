from hypothesis import given
from hypothesis import strategies as st
from sparsight.models.evaluation.advice import advise
from sparsight.models.evaluation.limits import compare_limits
from sparsight.models.evaluation.location import Location
from sparsight.models.evaluation.measures import Measurement, summarise

SCORES = st.lists(st.floats(0.01, 20), min_size=1, max_size=30)


def good(score, **more):
    return Measurement(None, score, score >= 1, **more)


def cracked(score, *, found=True):
    location = Location(found and score >= 1, int(score >= 1), int(not found))
    return Measurement("crack", score, score >= 1, location=location)


def advice(measurements, limit_scale=1.0):
    return advise(measurements, summarise(measurements), limit_scale)


@given(SCORES, SCORES, st.sampled_from([0.5, 1.0, 2.0]))
def test_each_limit_counts_what_the_scores_would_give(fine, bad, current):
    rows = compare_limits([*map(good, fine), *map(cracked, bad)], current)
    assert [row.limit_scale for row in rows if row.current] == [current]
    assert 4 <= len(rows) <= 7
    for row in rows:
        assert row.escapes == sum(score < row.limit_scale / current for score in bad)
        assert row.false_rejects == sum(score >= row.limit_scale / current for score in fine)


def test_a_loose_limit_is_moved_into_the_gap():
    result = advice([good(0.3)] * 20 + [cracked(0.66), cracked(0.8), cracked(1.4)], 2.0)
    (suggested,) = (row for row in result.limits if row.suggested)
    assert (suggested.limit_scale, suggested.escapes, suggested.false_rejects) == (1.2, 0, 0)
    assert result.next_steps[0].startswith("Move the limit to 1.2.")


def test_a_few_good_images_set_no_limit():
    result = advice([good(0.3)] * 3 + [cracked(0.66)])
    assert not any(row.suggested for row in result.limits)
    assert "It has 3, and at least 20" in " ".join(result.next_steps)


def test_no_limit_passes_a_frame_that_was_rejected_as_a_whole():
    rows = compare_limits([good(1.0, whole_frame=True), good(1.2), cracked(5.0)])
    assert [row.false_rejects for row in rows if row.limit_scale > 1.2] == [1, 1, 1]


def test_rejects_for_the_tray_are_not_taken_for_found_defects():
    measurements = [good(1.1)] * 20 + [cracked(2.0)] * 5 + [cracked(2.0, found=False)] * 27
    summary, result = summarise(measurements), advice(measurements)
    found, stray = summary.found_at_label, summary.stray_regions
    assert (summary.escapes.count, found.count, found.total) == (0, 5, 32)
    assert (summary.rejected_elsewhere, stray.count, stray.total) == (27, 27, 32)
    assert result.next_steps[0].startswith("Do not trust the count of escapes: 27 of the 32")
    assert not any(row.suggested for row in result.limits)
