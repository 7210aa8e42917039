import pytest
from sparsight.models.tuning.evidence import (
    GoodParts,
    escape_doubts,
    false_reject_doubts,
    training_scores,
)
from sparsight.models.tuning.options import TuningOptions

GOAL = {"escape_rate": 0.05}


def parts(labelled, of_labelled, trained, of_trained):
    scores = [2.0] * trained + [0.5] * (of_trained - trained)
    return GoodParts.of([index < labelled for index in range(of_labelled)], scores, 1.0)


@pytest.mark.parametrize(
    ("goal", "after", "doubt"),
    [
        (GOAL, (0, 9, 0, 0), "0 of 9 good images, so up to 34%"),
        (GOAL, (0, 9, 0, 26), "add good images"),
        (GOAL, (0, 9, 0, 27), None),
        (GOAL, (0, 9, 10, 40), "10 of 49 good images"),
        (GOAL, (1, 20, 3, 200), None),
        (GOAL, (6, 20, 0, 200), "rose from 0 to 6 of the 20"),
        ({}, (1, 20, 0, 200), "rose from 0 to 1 of the 20"),
    ],
)
def test_false_rejects_must_be_shown_to_be_few(goal, after, doubt):
    before = parts(0, after[1], 0, after[3])
    found = false_reject_doubts(before, parts(*after), TuningOptions(**goal))
    assert [doubt in each for each in found] == ([True] if doubt else [])


def test_a_version_may_replace_one_that_rejects_more():
    assert false_reject_doubts(parts(6, 20, 0, 20), parts(4, 20, 0, 20), TuningOptions()) == []


def test_a_looser_limit_needs_enough_defects_for_its_promise():
    assert [bool(escape_doubts(count, TuningOptions(**GOAL))) for count in (18, 19)] == [1, 0]


def test_tiles_and_variants_of_one_photo_count_once():
    assert training_scores({"scores": [0.1, 0.7, 0.4, 0.2], "distinct_images": 2}) == [0.7, 0.4]
