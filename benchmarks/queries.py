"""Time each query of the API and the dashboard on a small and a large table of simulated results.

    python benchmarks/queries.py sqlite
    python benchmarks/queries.py postgresql --rows 500000 5000000

The simulated plant inspects two parts a second on four lines, in lots of 2,000, and rejects 3%.
The large table holds a longer history. The two are asked in turn, and the best of 25 counts.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sparsight.models.detection.records import Verdict
from sparsight.models.store.database import Database
from sparsight.models.store.inspections.results import Filter, find_results
from sparsight.models.store.inspections.running_counts import count_range
from sparsight.models.store.recipes import Contents, add_version, get_version
from sparsight.models.store.statistics import quality, recent
from sparsight.models.store.statistics.periods import Step
from sparsight.models.store.statistics.sources import find_sources, source_readings
from sparsight.models.store.tables.base import utc_now
from sparsight.models.store.tables.inspections import inspections

from harness.servers import Postgres
from harness.site import Site

NOW = utc_now()
_CHUNK = 250_000
_REPEATS = 25

# `age` counts back from the newest part, so that both tables end with the same results.
_INSPECTIONS = """
WITH RECURSIVE ids(id) AS (
    SELECT CAST({first} AS BIGINT) UNION ALL SELECT id + 1 FROM ids WHERE id < {last}
), aged AS (SELECT id, {rows} - id AS age FROM ids),
timed AS (SELECT id, age, age * 7919 % 10007 AS dice, {time} AS time FROM aged)
INSERT INTO inspections (id, recipe_id, version_id, created_at, finished_at, image, part_id, lot,
    line, verdict, score, width, height, shift_x_px, shift_y_px, turn_deg, brightness, search_name)
SELECT id, 1 + age % 2, 1 + age % 2, time, time, 'part.png', 'P' || age,
    'L' || (age / 8000 * 4 + age % 4), 'line ' || (age % 4),
    CASE WHEN dice < 300 THEN 'reject' WHEN dice < 305 THEN 'error' ELSE 'pass' END,
    CASE WHEN dice < 300 THEN 1.01 + dice / 100.0 ELSE 0.3 + dice / 15000.0 END,
    2448, 2050, 0, 0, 0, 1, 'p' || age
FROM timed
"""
_TIME = {
    "sqlite": "datetime({now} - age / 2, 'unixepoch') || '.000000'",
    "postgresql": "to_timestamp({now} - age / 2)",
}
_REGIONS = """
INSERT INTO regions (inspection_id, position, recipe_id, created_at, x, y, width, height, area_px,
    score, type, leads_type)
SELECT id, 0, recipe_id, created_at, id % 2400, id % 2000, 20, 20, 200, score,
    'type ' || (id % 7 + recipe_id % 2), TRUE
