"""Wording and encoding that the ways in share."""

import json
from collections.abc import Mapping
from typing import Any


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def teaching_in_words(teaching: Mapping[str, Any]) -> str:
    """A training report's `teaching`."""
    low, high = teaching["escape_range"]
    escapes = f"{teaching['escapes_before']} would escape untaught"
    if teaching["used"]:
        escapes += f", and {teaching['escapes_after']} once taught"
    return (
        f"Of {counted(teaching['defects'], 'labelled defect')}, {escapes}. {teaching['note']} "
        f"It is 90% sure that {low:.0%} to {high:.0%} of such defects escape at the calibrated "
        "limit."
    )


def strict_json(content: Any) -> str:
    """In ASCII. A number that is not finite becomes null."""
    try:
        return json.dumps(content, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(content), parse_constant=lambda _: None))


def with_interval(rate: Mapping[str, Any]) -> str:
    """A `Rate` as JSON, in words: 0 of 9 (0.0% to 33.6%)."""
    counts = f"{rate['count']} of {rate['total']}"
    return f"{counts} ({rate['low']:.1%} to {rate['high']:.1%})" if rate["total"] else counts
