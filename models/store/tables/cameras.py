"""The last frame of each camera, by which a frozen one is noticed."""

import sqlalchemy as sa

from .base import Text, Time, metadata

last_frames = sa.Table(
    "last_frames",
    metadata,
    # Either may be empty.
    sa.Column("line", Text, primary_key=True),
    sa.Column("camera", Text, primary_key=True),
    sa.Column("content_hash", Text),
    # The part under which these bytes first came.
    sa.Column("part_id", Text),
    sa.Column("taken_at", Time),
    # The same for a hot folder's old files, which are taken between its new ones.
    sa.Column("old_content_hash", Text),
    sa.Column("old_part_id", Text),
    sa.Column("old_taken_at", Time),
    # Frames refused since the last new picture.
    sa.Column("repeats", sa.Integer, nullable=False, default=0),
    sa.Column("seen_at", Time, nullable=False),
)
