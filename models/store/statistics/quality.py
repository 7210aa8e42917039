"""Quality figures from the running counts. Their cost does not grow with the results stored.

Each takes the recipe, version, lot, line, camera and times of a `Filter`, and refuses its others.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import sqlalchemy as sa

from ...detection.records import Verdict
from ..inspections.results import Filter
from ..inspections.running_counts import BANDS_PER_LIMIT, FIXED_BAND, Measure
from ..inspections.time_buckets import ALL_TIME, END_S, MINUTE_S
from ..recipes import Version, list_recipes
from ..tables.base import utc_now
from ..tables.recipes import versions
from ..tables.running_counts import running_counts
from .counts import EPOCH, clamp, read_counts
from .periods import USUAL_LENGTH, Step, fitting_step, period_starts

_DEFAULT_PERIODS = {Step.MINUTE: 60, Step.DAY: 30, Step.MONTH: 12}


@dataclass(frozen=True)
class Counts:
    passed: int = 0
    rejected: int = 0
    errors: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.passed + other.passed, self.rejected + other.rejected, self.errors + other.errors
        )

    @property
    def total(self) -> int:
        return self.passed + self.rejected + self.errors

    @property
    def yield_(self) -> float | None:
        """The share that passed. A part that could not be inspected did not."""
        return self.passed / self.total if self.total else None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"total": self.total, "yield": self.yield_}


@dataclass(frozen=True)
class Period:
    start: datetime
    """In the time zone that was asked for."""
    counts: Counts


@dataclass(frozen=True)
class Cause:
    type: str | None
    """None for regions that no classifier typed."""
    parts: int
    share: float
    cumulative_share: float


@dataclass(frozen=True)
class Band:
    low: float
    """Scores from here up to the next hundredth, as multiples of the calibrated limit."""
    passed: int
    rejected: int


@dataclass(frozen=True)
class LimitEffect:
    total: int
    rejected: int
    newly_rejected: int
    newly_passed: int


@dataclass(frozen=True)
class ScoreSpread:
    bands: tuple[Band, ...]
    """Those that hold any part, rising. The band at 10 holds all higher scores too."""
    fixed: Counts
    """Verdicts that no limit would change: frames rejected whole, and false alarms passed."""

    def at_limit(self, limit_scale: float) -> LimitEffect:
        """What the scores would have made of a limit, which is taken to the nearest hundredth."""
        limit = round(limit_scale * BANDS_PER_LIMIT) / BANDS_PER_LIMIT
        over = [band for band in self.bands if band.low >= limit]
        return LimitEffect(
            total=self.fixed.total + sum(band.passed + band.rejected for band in self.bands),
            rejected=self.fixed.rejected + sum(band.passed + band.rejected for band in over),
            newly_rejected=sum(band.passed for band in over),
            newly_passed=sum(band.rejected for band in self.bands if band.low < limit),
        )


def totals(connection: sa.Connection, wanted: Filter) -> Counts:
    return _counts(read_counts(connection, Measure.VERDICT, wanted))


def yield_over_time(
    connection: sa.Connection, wanted: Filter, *, step: Step | None = None, zone: tzinfo = UTC
) -> list[Period]:
    """Every period, empty ones too. Without times, the latest few: by default 24 hours."""
    until = clamp(wanted.until or utc_now())
    if wanted.since is None:
        step = step or Step.HOUR
        count = _DEFAULT_PERIODS.get(step, 24)
        starts = period_starts(clamp(until - count * USUAL_LENGTH[step]), until, step, zone)[
            -count:
        ]
        since = starts[0] if starts else until
    else:
        since = clamp(wanted.since)
        starts = period_starts(since, until, step or fitting_step(until - since), zone)
    # Left open, the last period ends on a whole bucket, and no inspection has to be read.
    end = wanted.until or until.replace(second=0, microsecond=0) + timedelta(minutes=1)
    window = replace(wanted, since=since, until=end)
    pieces = _grouped(read_counts(connection, Measure.VERDICT, window, cuts=starts[1:]), "piece")
    return [Period(start.astimezone(zone), _counts(pieces[at])) for at, start in enumerate(starts)]


def allowed_over_time(
    connection: sa.Connection, wanted: Filter, periods: Sequence[Period]
) -> dict[str | None, list[int]]:
    """How many defects of each type were allowed in each period, the commonest type first."""
    starts = [period.start.astimezone(UTC) for period in periods]
    counts: dict[str | None, list[int]] = defaultdict(lambda: [0] * len(starts))
    for row in read_counts(connection, Measure.ALLOWED, wanted, cuts=starts[1:]) if starts else ():
        if row.parts:
            counts[row.value or None][row.piece] += row.parts
    return dict(sorted(counts.items(), key=lambda item: -sum(item[1])))


def pareto(connection: sa.Connection, wanted: Filter) -> list[Cause]:
    """Rejected parts by defect type, commonest first. A part counts once for each of its types."""
    parts = _sums(read_counts(connection, Measure.TYPE, wanted))
    total, so_far = parts.total(), 0
    causes = []
    for name, count in sorted(parts.items(), key=lambda item: (-item[1], item[0])):
        so_far += count
        causes.append(Cause(name or None, count, count / total, so_far / total))
    return causes


def by_line(connection: sa.Connection, wanted: Filter) -> dict[str | None, Counts]:
    """In order of name. None stands for images that named no line."""
    return _by_name(connection, wanted, "line")


def by_camera(connection: sa.Connection, wanted: Filter) -> dict[str | None, Counts]:
    """As `by_line`. Cameras of one name on several lines count together."""
    return _by_name(connection, wanted, "camera")


def by_recipe(connection: sa.Connection, wanted: Filter) -> dict[str, Counts]:
    rows = _grouped(read_counts(connection, Measure.VERDICT, wanted, by=["recipe_id"]), "recipe_id")
    return {
        recipe.name: _counts(rows[recipe.id]) for recipe in list_recipes(connection, deleted=True)
    }


def by_lot(connection: sa.Connection, wanted: Filter, *, limit: int = 20) -> dict[str, Counts]:
    """The lots that ran most recently, latest first."""
    since, back = clamp(wanted.since or EPOCH), timedelta(minutes=15)
    until = clamp(min(wanted.until or utc_now(), utc_now())).replace(second=0, microsecond=0)
    # Look further and further back, since all time may hold very many lots.
    while True:
        start = max(since, until - back)
        recent = read_counts(connection, Measure.VERDICT, replace(wanted, since=start), by=["lot"])
        lots = _grouped(recent, "lot")
        if len(lots) >= limit or start == since:
            break
        back *= 6
    names = sorted(lots, key=lambda name: -max(row.latest for row in lots[name]))[:limit]
    if start > since:
        whole = read_counts(connection, Measure.VERDICT, wanted, by=["lot"], lots=names)
        lots = _grouped(whole, "lot")
    return {name: _counts(lots[name]) for name in names}


def lot_times(connection: sa.Connection, lot: str) -> tuple[datetime, datetime] | None:
    """The start of the lot's first minute and the end of its last. None if it has no parts."""
    own = running_counts.c
    query = sa.select(sa.func.min(own.slot), sa.func.max(own.slot)).where(
        own.measure == Measure.VERDICT.value, own.lot == lot, own.slot < END_S // MINUTE_S
    )
    first, last = connection.execute(query).one()
    if first is None:
        return None
    return EPOCH + timedelta(minutes=first), EPOCH + timedelta(minutes=last + 1)


