"""Read inspections: by id, or filtered and paged, newest first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from ...defects.records import FALSE_ALARM
from ...detection.records import Pose, Region, Verdict
from ...errors import UsageError
from ..database import Database
from ..errors import NotFoundError
from ..names import checked_name, folded
from ..recipes import get_recipe, get_version
from ..tables.base import MAX_ID
from ..tables.inspections import REGION_FIELDS, allowed_regions, inspections, regions
from ..tables.recipes import recipes, versions
from .recording import Origin
from .running_counts import WHOLE_FRAME
from .trials import in_production

MAX_PAGE = 1000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_LETTER = chr(0x10FFFF)
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True, kw_only=True)
class Result:
    """A stored inspection. `verdict` is None until it is done."""

    id: int
    image: str
    recipe: str
    version: int
    version_id: int
    verdict: Verdict | None
    score: float | None
    regions: tuple[Region, ...]
    reason: str | None
    error: str | None
    origin: Origin
    pose: Pose | None
    brightness: float | None
    width: int | None
    height: int | None
    image_key: str | None
    overlay_key: str | None
    created_at: datetime
    finished_at: datetime | None
    allowed: tuple[Region, ...] = ()
    grade: str | None = None

    def to_json(self) -> dict[str, Any]:
        """The one public form of an inspection."""
        captured_at = self.origin.captured_at
        return {
            "id": self.id,
            "image": self.image,
            "recipe": self.recipe,
            "version": self.version,
            "verdict": self.verdict,
            "score": self.score,
            "regions": [{n: getattr(each, n) for n in REGION_FIELDS} for each in self.regions],
            "allowed": [{n: getattr(each, n) for n in REGION_FIELDS} for each in self.allowed],
            "grade": self.grade,
            "reason": self.reason,
            "error": self.error,
            **vars(self.origin),
            "captured_at": captured_at and captured_at.isoformat(),
            "created_at": self.created_at.isoformat(),
            "finished_at": self.finished_at and self.finished_at.isoformat(),
        }


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Which inspections. Times are those of acceptance: from `since`, and before `until`."""

    recipe: str | None = None
    version: int | None = None
    verdict: Verdict | None = None
    type: str | None = None
    lot: str | None = None
    part_id: str | None = None
    search: str | None = None
    """The beginning of the part id, or of the file's name if there is none, in any letter case."""
    line: str | None = None
    camera: str | None = None
    trials: bool = True
    """Whether to list tried images too. A filter that names their line always does."""
    since: datetime | None = None
    until: datetime | None = None

    def __post_init__(self) -> None:
        if self.version is not None and self.recipe is None:
            raise UsageError("a version needs its recipe")
        for name in ("since", "until"):
            if (time := getattr(self, name)) is not None:
                object.__setattr__(self, name, checked_time(time, name))
        for name in ("type", "lot", "part_id", "search", "line", "camera"):
            if (text := getattr(self, name)) is not None:
                object.__setattr__(self, name, checked_name(text, name))


def checked_time(time: datetime, what: str) -> datetime:
    """The same instant in UTC."""
    if time.tzinfo is None:
        raise UsageError(f"{what} {time.isoformat()} has no time zone: add Z, or one like +01:00")
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise UsageError(f"{what} {time.isoformat()} is out of range") from None


@dataclass(frozen=True)
class Page:
    results: tuple[Result, ...]
    next_cursor: str | None
    """None on the last page."""


_COLUMNS = (
    inspections,
    sa.select(recipes.c.name)
    .where(recipes.c.id == inspections.c.recipe_id)
    .scalar_subquery()
    .label("recipe"),
    sa.select(versions.c.number)
    .where(versions.c.id == inspections.c.version_id)
    .scalar_subquery()
    .label("version"),
)
_IDS = sa.bindparam("ids", expanding=True)
_BY_ID = sa.select(*_COLUMNS).where(inspections.c.id.in_(_IDS))
_REGIONS = sa.union_all(
    *(
        sa.select(
            sa.literal_column(flag), *table.c["inspection_id", "position", *REGION_FIELDS]
        ).where(table.c.inspection_id.in_(_IDS))
        for flag, table in (("0", regions), ("1", allowed_regions))
    )
).order_by("position")


