from itertools import permutations
from statistics import fmean

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score
from sparsight.models.evaluation.agreement import ShotPart, error_rate, study_agreement


def parts_with(least, most):
    shots = st.lists(st.booleans(), min_size=least, max_size=most).map(tuple)
    return st.lists(st.builds(ShotPart, st.booleans(), shots), min_size=2, max_size=15)


def test_a_study_worked_by_hand():
    parts = (
        [ShotPart(False, (False, False, False))] * 4
        + [ShotPart(False, (False, True, False)), ShotPart(True, (False, False, False))]
        + [ShotPart(True, (True, True, True))] * 4
    )
    study = study_agreement([*parts, ShotPart(True, (False,))])
    assert (study.repeatability.count, study.repeatability.total) == (9, 10)
    assert (study.with_reference.count, study.with_reference.total) == (8, 10)
    assert study.shots == ((14, 1), (3, 12))
    # 26 of 30 shots are right, and chance would give 15.
    assert study.kappa_reference == pytest.approx(11 / 15)
    # 28 of 30 pairs of shots agree, and chance would give (13² + 17²) / 30² of them.
    assert study.kappa_within == pytest.approx((28 / 30 - 458 / 900) / (1 - 458 / 900))
    assert error_rate(parts, defective=False).count == error_rate(parts, defective=True).count == 1


@settings(max_examples=25)
@given(parts_with(2, 4))
def test_kappa_and_intervals_are_those_of_the_libraries(parts):
    truth, said = zip(*((p.defective, shot) for p in parts for shot in p.rejected), strict=True)
    assume(len({*truth, *said}) == 2)
    study = study_agreement(parts)
    assert study.kappa_reference == pytest.approx(cohen_kappa_score(truth, said))
    for rate in (study.repeatability, study.with_reference):
        exact = binomtest(rate.count, rate.total).proportion_ci(method="exact")
        assert (rate.low, rate.high) == pytest.approx(tuple(exact), abs=1e-9)


@given(parts_with(3, 3))
def test_kappa_among_shots_is_the_agreement_of_pairs_beyond_chance(parts):
    share = fmean(shot for part in parts for shot in part.rejected)
    assume(0 < share < 1)
    agreeing = fmean(a == b for part in parts for a, b in permutations(part.rejected, 2))
    chance = share**2 + (1 - share) ** 2
    assert study_agreement(parts).kappa_within == pytest.approx((agreeing - chance) / (1 - chance))


def test_what_is_undefined_is_not_given():
    assert study_agreement([ShotPart(True, (True,))]) is None
    study = study_agreement([ShotPart(False, (False, False))])
    assert study.kappa_within is study.kappa_reference is None
