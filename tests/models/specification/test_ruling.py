from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st
from sparsight.models.detection.records import Region
from sparsight.models.specification.records import Specification
from sparsight.models.specification.ruling import apply_rules

ZONES = [{"name": name, "polygon": [[0, 0], [9, 0], [0, 9]]} for name in ("seal", "rim")]


def defect(length_px=10, zones=("rest",), type=None, confidence=None, area_px=20):
    return Region(0, 0, 1, 1, area_px, 2.0, type, confidence, length_px=length_px, zones=zones)


def rule(rules, *defects):
    specification = Specification.of({"pixel_size_mm": 0.1, "zone": ZONES, "allow": rules})
    return apply_rules(specification, defects)


def test_all_that_a_rule_gives_must_hold():
    rules = [{"zone": "rest", "max_length_mm": 0.3, "max_area_mm2": 0.2}]
    assert not rule(rules, defect(3)).refused
    assert rule(rules, defect(3.1), defect(3, area_px=21), defect(3, ("rest", "seal"))).refused == {
        0: "rest",
        1: "rest",
        2: "seal",
    }
    assert rule([], defect()).refused


def test_an_unknown_or_unsure_type_is_never_allowed_by_its_name():
    types = [("scratch", 0.9), ("scratch", 0.5), ("unknown", 0.0), (None, None), ("dent", 1.0)]
    defects = [defect(type=name, confidence=confidence) for name, confidence in types]
    assert list(rule([{"type": "scratch"}, {"type": "unknown"}], *defects).refused) == [1, 2, 3, 4]
    assert not rule([{}], *defects).refused


def test_the_grade_is_the_worst_that_the_part_needs():
    rules = [
        {"max_length_mm": 3, "grade": "10"},
        {"max_length_mm": 2, "max_count": 1, "grade": "2"},
    ]
    rules.append({"max_length_mm": 1})
    parts = ([10], [10, 20], [20, 20], [20, 40])
    assert [rule(rules, *map(defect, part)).grade for part in parts] == [None, "2", "10", None]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.fixed_dictionaries(
            {"max_length_px": st.integers(1, 3)},
            optional={"zone": st.sampled_from(["seal", "rest"]), "max_count": st.integers(1, 2)},
        ),
        max_size=3,
    ),
    st.lists(
        st.builds(
            defect, st.integers(1, 3), st.sampled_from([("seal",), ("rest",), ("seal", "rest")])
        ),
        max_size=4,
    ),
)
def test_a_part_passes_exactly_if_some_sharing_out_of_the_rules_allows_it(rules, defects):
    needs = [(index, zone) for index, each in enumerate(defects) for zone in each.zones]
    fitting = [
        [
            number
            for number, each in enumerate(rules)
            if each.get("zone", zone) == zone and defects[index].length_px <= each["max_length_px"]
        ]
        for index, zone in needs
    ]
    possible = any(
        all(
            len({index for (index, _), n in zip(needs, chosen, strict=True) if n == number})
            <= each.get("max_count", 99)
            for number, each in enumerate(rules)
        )
        for chosen in product(*fitting)
    )
    assert (not rule(rules, *defects).refused) == possible
