"""Notice a camera that sends the same picture for one part after another.

A sensor's noise makes every exposure differ, so equal bytes are one exposure.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from ..database import upsert
from ..tables.base import utc_now
from ..tables.cameras import last_frames
from .recording import NewInspection
from .trials import TRIAL_LINE

_NEVER = datetime(1970, 1, 1, tzinfo=UTC)
_own = last_frames.c
_ONE = sa.and_(_own.line == sa.bindparam("of_line"), _own.camera == sa.bindparam("of_camera"))
_LOCK = sa.select(last_frames).where(_ONE).with_for_update()
_UPDATE = last_frames.update().where(_ONE)


@dataclass(frozen=True)
class FrozenCamera:
    line: str
    camera: str
    repeats: int


@dataclass(frozen=True)
class _Frame:
    content_hash: str | None
    part_id: str | None
    taken_at: datetime


def find_repeats(connection: sa.Connection, images: Sequence[NewInspection]) -> dict[int, str]:
    """Note these as their cameras' latest frames, in the transaction that accepts them.

    Returns, by position, each that repeats another part's picture, with that part's id.
    """
    cameras: dict[tuple[str, str], dict[int, NewInspection]] = {}
    for position, image in enumerate(images):
        line, camera = image.origin.line or "", image.origin.camera or image.folder or ""
        # A cell watches its own cameras, and may play a folder in a loop.
        if image.key and (line or camera) and line != TRIAL_LINE and image.part is None:
            cameras.setdefault((line, camera), {})[position] = image
    repeats: dict[int, str] = {}
    for line, camera in sorted(cameras):  # one order of locks, so no two batches deadlock
        repeats |= _follow(connection, line, camera, cameras[line, camera])
    return repeats


def frozen_cameras(connection: sa.Connection, *, since: datetime) -> list[FrozenCamera]:
    """Those whose latest frame came after `since`, and was a repeat."""
    query = sa.select(_own.line, _own.camera, _own.repeats).where(
        _own.repeats > 0, _own.seen_at >= since
    )
    return [
        FrozenCamera(*row) for row in connection.execute(query.order_by(_own.line, _own.camera))
    ]


def _follow(
    connection: sa.Connection, line: str, camera: str, images: dict[int, NewInspection]
) -> dict[int, str]:
    which, now = {"of_line": line, "of_camera": camera}, utc_now()
    if (row := connection.execute(_LOCK, which).first()) is None:
        first = upsert(connection, last_frames).values(line=line, camera=camera, seen_at=now)
        connection.execute(first.on_conflict_do_nothing())
        row = connection.execute(_LOCK, which).one()
    new = _Frame(row.content_hash, row.part_id, row.taken_at or _NEVER)
    old = _Frame(row.old_content_hash, row.old_part_id, row.old_taken_at or _NEVER)
    count, repeats = row.repeats, {}
    for position, image in images.items():
        taken_at = (image.folder and image.origin.captured_at) or now
        frame = _Frame(image.content_hash, image.origin.part_id, taken_at)
        follows_new = new.taken_at > old.taken_at and not (image.old and new.taken_at > taken_at)
        previous = new if follows_new else old
        if previous.content_hash != frame.content_hash or previous.part_id is None:
            count = 0
        else:
            if frame.part_id not in (None, previous.part_id):
                repeats[position] = previous.part_id
                count += 1
            # The picture stays its first part's, so that a refused frame is refused if resent.
            frame = replace(frame, part_id=previous.part_id)
        if image.old:
            old = frame
        else:  # after every old file, whatever the camera's clock says
            new = replace(frame, taken_at=max(taken_at, old.taken_at + timedelta.resolution))
    values = vars(new) | {f"old_{name}": value for name, value in vars(old).items()}
    connection.execute(_UPDATE, which | values | {"repeats": count, "seen_at": now})
    return repeats
