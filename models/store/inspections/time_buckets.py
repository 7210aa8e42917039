"""Time cut into buckets of five lengths, so that a few of them cover any stretch exactly.

A bucket's number holds its length too. A run of buckets is then a plain range of numbers, which
either database can only look up in the index.
"""

from itertools import pairwise

MINUTE_S = 60
END_S = 16 * 86_400 * 2**17
"""Some 5,700 years after 1970: the one longest bucket holds all time."""

# Every time zone's hours and days begin on a quarter of an hour.
SPANS_S = (MINUTE_S, 900, 6 * 3600, 16 * 86_400, END_S)
FIRST_BUCKET = {span_s: level << 40 for level, span_s in enumerate(SPANS_S)}
ALL_TIME = FIRST_BUCKET[END_S]


def cover(start_s: int, end_s: int) -> list[tuple[int, int]]:
    """Half-open ranges of buckets that tile the time between two whole minutes since 1970."""
    pieces: list[tuple[int, int, int]] = []
    for span_s, longer_s in pairwise((*SPANS_S, 2 * END_S)):
        inner_start_s, inner_end_s = start_s + -start_s % longer_s, end_s - end_s % longer_s
        if inner_start_s >= inner_end_s:
            pieces.append((span_s, start_s, end_s))
            break
        pieces += [(span_s, start_s, inner_start_s), (span_s, inner_end_s, end_s)]
        start_s, end_s = inner_start_s, inner_end_s
    return [
        (FIRST_BUCKET[span_s] + low_s // span_s, FIRST_BUCKET[span_s] + high_s // span_s)
        for span_s, low_s, high_s in pieces
        if low_s < high_s
    ]
