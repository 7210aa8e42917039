"""The search for a limit that agrees with the reviews."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from sparsight.models.detection.records import Verdict
from sparsight.models.store.recipes import Contents
from sparsight.workers.jobs.improvement.limit_search import Demands, best_factor, lowest_factor
from sparsight.workers.jobs.improvement.replay import Replayed

scores = st.lists(st.integers(1, 300).map(lambda n: n / 100), max_size=8).map(sorted)
FLOOR = 0.3


@given(scores, scores, scores)
def test_no_limit_that_keeps_the_caught_defects_does_better(caught, missed, good):
    demands, factor = (each := Demands(caught, missed, good)), best_factor(each, FLOOR)
    highest = min([2.0, *(score for score in caught if score > FLOOR)])
    limits = [n / 200 for n in range(1, 401) if FLOOR < n / 200 <= highest]

    def errors(limit):
        return sum(s < limit for s in caught + missed) + sum(s >= limit for s in good)

    assert FLOOR < factor <= highest
    assert errors(factor) == demands.errors(factor) == min(map(errors, limits))
    assert factor == 1 or highest < 1 or errors(1) > errors(factor)


def test_defects_that_learning_let_through_bring_the_limit_down():
    assert 0.6 < best_factor(Demands([0.66, 0.9, 3.0], [], [0.0, 0.6]), FLOOR) < 0.66


def test_only_a_false_alarm_that_was_picked_may_raise_the_limit():
    rejected = {"before": Verdict.REJECT, "after": Verdict.REJECT}
    alarm = Replayed(id=1, name="", defective=False, score_before=1.2, score_after=1.2, **rejected)
    frame = replace(alarm, id=2, defective=True, score_after=1.0, whole_frame=True)
    assert best_factor(Demands.of([alarm], picked=[], allowed=[]), FLOOR) == 1
    assert 1.2 < best_factor(Demands.of([alarm, frame], picked=[1], allowed=[]), FLOOR) < 1.25


def test_the_limit_stays_above_nine_in_ten_training_images():
    report = {"scores": [n / 25 for n in range(1, 21)] + [1.5, 2.5]}
    contents = Contents(report=report, options={"false_reject_rate": 0.01})
    assert lowest_factor(contents) == 18 / 25
