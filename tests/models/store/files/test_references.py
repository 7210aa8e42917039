"""The naming rules by which retention finds out who needs a file or an inspection."""

import sqlalchemy as sa
from sparsight.models.store.files.references import file_columns, inspection_columns
from sparsight.models.store.tables import every_table
from sparsight.models.store.tables.inspections import inspections, regions

# A row per inspected image, or more. Retention may scan the other tables once per batch.
LARGE = {"inspections", "regions", "jobs", "job_files", "version_images", "reviews", "samples"}


def names(columns):
    return {f"{column.table.name}.{column.name}" for column in columns}


def leads_an_index(column):
    table = column.table
    unique = [each for each in table.constraints if isinstance(each, sa.UniqueConstraint)]
    indexes = (table.primary_key, *table.indexes, *unique)
    return any(next(iter(index.columns), None) is column for index in indexes)


def test_the_known_holders_are_found():
    assert names(file_columns()) >= {
        "inspections.image_key",
        "inspections.overlay_key",
        "versions.detector_key",
        "versions.roi_key",
        "version_images.key",
        "job_files.key",
        "type_files.key",
        "samples.key",
    }
    assert "reviews.inspection_id" in names(inspection_columns())
    assert "regions.inspection_id" not in names(inspection_columns())


def test_holders_are_indexed_where_a_scan_would_be_slow():
    columns = [each for each in file_columns() if each.table.name in LARGE] + inspection_columns()
    assert names(column for column in columns if not leads_an_index(column)) == set()


def test_whatever_refers_to_an_inspection_holds_it_or_goes_with_it():
    holding = {column.table for column in inspection_columns()}
    for table in every_table():
        for key in table.foreign_key_constraints:
            if key.referred_table in (inspections, regions):
                assert table in holding or key.ondelete == "CASCADE", table.name
