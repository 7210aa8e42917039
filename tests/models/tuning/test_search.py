import json
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sparsight.models.detection.options import Options
from sparsight.models.errors import UsageError
from sparsight.models.tuning.options import HELP, TuningOptions
from sparsight.models.tuning.records import Candidate, Rule
from sparsight.models.tuning.search import Search, start_searches
from sparsight.models.tuning.shares import share_out

from tuning_literal import Inputs, algorithm_1

PAPER = Options.of("paper")


def play(accuracy, recipe=PAPER, **options):
    """The finished search and all that it tried, each state having been through JSON."""
    [search] = start_searches(recipe, TuningOptions(threshold_side="rising", **options))
    tried = []
    while candidates := search.candidates:
        tried += [(each.sparsity, each.cut) for each in candidates]
        search = search.after([accuracy(each.sparsity, each.cut) for each in candidates])
        search = Search.from_json(json.loads(json.dumps(search.to_json())))
    return search, tried


def hill(sparsity, regions, peak=137):
    return 0.9 - 0.05 * abs(sparsity - 1.23) - 0.05 * abs(math.log(regions / peak))


def test_it_climbs_to_a_planted_peak():
    search, _ = play(hill, tolerance=1e-6)
    assert search.best.candidate.sparsity == pytest.approx(1.23, abs=0.001)
    assert search.best.candidate.cut == 137


@pytest.mark.parametrize(("most", "expected"), [(None, 2500), (1000, 1000)])
def test_it_looks_beyond_the_papers_range_unless_given_one(most, expected):
    search, _ = play(lambda *pair: hill(*pair, peak=2500), tolerance=1e-6, most_regions=most)
    assert search.best.candidate.cut == expected


@pytest.mark.parametrize("peak", [3, 5, 20, 333])
@pytest.mark.parametrize("recipe", [Options.of("sparse"), Options.of("paper", resolution=10)])
def test_a_map_with_few_regions_gets_a_range_that_finds_a_narrow_peak(recipe, peak):
    search, _ = play(lambda *pair: hill(*pair, peak), recipe, tolerance=1e-6)
    assert search.best.candidate.cut == pytest.approx(peak, rel=0.15)


@given(
    seed=st.integers(0, 10**6),
    roughness=st.sampled_from([0, 0.002, 0.1]),
    digits=st.sampled_from([1, 2, 9]),
    s1=st.sampled_from([0, 0.001, 0.05, 1]),
    s2=st.integers(1, 6),
    n=st.integers(2, 12),
    most=st.sampled_from([1, 2, 7, 1000, None, None]),
    peak=st.sampled_from([137, 2500]),
)
def test_it_tries_what_the_literal_algorithms_try(seed, roughness, digits, s1, s2, n, most, peak):
    def accuracy(sparsity, regions):
        noise = random.Random(f"{seed} {sparsity} {regions}").uniform(-1, 1)
        return round(
            hill(sparsity, regions, peak) + roughness * noise, digits
        )  # rounding makes ties

    asked, top = [], most or 1000
    inputs = Inputs("rising", s1, s2, n, eta_range=(1, top), eta_start=top, widen=not most)
    expected = algorithm_1(lambda *pair: asked.append(pair) or accuracy(*pair), inputs)
    search, tried = play(accuracy, tolerance=s1, max_rounds=s2, steps=n, most_regions=most)
    assert tried == asked
    assert (search.best.candidate.sparsity, search.best.candidate.cut) == expected[:2]
    assert search.best.accuracy == expected[2]


def test_a_fall_in_accuracy_restores_the_previous_pair():
    [search] = start_searches(PAPER, TuningOptions(threshold_side="falling", steps=2, max_rounds=2))
    for accuracies in ([0.6, 0.6, 0.5], [0.8, 0.8, 0.5], [0.5, 0.7, 0.7], [0.5, 0.7, 0.7]):
        search = search.after(accuracies)
    assert search.candidates == []
    assert search.best.candidate == Candidate(Rule.FALLING, 0.0001, 1)
    assert search.best.accuracy == 0.8


def test_the_first_round_is_the_papers_and_its_range_grows_with_the_grid():
    rising, falling = start_searches(PAPER, TuningOptions())
    assert [each.sparsity for each in rising.candidates][::5] == [0.0001, 2.50005, 5]
    assert {each.cut for each in falling.candidates} == {1000}
    [universal] = start_searches(Options.of("original", resolution=20), TuningOptions())
    assert universal.candidates[-1] == Candidate(Rule.UNIVERSAL, 20, 20)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"beta": math.nan}, "beta must be a number from 0 to 1"),
        ({"steps": 2.5}, "steps must be a whole number"),
        ({"steps": 10**6}, "from 2 to 100"),
        ({"held_back": 0}, "held_back"),
        ({"min_sparsity": 7}, "min_sparsity 7 is above max_sparsity 5"),
        ({"min_size_px": 2000}, "min_size_px 2000 is above max_size_px 1000"),
        ({"escape_rate": 0.1, "cost_ratio": 5}, "not both"),
        ({"defect_rate": 0.1}, "needs cost_ratio"),
        ({"search": False}, "give escape_rate or cost_ratio"),
        ({"activate": "no"}, "true or false"),
        ({"threshold_side": "up"}, "rising or falling"),
        ({"colour": 1}, "unknown tuning option: colour"),
    ],
)
def test_bad_options_are_named(values, message):
    with pytest.raises(UsageError, match=message):
        TuningOptions.of(**values).settled(PAPER)


def test_every_option_has_help():
    assert set(HELP) == set(vars(TuningOptions()))


@given(images=st.integers(1, 70), candidates=st.integers(1, 20), slots=st.integers(1, 40))
def test_tasks_cover_a_round_once_and_end_together(images, candidates, slots):
    wanted = {image: [0.5 * step for step in range(candidates)] for image in range(images)}
    tasks = share_out(wanted, slots)
    pairs = sorted((image, value) for image, values in tasks for value in values)
    assert pairs == [(image, value) for image in wanted for value in wanted[image]]
    if images >= 10 * slots or slots == 1:
        assert len(tasks) == images
    else:
        busy = [0] * slots
        for _, values in tasks:
            busy[busy.index(min(busy))] += len(values)
        assert max(busy) <= math.ceil(len(pairs) / slots)
