"""Results as CSV that a spreadsheet opens without running any of it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from .results import Result

COLUMNS = (
    *("id", "created_at", "recipe", "version", "verdict", "score", "regions", "types"),
    *("part_id", "lot", "line", "camera", "captured_at", "finished_at", "image", "reason", "error"),
)
_ROWS_AT_ONCE = 500
# Where a cell may begin: many locales split at semicolons, whatever the quotes say.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "\u00a0\u3000]*+[-=+@＝＋－＠])|^(?=[\t\r\n])""")


def csv_lines(results: Iterable[Result]) -> Iterator[bytes]:
    """UTF-8, several lines at a time, led by the mark without which Excel garbles accents."""
    rows, lead, encoding = map(_row, results), [COLUMNS], "utf-8-sig"
    while some := [*lead, *islice(rows, _ROWS_AT_ONCE)]:
        text = io.StringIO()
        csv.writer(text).writerows(some)
        yield text.getvalue().encode(encoding)
        lead, encoding = [], "utf-8"


def as_text(cell: str) -> str:
    """With an apostrophe before anything that a spreadsheet would take for a formula."""
    return _FORMULA.sub(r"\1'", cell)


def _row(result: Result) -> list[Any]:
    types = dict.fromkeys(region.type for region in result.regions if region.type)
    cells = result.to_json() | {"regions": len(result.regions), "types": " | ".join(types)}
    return [as_text(cell) if isinstance(cell, str) else cell for cell in map(cells.get, COLUMNS)]
