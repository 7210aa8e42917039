"""Count by camera, count frames that were rejected whole apart, and search by name"""

import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_KEYS = "measure, lot, slot, recipe_id, version_id, line, camera, value"
_SPANS_S = (60, 900, 6 * 3600, 16 * 86_400, 16 * 86_400 * 2**17)
_SECOND = {
    "sqlite": "CAST(strftime('%s', substr(i.created_at, 1, 19)) AS INTEGER)",
    "postgresql": "CAST(floor(extract(epoch FROM i.created_at)) AS BIGINT)",
}
# Each result that is still kept leaves its old count (-1) and joins its new one (1). The counts
# of results that retention has removed stay as they are, without a camera.
_RECOUNT = """
INSERT INTO tallies ({keys}, shard, parts, latest)
WITH marks AS (
    SELECT 'verdict' AS measure, verdict AS was, verdict AS becomes, {shared}
    FROM inspections i WHERE verdict IS NOT NULL AND camera IS NOT NULL
    UNION ALL
    SELECT 'type', coalesce(r.type, ''),
        CASE WHEN reason IS NULL THEN coalesce(r.type, '') ELSE 'whole frame' END, {shared}
    FROM inspections i JOIN regions r ON r.inspection_id = i.id AND r.leads_type
    WHERE verdict = 'reject' AND (camera IS NOT NULL OR reason IS NOT NULL)
), minutes AS (
    SELECT measure, was, becomes, lot, line, camera, recipe_id, version_id, minute,
        count(*) AS parts, max(id) AS latest
    FROM marks GROUP BY measure, was, becomes, lot, line, camera, recipe_id, version_id, minute
), levels (first_slot, minutes, by_lot, sign) AS (VALUES {levels}), moves AS (
    SELECT measure, CASE WHEN by_lot = 1 THEN lot ELSE '' END AS lot,
        first_slot + minute / levels.minutes AS slot, recipe_id, version_id, line,
        CASE WHEN sign = 1 THEN camera ELSE '' END AS camera,
        CASE WHEN sign = 1 THEN becomes ELSE was END AS value, sign * parts AS parts, latest
    FROM minutes JOIN levels ON by_lot = 0 OR lot <> ''
    UNION ALL
    SELECT measure, lot, slot, recipe_id, version_id, line, '', value, parts, latest
    FROM old_tallies
)
SELECT {keys}, 0, sum(parts), max(latest) FROM moves GROUP BY {keys} HAVING sum(parts) > 0
"""


def upgrade() -> None:
    _count_by_camera()
    bytewise = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("inspections", sa.Column("search_name", bytewise, nullable=True))
    _fill_search_names()
    _index("ix_inspections_search", "inspections", ["search_name"], "search_name IS NOT NULL")
    for name, columns in (("camera", ["camera"]), ("camera_line", ["camera", "line"])):
        ordered = [*columns, "created_at", "id"]
        _index(f"ix_inspections_{name}", "inspections", ordered, "camera IS NOT NULL")


def _count_by_camera() -> None:
    op.execute("CREATE TABLE old_tallies AS SELECT * FROM tallies")
    op.drop_table("tallies")
    big = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "tallies",
        sa.Column("measure", sa.Text(), nullable=False),
        sa.Column("lot", sa.Text(), nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("recipe_id", big, nullable=False),
        sa.Column("version_id", big, nullable=False),
        sa.Column("line", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("shard", sa.Integer(), nullable=False),
        sa.Column("parts", sa.BigInteger(), nullable=False),
        sa.Column("latest", big, nullable=False),
        sa.PrimaryKeyConstraint(*_KEYS.split(", "), "shard", name=op.f("pk_tallies")),
        sqlite_with_rowid=False,
    )
    shared = (
        "coalesce(lot, '') AS lot, coalesce(line, '') AS line, coalesce(camera, '') AS camera, "
        f"i.recipe_id, version_id, id, {_SECOND[op.get_bind().dialect.name]} / 60 AS minute"
    )
    levels = ", ".join(
        f"({level << 40}, {span_s // 60}, {by_lot}, {sign})"
        for level, span_s in enumerate(_SPANS_S)
        for by_lot in (0, 1)
        for sign in (-1, 1)
    )
    op.execute(_RECOUNT.format(keys=_KEYS, shared=shared, levels=levels))
    op.drop_table("old_tallies")
    _index("ix_tallies_lots", "tallies", ["measure", "slot"], "lot <> ''")


def _fill_search_names() -> None:
    """In Python, since SQLite knows the cases of English letters only."""
    connection, last = op.get_bind(), 0
    some = sa.text(
        "SELECT id, part_id, image FROM inspections WHERE id > :n ORDER BY id LIMIT 5000"
    )
    update = sa.text("UPDATE inspections SET search_name = :name WHERE id = :id")
    while rows := connection.execute(some, {"n": last}).all():
        names = [
            {"id": id, "name": _folded(part_id or image.replace("\\", "/").rpartition("/")[2])}
            for id, part_id, image in rows
        ]
        connection.execute(update, names)
        last = rows[-1].id


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()[:200]


def _index(name: str, table: str, columns: list[str], condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)
