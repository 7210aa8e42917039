"""Results as CSV that a spreadsheet opens without running any of it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from enum import StrEnum
from itertools import islice
from typing import Any

from .results import Result

COLUMNS = (
    *("id", "created_at", "recipe", "version", "verdict", "score", "regions", "types"),
    *("part_id", "lot", "line", "camera", "captured_at", "finished_at", "image", "reason", "error"),
    *("grade", "allowed", "zone", "length_mm", "width_mm", "area_mm2"),
)
_ROWS_AT_ONCE = 500
# Where a cell may begin: many locales split at semicolons, whatever the quotes say.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "\u00a0\u3000]*+[-=+@＝＋－＠])|^(?=[\t\r\n])""")


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"
    """With semicolons between the columns, as spreadsheets expect wherever it is used."""


def csv_lines(
    results: Iterable[Result],
    *,
    decimal: DecimalMark = DecimalMark.POINT,
    zone: tzinfo | None = None,
) -> Iterator[bytes]:
    """UTF-8, several lines at a time, led by the mark without which Excel garbles accents.

    With a `zone`, times are on its wall clock, in the form that spreadsheets read as a time. A last
    column then tells apart the two hours that read alike when the clocks go back.
    """
    rows = (_row(result, decimal, zone) for result in results)
    lead, encoding = [(*COLUMNS, "time_zone") if zone else COLUMNS], "utf-8-sig"
    while some := [*lead, *islice(rows, _ROWS_AT_ONCE)]:
        text = io.StringIO()
        csv.writer(text, delimiter=";" if decimal is DecimalMark.COMMA else ",").writerows(some)
        yield text.getvalue().encode(encoding)
        lead, encoding = [], "utf-8"


def as_text(cell: str) -> str:
    """With an apostrophe before anything that a spreadsheet would take for a formula."""
    return _FORMULA.sub(r"\1'", cell)


def _row(result: Result, decimal: DecimalMark, zone: tzinfo | None) -> list[Any]:
    types = dict.fromkeys(region.type for region in result.regions if region.type)
    cells = result.to_json() | {"regions": len(result.regions), "types": " | ".join(types)}
    # The zone and sizes are those of the worst region or, on a pass, of the worst allowed one.
    worst = next(iter((*result.regions, *result.allowed)), None)
    cells |= {name: worst and getattr(worst, name) for name in COLUMNS[-4:]}
    cells["allowed"] = len(result.allowed)
    row = {n: as_text(cells[n]) if isinstance(cells[n], str) else cells[n] for n in COLUMNS}
    if decimal is DecimalMark.COMMA:
        row |= {
            n: str(cell).replace(".", ",") for n, cell in row.items() if isinstance(cell, float)
        }
    if zone is not None:
        row |= {name: _local(row[name], zone) for name in COLUMNS if name.endswith("_at")}
        row["time_zone"] = f"UTC{result.created_at.astimezone(zone):%z}"
    return list(row.values())


def _local(time: str | None, zone: tzinfo) -> str | None:
    try:
        return time and f"{datetime.fromisoformat(time).astimezone(zone):%Y-%m-%d %H:%M:%S}"
    except OverflowError:  # a camera whose clock says year 1
        return time
