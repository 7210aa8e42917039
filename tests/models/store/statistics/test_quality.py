"""Every query against a plain count over the same made-up results, on both databases."""

import random
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import import_module
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sparsight.models.detection.records import Inspection, Pose, Region, Verdict
from sparsight.models.errors import UsageError
from sparsight.models.store.inspections import recording
from sparsight.models.store.inspections.recording import NewInspection, Origin
from sparsight.models.store.inspections.results import Filter, stream_results
from sparsight.models.store.recipes import Contents, Version, add_version
from sparsight.models.store.statistics import quality, recent, sources
from sparsight.models.store.statistics.periods import Step
from sparsight.models.store.statistics.quality import Counts
from sparsight.models.store.tables.inspections import inspections as table

from harness.site import Site

START = datetime(2024, 3, 20, tzinfo=UTC)


@dataclass(frozen=True)
class Row:
    id: int
    version: Version
    time: datetime
    origin: Origin
    verdict: Verdict | None
    score: float
    types: tuple

    def matches(self, wanted):
        own = vars(self.origin) | {
            "recipe": self.version.recipe,
            "version": self.version.number,
            "verdict": self.verdict,
        }
        return (
            all(getattr(wanted, name, None) in (None, value) for name, value in own.items())
            and (wanted.type is None or wanted.type in self.types)
            and self.origin.part_id.startswith(wanted.search or "")
            and (wanted.since is None or self.time >= wanted.since)
            and (wanted.until is None or self.time < wanted.until)
        )


