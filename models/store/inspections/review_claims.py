"""Who has which part on their screen, so that two reviewers are given different parts."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from ..database import upsert
from ..tables.base import utc_now
from ..tables.reviews import review_claims

CLAIM_TIME = timedelta(minutes=5)
"""After this, the part of a reviewer who has walked away goes to another."""
_own = review_claims.c


def claimed_by_others(connection: sa.Connection, holder: str) -> dict[int, str]:
    """The reviewer's name, by inspection."""
    query = sa.select(review_claims).where(_own.holder != holder, _own.expires_at > utc_now())
    return {row.inspection_id: row.reviewer for row in connection.execute(query)}


def claim_first(
    connection: sa.Connection, ids: Sequence[int], *, holder: str, reviewer: str
) -> int | None:
    """Claim the first of these parts that nobody else has, and give up the holder's last one.

    A `holder` is one browser or program, since a team may share the token of one `reviewer`.
    """
    now = utc_now()
    ended = (_own.holder == holder) | (_own.expires_at <= now)
    connection.execute(review_claims.delete().where(ended))
    # Leaving out those in sight keeps two claims from each waiting for the other's row.
    taken = set(connection.scalars(sa.select(_own.inspection_id)))
    insert = upsert(connection, review_claims).on_conflict_do_nothing().returning(_own.holder)
    claim = {"holder": holder, "reviewer": reviewer, "expires_at": now + CLAIM_TIME}
    for id in ids:
        if id not in taken and connection.scalar(insert.values(inspection_id=id, **claim)):
            return id
    return None
