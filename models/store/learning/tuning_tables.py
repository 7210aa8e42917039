"""A tuning run's finished evaluations: a table over thresholds for each image and λ."""

import zlib
from collections.abc import Mapping

import numpy as np
import sqlalchemy as sa

from ...tuning.scoring import Table
from ..database import upsert
from ..jobs.records import OPEN
from ..tables.jobs import jobs
from ..tables.tuning import tuning_runs, tuning_tables

_own = tuning_tables.c
_COUNT = np.dtype("<i8")


def add_tables(
    connection: sa.Connection, job_id: int, image: int, tables: Mapping[float, Table]
) -> None:
    rows = [
        {
            "job_id": job_id,
            "image": image,
            "sparsity": sparsity,
            "code_digest": table.code_digest,
            "counts": zlib.compress(table.counts.astype(_COUNT).tobytes(), 1),
            "defect_px": table.defect_px,
            "clean_px": table.clean_px,
            "reach": table.reach,
        }
        for sparsity, table in tables.items()
    ]
    if rows:
        insert = upsert(connection, tuning_tables)
        further = insert.on_conflict_do_update(
            index_elements=list(tuning_tables.primary_key),
            set_={"counts": insert.excluded.counts, "reach": insert.excluded.reach},
            where=_own.reach < insert.excluded.reach,
        )
        connection.execute(further, rows)


def read_tables(
    connection: sa.Connection, job_id: int, image: int | None = None
) -> dict[float, dict[int, Table]]:
    """By λ and image: the whole run's, or one image's."""
    query = sa.select(tuning_tables).where(_own.job_id == job_id)
    if image is not None:
        query = query.where(_own.image == image)
    found: dict[float, dict[int, Table]] = {}
    for row in connection.execute(query):
        counts = np.frombuffer(zlib.decompress(row.counts), _COUNT).reshape(3, -1)
        table = Table(row.code_digest, counts, row.defect_px, row.clean_px, row.reach)
        found.setdefault(row.sparsity, {})[row.image] = table
    return found


def copy_tables(connection: sa.Connection, *, source_id: int, target_id: int) -> None:
    """Give a new run what an earlier one with the same fingerprint has evaluated."""
    kept = [column for column in _own if column is not _own.job_id]
    rows = sa.select(sa.literal(target_id), *kept).where(_own.job_id == source_id)
    connection.execute(tuning_tables.insert().from_select([_own.job_id, *kept], rows))


def drop_older_tables(connection: sa.Connection, job_id: int, recipe: str) -> None:
    """Keep megabytes from piling up: of a recipe's ended runs, only the newest has its tables."""
    older = sa.select(jobs.c.id).where(
        jobs.c.id == tuning_runs.c.job_id,
        jobs.c.id < job_id,
        jobs.c.recipe == recipe,
        jobs.c.state.not_in(OPEN),
    )
    connection.execute(tuning_tables.delete().where(_own.job_id.in_(older)))
