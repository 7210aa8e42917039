import re

from hypothesis import given
from hypothesis import strategies as st
from sparsight.models.store.inspections.spreadsheet import as_text, csv_lines


@given(st.text('=+-@＝;\t\r\n "a1'))
def test_no_cell_begins_like_a_formula_and_nothing_is_lost(cell):
    text = as_text(cell)
    assert not any(re.match(r'[ "]*[-=+@＝]', piece) for piece in re.split("[;\t\r\n]", text))
    assert text.replace("'", "") == cell


def test_ordinary_text_is_left_alone():
    for cell in ("L-17", "a@b", "2027-01-01T00:00:00+00:00", "x; y", ""):
        assert as_text(cell) == cell


def test_no_results_give_the_headings():
    assert b"".join(csv_lines([])).startswith(b"\xef\xbb\xbfid,created_at,")