def get_results(connection: sa.Connection, ids: Sequence[int]) -> list[Result]:
    """The inspections with these ids, in the same order."""
    rows = connection.execute(_BY_ID, {"ids": [each for each in ids if 0 < each <= MAX_ID]}).all()
    found = {result.id: result for result in _results(connection, rows)}
    try:
        return [found[each] for each in ids]
    except KeyError as missing:
        raise NotFoundError(f"there is no inspection {missing}") from None


def recipe_terms(connection: sa.Connection, wanted: Filter) -> dict[str, int]:
    """The column and id that stand for the filter's recipe or version, which must exist."""
    if wanted.recipe is None:
        return {}
    if wanted.version is None:
        return {"recipe_id": get_recipe(connection, wanted.recipe).id}
    return {"version_id": get_version(connection, wanted.recipe, wanted.version).id}


def select_newest(
    connection: sa.Connection, wanted: Filter, *columns: Any
) -> sa.Select[*tuple[Any, ...]]:
    """A query for `columns` of the matching inspections, newest first."""
    own = inspections.c
    query = sa.select(*columns).select_from(inspections)
    terms: dict[str, tuple[Any, Any]] = {
        name: (own[name], value) for name, value in recipe_terms(connection, wanted).items()
    }
    for name in ("part_id", "lot", "line", "camera", "verdict"):
        if (value := getattr(wanted, name)) is not None:
            terms[name] = (own[name], str(value))
    if not wanted.trials and wanted.line is None:
        query = query.where(in_production(own.line))
    if wanted.search is not None:
        start = folded(wanted.search)
        query = query.where(own.search_name >= start, own.search_name < start + _LAST_LETTER)
    if wanted.type == WHOLE_FRAME:
        query = query.where(own.reason.is_not(None))
        terms.setdefault("verdict", (own.verdict, Verdict.REJECT.value))
    elif wanted.type is not None:
        query = query.join(regions, (regions.c.inspection_id == own.id) & regions.c.leads_type)
        query = query.where(own.reason.is_(None))
        terms["type"] = (regions.c.type, wanted.type)
        if wanted.recipe is not None:
            terms["recipe_id"] = (regions.c.recipe_id, get_recipe(connection, wanted.recipe).id)
        # Only a reject has regions, or a part that passed because all were false alarms.
        if wanted.verdict not in (None, Verdict.REJECT) and wanted.type != FALSE_ALARM:
            query = query.where(sa.false())
    # Left to guess, either database may walk all results by time in the hope of early matches.
    indexed = [name for name in _index_for(wanted) if name in terms]
    for name, (column, value) in terms.items():
        if name not in indexed:
            query = query.where((column == value).is_(True))  # a form that no index serves
        elif name == indexed[0] and connection.dialect.name == "postgresql":
            # Unlike a plain equality, this keeps the column in the order, which one index gives.
            among = sa.literal([value], postgresql.ARRAY(column.type))
            query = query.where(column == sa.any_(among)).order_by(column.desc())
        else:
            query = query.where(column == value)
    time, key = _order(wanted)
    if wanted.since is not None:
        query = query.where(time >= wanted.since)
    if wanted.until is not None:
        query = query.where(time < wanted.until)
    if wanted.search is not None:
        # An order that no index gives, so that the name's index is the one that is read.
        return query.order_by(sa.func.coalesce(time, time).desc(), key.desc())
    return query.order_by(time.desc(), key.desc())


def count_results(connection: sa.Connection, wanted: Filter, *, most: int) -> int:
    """How many match. It stops counting at `most`."""
    found = select_newest(connection, wanted, inspections.c.id).limit(most)
    return connection.execute(sa.select(sa.func.count()).select_from(found.subquery())).scalar_one()


