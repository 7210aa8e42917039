"""Which parts to review first: those where a person's word teaches the most."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import sqlalchemy as sa

from ...defects.records import UNKNOWN
from ...detection.records import Verdict
from ..tables.inspections import inspections
from .results import Filter, Result, get_results, select_newest
from .review_claims import claim_first, claimed_by_others
from .reviews import is_reviewed
from .running_counts import WHOLE_FRAME

BORDERLINE_FACTOR = 1.25
"""A score within this factor of the limit, on either side, is borderline."""

# How far back it looks among unreviewed parts, so that its cost does not grow with the table.
_LATEST = {Verdict.REJECT: 500, Verdict.PASS: 2000}
_own = inspections.c


class Why(StrEnum):
    """In the order that they are shown."""

    UNKNOWN = "unknown"
    BORDERLINE = "borderline"
    EXCUSED = "excused"
    """Over the limit, but passed since its regions were typed as false alarms."""
    REJECT = "reject"


@dataclass(frozen=True)
class Case:
    result: Result
    why: Why


@dataclass(frozen=True)
class ReviewQueue:
    cases: tuple[Case, ...]
    waiting: int
    """Among the latest parts: more come into view as these are reviewed."""


def review_queue(connection: sa.Connection, wanted: Filter, *, limit: int = 50) -> ReviewQueue:
    """Unknown types, then scores near the limit, then the other rejects; the nearest first."""
    rejects = replace(wanted, verdict=Verdict.REJECT)
    scores = _unreviewed(connection, rejects)
    whys = {id: _why(score, Why.REJECT) for id, score in scores.items()}
    # A frame that is rejected whole scores 1.0 or more, however far it is from passing.
    frames = _unreviewed(connection, replace(rejects, type=WHOLE_FRAME))
    whys |= dict.fromkeys(frames.keys() & whys.keys(), Why.REJECT)
    unknown = _unreviewed(connection, replace(rejects, type=UNKNOWN))
    whys |= dict.fromkeys(unknown, Why.UNKNOWN)
    passes = _unreviewed(connection, replace(wanted, verdict=Verdict.PASS), 1 / BORDERLINE_FACTOR)
    whys |= {id: _why(score, Why.EXCUSED) for id, score in passes.items()}
    scores |= unknown | passes
    places = {why: place for place, why in enumerate(Why)}
    order = sorted(whys, key=lambda id: (places[whys[id]], abs(math.log(scores[id])), -id))
    results = get_results(connection, order[:limit])
    return ReviewQueue(tuple(Case(result, whys[result.id]) for result in results), len(order))


def claim_next(
    connection: sa.Connection,
    queue: ReviewQueue,
    *,
    holder: str,
    reviewer: str,
    start: int | None = None,
) -> list[Case]:
    """The cases that no other reviewer has, from the part `start` on. The first is claimed."""
    ids = [case.result.id for case in queue.cases]
    at = ids.index(start) if start in ids else 0
    cases, ids = [*queue.cases[at:], *queue.cases[:at]], [*ids[at:], *ids[:at]]
    claimed = claim_first(connection, ids, holder=holder, reviewer=reviewer)
    if claimed is None:
        return []
    taken = claimed_by_others(connection, holder)
    return [case for case in cases[ids.index(claimed) :] if case.result.id not in taken]


def _why(score: float, otherwise: Why) -> Why:
    return Why.BORDERLINE if score <= BORDERLINE_FACTOR else otherwise


def _unreviewed(connection: sa.Connection, wanted: Filter, least: float = 1e-9) -> dict[int, float]:
    """The scores, from `least` up, of the latest such parts whose image is still kept."""
    newest = select_newest(connection, wanted, _own.id, _own.score, _own.image_key)
    count = _LATEST[wanted.verdict or Verdict.REJECT]
    latest = newest.where(~is_reviewed(_own.id)).limit(count).subquery()
    query = sa.select(latest.c.id, latest.c.score).where(
        latest.c.image_key.is_not(None), latest.c.score >= least
    )
    return {row.id: row.score for row in connection.execute(query)}
