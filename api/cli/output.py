"""What commands print. Names and errors come from users, so none may steer the terminal."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import IntEnum
from typing import Any

from ..words import strict_json

# Control characters, line breaks, marks that reorder text, and a file name's undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Exit(IntEnum):
    OK = 0
    REJECT = 1
    USAGE = 2
    FAILED = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def safe(text: object) -> str:
    """One line, with whatever a terminal would act on shown as an escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(line: object = "") -> None:
    """One line of the answer, on standard output."""
    print(safe(line), flush=True)


def note(line: object) -> None:
    """One line beside the answer, on standard error."""
    print(safe(line), file=sys.stderr, flush=True)


def print_json(record: Any) -> None:
    print(strict_json(record), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut or wrapped. None shows as a dash."""
    from rich.cells import cell_len

    lines = [[_cell(value) for value in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (text + " " * (n - cell_len(text)) for text, n in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else safe(value)


def answer(as_json: bool, record: Any, line: str) -> None:
    """The record with `--json`, and otherwise the line."""
    print_json(record) if as_json else say(line)
