import json
import math
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sparsight.api.cli.output import print_json, print_table, safe
from sparsight.api.cli.reports import percent


@given(st.text(st.characters(categories=["Cc", "Cs", "Cf", "Zl", "Zp", "L"])))
def test_any_text_becomes_one_printable_line(text):
    shown = safe(text)
    assert len(shown.splitlines()) <= 1
    assert not {"Cc", "Cs"}.intersection(map(unicodedata.category, shown))


def test_json_is_strict(capsys):
    print_json({"a": [math.nan, (math.inf, 1.5)], "b": "\udcff\n"})
    assert json.loads(capsys.readouterr().out) == {"a": [None, [None, 1.5]], "b": "\udcff\n"}


@pytest.mark.parametrize("words", [("retention", "apply"), ("jobs", "list"), ("recipes", "list")])
def test_json_may_stand_before_or_after_a_subcommand(cli, words):
    assert cli(words[0], "--json", words[1]).json.keys() == cli(*words, "--json").json.keys()


def test_columns_line_up_under_wide_letters(capsys):
    print_table(["Name", "N"], [["部品部", 0.5], ["[red]", None]])
    assert capsys.readouterr().out == "Name    N\n部品部  0.500\n[red]   -\n"


def test_a_small_share_never_shows_as_none():
    assert list(map(percent, [0, 0.000123, 0.01, 0.0999, 1])) == [
        "0%",
        "0.012%",
        "1%",
        "10%",
        "100%",
    ]
