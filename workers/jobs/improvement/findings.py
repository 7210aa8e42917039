"""What the replay of a candidate shows against the live version, in figures and in words."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection

from ....models.detection.records import Verdict
from ....models.store.inspections.reviews import standing_reviews
from ....models.store.jobs.records import Job
from ....models.store.learning.retractions import retractions
from ....models.store.recipes import Version
from ...activation import listed
from .replay import Replayed, replayed, summarise_replay


def doubts_since(connection: Connection, candidate: Version, outcome: dict[str, Any]) -> list[int]:
    """Parts whose review, changed since an improvement ended in `outcome`, speaks against it:
    it learned what the review no longer says, or newly passes what is now a defect."""
    passed = {part["id"] for part in outcome["changes"] if part["after"] == Verdict.PASS}
    passed -= {part["id"] for part in outcome["escapes"]}
    now = standing_reviews(connection, list(passed))
    defects = (id for id, review in now.items() if review.defective)
    return sorted({*defects, *retractions(connection, candidate).values()})


def findings(children: Sequence[Job], payload: dict[str, Any], live: int) -> dict[str, Any]:
    """`summarise_replay`'s result for an improvement with this `payload`, and these besides:

    - `new_escapes`: the confirmed defects that the candidate passes and the `live` version rejects.
    - `to_review`: the parts without a review that only the candidate rejects.
    - `scores`: each reviewed part's id and its score under the candidate.
    - `refusal`: why it must not become a version, or None.
    """
    summary = summarise_replay([job for job in children if job.payload["id"] is not None])
    parts, allowed = replayed(children), payload["allow_escapes"]
    changed = [part for part in parts if part.before != part.after]
    escapes = _ids(changed, True, Verdict.PASS)
    refusal = None
    if unwanted := [id for id in escapes if id not in allowed]:
        refusal = (
            f"it would pass confirmed defects that version {live} rejects (inspection "
            f"{listed(unwanted)}). They score like good parts, so no limit tells them apart"
        )
        if payload["learn"]:
            refusal += f". They may look like what it learned as good ({_named(payload['learn'])})"
    elif unchecked := [id for id in summary["unchecked"] if id not in allowed]:
        refusal = f"confirmed defects could not be replayed: {_named(unchecked)}"
    elif not payload["retracted"]:
        worse = _ids(changed, False, Verdict.REJECT)
        mended = len(_ids(changed, True, Verdict.REJECT)) + len(_ids(changed, False, Verdict.PASS))
        if len(worse) > mended:
            refusal = (
                f"it would reject good parts that version {live} passes ({_named(worse)}), and "
                f"put only {mended} of that version's wrong verdicts right"
            )
    reviewed = [part for part in parts if part.id is not None and part.defective is not None]
    return summary | {
        "live": live,
        "refusal": refusal,
        "new_escapes": escapes,
        "to_review": _ids(changed, None, Verdict.REJECT),
        "scores": [[part.id, part.score_after] for part in reviewed if not part.whole_frame],
        "notes": list(_notes(parts, live)),
    }


def _notes(parts: Sequence[Replayed], live: int) -> Iterator[str]:
    passed = [part for part in parts if part.defective and part.after == Verdict.PASS]
    if still := [p.id for p in passed if p.before == Verdict.PASS and p.id is not None]:
        yield (
            f"It passes defects that version {live} passes too ({_named(still)}). They score like "
            "good parts: box more defects of their kind, or show them better to the camera."
        )
    if labelled := [p.name for p in passed if p.before != Verdict.PASS and p.id is None]:
        yield (
            f"It passes labelled defects that version {live} rejects ({listed(labelled)}), so "
            "activating it needs your consent."
        )


def _ids(parts: Sequence[Replayed], defective: bool | None, after: Verdict) -> list[int]:
    chosen = (part.id for part in parts if part.defective is defective and part.after == after)
    return sorted(id for id in chosen if id is not None)


def _named(ids: Sequence[int]) -> str:
    return f"inspection {listed(ids)}"