def score_spread(connection: sa.Connection, version: Version) -> ScoreSpread:
    """The scores of every result of this version, and of others that share its detector."""
    own = running_counts.c
    siblings = sa.select(versions.c.id).where(
        versions.c.recipe_id == version.recipe_id,
        versions.c.detector_key == version.contents.detector_key,
    )
    query = sa.select(own.value, own.parts).where(
        own.measure == Measure.SCORE.value,
        own.lot == "",
        own.slot == ALL_TIME,
        own.recipe_id == version.recipe_id,
        own.version_id.in_(siblings),
    )
    bands: dict[int, Counter[str]] = defaultdict(Counter)
    for value, parts in connection.execute(query):
        verdict, _, band = value.partition(":")
        bands[int(band)][verdict] += parts
    fixed = bands.pop(FIXED_BAND, Counter())
    return ScoreSpread(
        tuple(
            Band(band / BANDS_PER_LIMIT, parts[Verdict.PASS], parts[Verdict.REJECT])
            for band, parts in sorted(bands.items())
        ),
        Counts(fixed[Verdict.PASS], fixed[Verdict.REJECT]),
    )


def _by_name(connection: sa.Connection, wanted: Filter, column: str) -> dict[str | None, Counts]:
    groups = _grouped(read_counts(connection, Measure.VERDICT, wanted, by=[column]), column)
    return {name or None: _counts(groups[name]) for name in sorted(groups)}


def _grouped(rows: Iterable[sa.Row[Any]], column: str) -> dict[Any, list[sa.Row[Any]]]:
    groups: dict[Any, list[sa.Row[Any]]] = defaultdict(list)
    for row in rows:
        if row.parts:
            groups[getattr(row, column)].append(row)
    return groups


def _sums(rows: Iterable[sa.Row[Any]]) -> Counter[str]:
    parts: Counter[str] = Counter()
    for row in rows:
        parts[row.value] += row.parts
    return parts


def _counts(rows: Iterable[sa.Row[Any]]) -> Counts:
    parts = _sums(rows)
    return Counts(parts[Verdict.PASS], parts[Verdict.REJECT], parts[Verdict.ERROR])