def find_results(
    connection: sa.Connection, wanted: Filter, *, limit: int = 100, cursor: str | None = None
) -> Page:
    """One page. Its cost depends neither on the table's size nor on how far the cursor is."""
    if not 1 <= limit <= MAX_PAGE:
        raise UsageError(f"a page holds from 1 to {MAX_PAGE} results, not {limit}")
    own = inspections.c
    query = select_newest(connection, wanted, own.id).correlate(None)
    if cursor is not None:
        query = query.where(sa.tuple_(*_order(wanted)) < _position(cursor))
    chosen = sa.select(*_COLUMNS).where(own.id.in_(query.limit(limit + 1)))
    rows = connection.execute(chosen.order_by(own.created_at.desc(), own.id.desc())).all()
    results = _results(connection, rows[:limit])
    if len(rows) <= limit:
        return Page(results, None)
    return Page(results, f"{(results[-1].created_at - _EPOCH) // _TICK}-{results[-1].id}")


def stream_results(database: Database, wanted: Filter, *, page_size: int = 500) -> Iterator[Result]:
    """Every match, without holding a connection while the reader is slow."""
    cursor = None
    while True:
        page = database.query(find_results, wanted, limit=page_size, cursor=cursor)
        yield from page.results
        if (cursor := page.next_cursor) is None:
            return


def _index_for(wanted: Filter) -> tuple[str, ...]:
    """The columns of the index that is likely to hold the fewest rows that do not match."""
    if wanted.part_id is not None:
        return ("part_id",)
    if wanted.search is not None:
        return ()
    if wanted.lot is not None:
        return ("lot",)
    if wanted.type not in (None, WHOLE_FRAME):
        return ("type", "recipe_id")
    rare = wanted.verdict in (Verdict.REJECT, Verdict.ERROR) or wanted.type == WHOLE_FRAME
    if wanted.camera is not None and not rare:
        return ("camera", "line")
    if wanted.line is not None and wanted.version is None and not rare:
        return ("line", "recipe_id")
    return ("recipe_id", "version_id", "verdict")


def _order(wanted: Filter) -> tuple[sa.Column[Any], sa.Column[Any]]:
    if "type" in _index_for(wanted):
        return regions.c.created_at, regions.c.inspection_id
    return inspections.c.created_at, inspections.c.id


def _position(cursor: str) -> tuple[datetime, int]:
    try:
        ticks, key = map(int, cursor.split("-"))
        return _EPOCH + ticks * _TICK, min(key, MAX_ID)
    except (ValueError, OverflowError):
        raise UsageError(f"{cursor[:60]!r} is not a cursor") from None


def _results(connection: sa.Connection, rows: Sequence[sa.Row[Any]]) -> tuple[Result, ...]:
    found: dict[int, list[Region]] = defaultdict(list)
    allowed: dict[int, list[Region]] = defaultdict(list)
    if judged := [row.id for row in rows if row.verdict in (Verdict.PASS, Verdict.REJECT)]:
        for stored in connection.execute(_REGIONS, {"ids": judged}):
            is_allowed, owner, _, *values = list(stored)
            region = Region(**dict(zip(REGION_FIELDS, values, strict=True)))
            (allowed if is_allowed else found)[owner].append(region)
    return tuple(_result(row._asdict(), found[row.id], allowed[row.id]) for row in rows)


def _result(row: dict[str, Any], found: list[Region], allowed: list[Region]) -> Result:
    pose = _fields_of(Pose, row)
    row |= {
        "verdict": row["verdict"] and Verdict(row["verdict"]),
        "regions": tuple(found),
        "allowed": tuple(allowed),
        "origin": Origin(**_fields_of(Origin, row)),
        "pose": None if None in pose.values() else Pose(**pose),
    }
    return Result(**_fields_of(Result, row))


def _fields_of(record: Any, row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in record.__dataclass_fields__}
