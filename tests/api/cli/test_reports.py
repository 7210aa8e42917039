import pytest
from sparsight.api.cli.reports import percent


@pytest.mark.parametrize(
    ("share", "text"), [(2.5e-8, "0%"), (1e-6, "0.0001%"), (0.00041, "0.041%"), (0.456, "46%")]
)
def test_a_share_is_written_without_an_exponent(share, text):
    assert percent(share) == text
