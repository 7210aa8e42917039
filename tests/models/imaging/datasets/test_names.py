import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sparsight.models.errors import UsageError
from sparsight.models.imaging.datasets.names import require_good_names


@pytest.mark.parametrize(
    "name",
    [
        *("cam1_0042_NG", "NG0042", "0042ng", "part-NOK", "Teil 7 n.i.O.", "cam1NG", "SN12345NG"),
        *("BadPart7", "7 (not ok)", "FAIL.7", "部品_不良_7", "7_rejected"),
    ],
)
def test_a_file_named_as_bad_is_refused(name):
    with pytest.raises(UsageError, match="marks it as a bad part"):
        require_good_names(["lot/0001.png", f"lot/{name}.png"])


@pytest.mark.parametrize(
    "name",
    [
        *("ring", "RING_7", "badge", "Carlsbad", "nokia", "X7NG4", "no_defect", "defect-free"),
        *("false_reject_7", "No 5 OK", "0f3a21bad", "1c2d3e4f-1bad-4c3d-9e8f-0a1b2c3d4e5f"),
    ],
)
def test_an_innocent_name_is_not(name):
    assert require_good_names(["ng/0001.png", f"{name}.png"]) is None


def test_a_word_that_all_files_share_marks_nothing_but_hides_no_other():
    shared = ["NG-200_1.png", "NG-200_2.png"]
    assert require_good_names(shared) is None
    with pytest.raises(UsageError, match=r"^NG-200_3_fail\.png: .*and so do 1 more"):
        require_good_names([*shared, "NG-200_3_fail.png", "NG-200_4_NOK.png"])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.uuids(), min_size=2, max_size=5), st.sampled_from(["", "-bad", "_NG"]))
def test_random_identifiers_are_never_bad(identifiers, product):
    assert require_good_names(f"{each}_{each.hex}{product}.png" for each in identifiers) is None
