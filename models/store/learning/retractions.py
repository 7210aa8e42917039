"""What a version learned that the reviews no longer stand behind."""

import sqlalchemy as sa

from ..examples import Role, examples_of
from ..files.storage import StoredFile
from ..recipes import Version, training_images
from ..tables.inspections import inspections
from ..tables.reviews import reviews


def reviewed_image(inspection_id: int, image: str, key: str | None) -> StoredFile:
    """An inspection's image as a version keeps it: with its id, since cameras reuse file names."""
    return StoredFile(f"inspection {inspection_id}: {image}", str(key))


def retractions(connection: sa.Connection, version: Version) -> dict[StoredFile, int]:
    """Each image whose review now says otherwise or was withdrawn, and that review's inspection.

    An image that any review calls defective counts as such.
    """
    query = (
        sa.select(inspections.c.id, inspections.c.image, inspections.c.image_key)
        .add_columns(reviews.c.defective)
        .join(reviews, reviews.c.inspection_id == inspections.c.id)
        .where(reviews.c.recipe_id == version.recipe_id, reviews.c.standing)
    )
    rows = connection.execute(query).all()
    bad = {row.image_key: row.id for row in rows if row.defective}
    good = {r.image_key: r.id for r in rows if r.defective is False and r.image_key not in bad}
    withdrawn = {reviewed_image(*row[:3]): row.id for row in rows if row.defective is None}
    against = {Role.FALSE_ALARM: bad, Role.DEFECT: good}
    learned = [(file, bad) for file in training_images(connection, version.id)]
    examples = examples_of(connection, version.id)
    learned += [(each.file, against[each.role]) for each in examples if each.role in against]
    found = {file: words.get(file.key) or withdrawn.get(file) for file, words in learned}
    return {file: id for file, id in found.items() if id is not None}
