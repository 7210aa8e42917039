"""Numbers, times and addresses as the pages show them."""

import math
from datetime import datetime, tzinfo
from typing import Any
from urllib.parse import quote, urlencode

API = "/api/dashboard"
NOTHING = "–"


def link(path: str, /, **query: Any) -> str:
    """Without the values that are None or empty."""
    given = {name: _plain(value) for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def api(*steps: object, **query: Any) -> str:
    """The address of an operation. A step may be any name, even one with a slash."""
    return link("/".join([API, *(quote(str(step), safe="") for step in steps)]), **query)


def percent(share: float | None, places: int = 1) -> str:
    """Only all of the parts are 100%, and only none of them 0%."""
    if share is None:
        return NOTHING
    if 0 < share < 1:
        least = 10 ** -(places + 2)
        share = min(max(share, least), 1 - least)
    return f"{share:.{places}%}"


def score(value: float | None) -> str:
    """A score just under the limit is not rounded up to it."""
    if value is None:
        return NOTHING
    return f"{min(value, 0.99) if value < 1 else value:.2f}" if math.isfinite(value) else "∞"


def number(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.3g}"


def sentence(text: str) -> str:
    """An error's line, as a sentence."""
    first = text[:1].upper() if text[:1].isascii() else text[:1]  # λ is not Λ
    return first + text[1:] + ("" if text.endswith((".", "?")) else ".")


def local(time: datetime | None, zone: tzinfo, form: str = "%d %b %Y, %H:%M:%S") -> str:
    try:
        return NOTHING if time is None else time.astimezone(zone).strftime(form).lstrip()
    except OverflowError:  # a camera whose clock says year 1
        return str(time)


def _plain(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat().replace("+00:00", "Z") if isinstance(value, datetime) else value
