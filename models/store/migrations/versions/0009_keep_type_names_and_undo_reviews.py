"""Keep type names and undo reviews"""

import json
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "review_claims",
        sa.Column(
            "inspection_id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("inspection_id", name=op.f("pk_review_claims")),
    )
    op.create_table(
        "type_names",
        sa.Column(
            "recipe_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("spelling", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digit", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["recipe_id"], ["recipes.id"], name=op.f("fk_type_names_recipe_id")
        ),
        sa.PrimaryKeyConstraint("recipe_id", "spelling", name=op.f("pk_type_names")),
    )
    with op.batch_alter_table("reviews", schema=None) as batch_op:
        batch_op.add_column(sa.Column("further_types", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column(
                "replaces", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
            )
        )

    with op.batch_alter_table("samples", schema=None) as batch_op:
        batch_op.add_column(sa.Column("earlier_labels", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column("label_changed_at", sa.DateTime(timezone=True), nullable=True)
        )

    op.execute(
        "UPDATE reviews SET replaces = (SELECT max(earlier.id) FROM reviews earlier "
        "WHERE earlier.inspection_id = reviews.inspection_id AND earlier.id < reviews.id)"
    )
    op.execute(
        "UPDATE reviews SET replaces = NULL "
        "WHERE replaces IN (SELECT id FROM reviews WHERE defective IS NULL)"
    )
    op.execute("UPDATE samples SET label_changed_at = labelled_at")
    _fill_type_names()


def _fill_type_names() -> None:
    """With the keys that they had: the active version's types first, then those of reviews."""
    connection = op.get_bind()
    learned = sa.text(
        "SELECT t.recipe_id, t.report FROM type_sets t JOIN recipes r ON r.id = t.recipe_id "
        "ORDER BY EXISTS (SELECT 1 FROM versions v WHERE v.recipe_id = r.id "
        "AND v.number = r.active_number AND v.types_key = t.key) DESC, t.id DESC"
    )
    reviewed = sa.text(
        "SELECT recipe_id, type, boxes FROM reviews WHERE standing AND defective ORDER BY id"
    )
    named = [(id, json.loads(report)["types"]) for id, report in connection.execute(learned)]
    for id, type, boxes in connection.execute(reviewed):
        named.append((id, [type, *(box["type"] for box in json.loads(boxes))]))
    spellings: dict[int, dict[str, str]] = {}
    for id, names in named:
        for name in names:
            if name not in (None, "false alarm"):
                spelling = unicodedata.normalize("NFC", name).strip().casefold()[:200]
                spellings.setdefault(id, {}).setdefault(spelling, name)
    insert = sa.text(
        "INSERT INTO type_names (recipe_id, spelling, name, digit) "
        "VALUES (:id, :key, :name, :digit)"
    )
    for id, known in spellings.items():
        for place, (key, name) in enumerate(known.items(), 1):
            digit = place if place < 10 else None
            connection.execute(insert, {"id": id, "key": key, "name": name, "digit": digit})