def _add(connection, row, pose=None):
    recording.add_inspections(
        connection,
        row.version,
        {row.id: NewInspection(name="a", key="images/a", origin=row.origin)},
    )
    connection.execute(table.update().where(table.c.id == row.id).values(created_at=row.time))
    if row.verdict is Verdict.ERROR:
        recording.record_error(connection, row.id, "broken")
    elif row.verdict is not None:
        regions = tuple(Region(145, 45, 10, 10, 50, row.score, name) for name in row.types)
        inspection = Inspection(row.verdict, row.score, regions, pose=pose or Pose())
        recording.record_result(connection, row.id, inspection, shape=(100, 200))


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def stored(request, tmp_path_factory):
    url = None
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres_server").new_database()
    rng, rows, time = random.Random(1), [], START
    with Site(tmp_path_factory.mktemp("quality"), database_url=url) as site:
        database = site.service().database
        with database.write() as connection:
            versions = [
                add_version(connection, name, Contents(detector_key=name, limit_scale=s), note="")
                for name, s in (("a", 1.0), ("a", 0.8), ("b", 1.0))
            ]
            for id in range(1, 251):
                time += timedelta(seconds=rng.choice([0, 0.5, 20, 700, 80_000]) * rng.random())
                if id % 20 == 0:  # SQLite would round this into the next minute
                    time = time.replace(second=59, microsecond=999_999)
                verdict = rng.choice([*Verdict, Verdict.PASS, Verdict.REJECT, None])
                rejected = verdict is Verdict.REJECT
                origin = Origin(
                    part_id=str(id // 2),
                    lot=rng.choice([None, "steady", f"L{id // 10}"]),
                    line=rng.choice([None, "east", "west"]),
                    camera=[None, "top", "side"][id % 3],
                )
                types = tuple(rng.choices([None, "pit", "dent"], k=rng.randint(1, 3) * rejected))
                score = rng.random() + rejected
                rows.append(Row(id, rng.choice(versions), time, origin, verdict, score, types))
                _add(connection, rows[-1])
        yield database, rows


def _filters(rows, count, **more_choices):
    rng = random.Random(2)
    for _ in range(count):
        near = rng.randrange(len(rows))
        picked = (rows[near], rng.choice([rng.choice(rows), rows[max(0, near - 2)]]))
        since, until = sorted(row.time for row in picked)
        choices = {"lot": ["steady"], "line": ["east"], "since": [since], "until": [until]}
        choices["camera"] = ["top"]
        values = {
            n: rng.choice(c) for n, c in (choices | more_choices).items() if rng.random() < 0.4
        }
        recipe, version = rng.choice([(None, None), ("a", None), ("a", 2)])
        wanted = Filter(recipe=recipe, version=version, **values)
        yield wanted, [row for row in rows if row.matches(wanted)]


def _counts(rows):
    verdicts = Counter(row.verdict for row in rows)
    return Counts(*(verdicts[verdict] for verdict in Verdict))


def test_paging_finds_exactly_the_matches(stored):
    database, rows = stored
    more = {
        "verdict": list(Verdict),
        "type": ["pit"],
        "part_id": ["7", None, None],
        "search": ["1"],
    }
    for wanted, matches in _filters(rows, 60, **more):
        found = [result.id for result in stream_results(database, wanted, page_size=17)]
        assert found == [row.id for row in reversed(matches)], wanted


def test_totals_pareto_and_comparisons(stored):
    database, rows = stored
    with database.read() as connection:
        for wanted, matches in _filters(rows, 30):
            done = [row for row in matches if row.verdict]
            assert quality.totals(connection, wanted) == _counts(done), wanted
            causes = quality.pareto(connection, wanted)
            assert {c.type: c.parts for c in causes} == Counter(
                t for r in done for t in set(r.types)
            )
            assert all(a.parts >= b.parts for a, b in pairwise(causes))
            assert quality.by_line(connection, wanted) == {
                line: _counts(row for row in done if row.origin.line == line)
                for line in {row.origin.line for row in done}
            }
            assert quality.by_camera(connection, wanted) == {
                camera: _counts(row for row in done if row.origin.camera == camera)
                for camera in {row.origin.camera for row in done}
            }
            lots = list(dict.fromkeys(row.origin.lot for row in reversed(done) if row.origin.lot))
            assert list(quality.by_lot(connection, wanted, limit=3).items()) == [
                (lot, _counts(row for row in done if row.origin.lot == lot)) for lot in lots[:3]
            ]
        with pytest.raises(UsageError):
            quality.totals(connection, Filter(verdict=Verdict.PASS))


@pytest.mark.parametrize("name", ["Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe"])
def test_days_are_those_of_the_time_zone(stored, name):
    database, rows = stored
    zone, wanted = ZoneInfo(name), Filter(since=rows[3].time, until=rows[-3].time)
    with database.read() as connection:
        days = quality.yield_over_time(connection, wanted, step=Step.DAY, zone=zone)
    matches = [row for row in rows if row.matches(wanted)]
    assert sum((day.counts for day in days), Counts()) == _counts(matches)
    for day in days:
        that_day = (row for row in matches if row.time.astimezone(zone).date() == day.start.date())
        assert day.counts == _counts(that_day)


def test_what_another_limit_would_have_done(stored):
    database, rows = stored
    own = [r for r in rows if r.version.recipe == "a" and r.verdict in ("pass", "reject")]
    with database.read() as connection:
        spread = quality.score_spread(connection, own[0].version)
    for limit in (0.29, 0.8, 1.0, 1.57):
        over = [row for row in own if row.score * row.version.contents.limit_scale > limit]
        assert spread.at_limit(limit) == quality.LimitEffect(
            total=len(own),
            rejected=len(over),
            newly_rejected=_counts(over).passed,
            newly_passed=_counts(own).rejected - _counts(over).rejected,
        )


def test_the_latest_few(stored):
    database, rows = stored
    wanted = Filter(recipe="a", line="east")
    own = [row for row in rows if row.matches(wanted) and row.verdict]
    with database.read() as connection:
        assert recent.latest_result(connection, wanted).id == own[-1].id
        found = sources.find_sources(connection, wanted)
        assert [source.camera for source in found] == [None, "side", "top"]
        readings = sources.source_readings(connection, found[0], wanted, limit=5)
        assert recent.pace(connection, Filter(lot="none")).per_second == 0
    assert [r.score for r in readings] == [
        row.score for row in own if row.verdict != "error" and row.origin.camera is None
    ][-5:]


def test_an_upgrade_sorts_the_old_counts_by_camera_and_cause_and_finds_old_names(each_service):
    database = each_service.database
    with database.write() as connection:
        version = add_version(connection, "a", Contents(), note="")
        for id, camera in enumerate(["top", "top", "side", None, "top"], 1):
            origin = Origin(part_id=f" Öl{id} ", lot="L", camera=camera)
            _add(connection, Row(id, version, START, origin, Verdict.REJECT, 2, ("pit",)))
        connection.execute(table.update().where(table.c.id.in_([2, 4])).values(reason="black"))
        connection.execute(table.delete().where(table.c.id == 5))  # as retention does
    migration = import_module(
        "sparsight.models.store.migrations.versions.0004_count_by_camera_and_search_by_name"
    )
    with database.reshape() as connection:
        for name in ("search", "camera", "camera_line"):
            connection.execute(sa.text(f"DROP INDEX ix_inspections_{name}"))
        connection.execute(sa.text("ALTER TABLE inspections DROP COLUMN search_name"))
        with Operations.context(MigrationContext.configure(connection)):
            migration.upgrade()  # it reads the old counts without their camera
    with database.read() as connection:
        for wanted in (Filter(), Filter(lot="L", since=START, until=START + timedelta(minutes=1))):
            cameras = quality.by_camera(connection, wanted)
            assert {name: c.total for name, c in cameras.items()} == {None: 2, "side": 1, "top": 2}
            causes = {cause.type: cause.parts for cause in quality.pareto(connection, wanted)}
            assert causes == {"pit": 3, "whole frame": 2}
    for wanted, ids in (
        (Filter(search="öL3"), [3]),
        (Filter(type="whole frame"), [4, 2]),
        (Filter(type="pit"), [3, 1]),
    ):
        assert [result.id for result in stream_results(database, wanted)] == ids


def test_a_retried_error_is_counted_once_and_a_pose_is_undone(service):
    with service.database.write() as connection:
        version = add_version(connection, "a", Contents(), note="")
        _add(connection, Row(1, version, START, Origin(), Verdict.ERROR, 0, ()))
        # The part lies 50 pixels right and 25 up, turned so that its right side points down.
        turned = Pose(shift_x_px=50, shift_y_px=-25, turn_deg=90)
        _add(connection, Row(2, version, START, Origin(), Verdict.REJECT, 2, ("pit",)), turned)
        for id in (1, 1, 2):
            recording.clear_error(connection, id)
        assert quality.totals(connection, Filter()) == Counts(rejected=1)
        for id in (1, 1, 2):
            recording.record_error(connection, id, "broken again")
        assert quality.totals(connection, Filter()) == Counts(rejected=1, errors=1)
        (place,) = recent.defect_places(connection, Filter(type="pit"))
    assert (place.x, place.y) == pytest.approx((0.5 + 25 / 200, 0.5))