FROM inspections WHERE verdict = 'reject'
"""


def fill(database: Database, rows: int) -> None:
    dialect = database.engine.dialect.name
    with database.write() as connection:
        for name in ("bracket", "cover"):
            add_version(connection, name, Contents(detector_key=name), note="", activate=True)
        for index in inspections.indexes:
            index.drop(connection)
    for first in range(1, rows + 1, _CHUNK):
        last, when = min(first + _CHUNK - 1, rows), _TIME[dialect].format(now=int(NOW.timestamp()))
        with database.write() as connection:
            insert = _INSPECTIONS.format(first=first, last=last, rows=rows, time=when)
            connection.execute(sa.text(insert))
    with database.write() as connection:
        connection.execute(sa.text(_REGIONS))
    if dialect == "postgresql":
        _vacuum(database)
    for first in range(1, rows + 1, _CHUNK):
        with database.write() as connection:
            count_range(connection, first, first + _CHUNK - 1)
    with database.write() as connection:
        for index in inspections.indexes:
            index.create(connection)
    if dialect == "postgresql":
        _vacuum(database)


def _vacuum(database: Database) -> None:
    """As PostgreSQL does by itself in time."""
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM ANALYZE")


def queries() -> dict[str, Callable[[sa.Connection], object]]:
    days, zone = timedelta(days=1), ZoneInfo("Asia/Kathmandu")
    recipe, version = Filter(recipe="bracket"), Filter(recipe="bracket", version=1)
    day, month = (Filter(recipe="bracket", since=NOW - n * days) for n in (1, 30))
    pages = {
        "all": Filter(),
        "a version": version,
        "rejects of a recipe": Filter(recipe="bracket", verdict=Verdict.REJECT),
        "errors of a version": Filter(recipe="bracket", version=1, verdict=Verdict.ERROR),
        "a type on a line": Filter(type="type 3", line="line 2"),
        "a lot's rejects": Filter(recipe="bracket", lot="L8", verdict=Verdict.REJECT),
        "a part": Filter(recipe="bracket", part_id="P1000"),
        "yesterday on a line": Filter(line="line 1", since=NOW - 2 * days, until=NOW - days),
        "a line without that recipe": Filter(recipe="bracket", line="line 1"),
        "a type of another recipe": Filter(recipe="cover", type="type 7"),
        "an unknown line": Filter(recipe="bracket", line="none"),
        "a line's errors": Filter(line="line 2", verdict=Verdict.ERROR),
        "passes with a type (none)": Filter(verdict=Verdict.PASS, type="type 3"),
    }
    deep = f"{int((NOW - 2 * days).timestamp() * 1e6)}-1"
    return {
        **{f"page: {n}": lambda c, f=f: find_results(c, f, limit=50) for n, f in pages.items()},
        "page: two days deep": lambda c: find_results(c, recipe, limit=50, cursor=deep),
        "yield: 24 hours": lambda c: quality.yield_over_time(c, recipe, zone=zone),
        "yield: 30 days": lambda c: quality.yield_over_time(c, month, step=Step.DAY, zone=zone),
        "totals: all time": lambda c: quality.totals(c, recipe),
        "Pareto: a day": lambda c: quality.pareto(c, day),
        "Pareto: 30 days": lambda c: quality.pareto(c, month),
        "Pareto: all time": lambda c: quality.pareto(c, Filter()),
        "by lot: 30 days": lambda c: quality.by_lot(c, month),
        "by lot: all time": lambda c: quality.by_lot(c, recipe),
        "by line: 30 days": lambda c: quality.by_line(c, month),
        "by recipe: all time": lambda c: quality.by_recipe(c, Filter()),
        "scores against a limit": lambda c: quality.score_spread(c, get_version(c, "bracket")),
        "where defects fall": lambda c: recent.defect_places(c, recipe),
        "drift": lambda c: [
            source_readings(c, source, version, limit=50) for source in find_sources(c, version)
        ],
        "latest part": lambda c: recent.latest_result(c, recipe),
        "throughput": lambda c: recent.pace(c, recipe),
        "backlog": recent.backlogs,
    }


def _timed_ms(database: Database, query: Callable[[sa.Connection], object]) -> tuple[float, float]:
    """Wall time, and the CPU time of this process and of PostgreSQL's (as Linux counts it)."""
    with database.read() as connection:
        backend = None
        if connection.dialect.name == "postgresql":
            backend = Path(f"/proc/{connection.scalar(sa.func.pg_backend_pid())}/schedstat")

        def cpu_s() -> float:
            served_ns = int(backend.read_text().split()[0]) if backend else 0
            return time.process_time() + served_ns / 1e9

        began_cpu_s, began_s = cpu_s(), time.perf_counter()
        query(connection)
        return 1000 * (time.perf_counter() - began_s), 1000 * (cpu_s() - began_cpu_s)


def compare(databases: list[Database]) -> None:
    print(f"{'':32}{'wall ms: small, large':>24}{'CPU ms: small, large':>26}")
    for name, query in queries().items():
        rounds = [[_timed_ms(database, query) for database in databases] for _ in range(_REPEATS)]
        line = f"{name:32}"
        for clock in (0, 1):
            small, large = (min(each[size][clock] for each in rounds) for size in (0, 1))
            line += f"{small:10.1f}{large:8.1f}  ×{large / small:.2f}"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=["sqlite", "postgresql"])
    parser.add_argument("--rows", type=int, nargs=2, default=[500_000, 5_000_000])
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(Postgres()) if arguments.database == "postgresql" else None
        databases = []
        for rows in arguments.rows:
            site = Site(folder / str(len(databases)), database_url=server and server.new_database())
            databases.append(stack.enter_context(site).service().database)
            fill(databases[-1], rows)
        print(arguments.database, *(f"{rows:,}" for rows in arguments.rows))
        compare(databases)


if __name__ == "__main__":
    main()
