"""Minutes, hours, days, weeks and months as a wall clock in some time zone shows them."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from enum import StrEnum
from zoneinfo import ZoneInfo

from ...errors import UsageError

MAX_PERIODS = 1500


class Step(StrEnum):
    MINUTE = "minute"
    QUARTER_HOUR = "quarter-hour"
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    """From Monday."""
    MONTH = "month"


USUAL_LENGTH = {
    Step.MINUTE: timedelta(minutes=1),
    Step.QUARTER_HOUR: timedelta(minutes=15),
    Step.HOUR: timedelta(hours=1),
    Step.DAY: timedelta(days=1),
    Step.WEEK: timedelta(weeks=1),
    Step.MONTH: timedelta(days=31),
}


def zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise UsageError(f"{name[:60]!r} is not a time zone, such as Europe/Berlin") from None


def fitting_step(length: timedelta) -> Step:
    """The shortest step that makes a chart of at most 100 points."""
    return next((step for step in Step if length <= 100 * USUAL_LENGTH[step]), Step.MONTH)


def period_starts(since: datetime, until: datetime, step: Step, zone: tzinfo) -> list[datetime]:
    """In UTC, the start of each period that overlaps the time from `since` to `until`."""
    if (until - since) / USUAL_LENGTH[step] > MAX_PERIODS:
        raise UsageError(f"that is over {MAX_PERIODS} periods of a {step}: take a longer step")
    starts: list[datetime] = []
    start = _start(since.astimezone(zone), step)
    while start < until:
        starts.append(start)
        # Past the end of this period and short of the next one's, even if the clocks change.
        reach = USUAL_LENGTH[step] * 1.5
        while (following := _start((start + reach).astimezone(zone), step)) <= start:
            reach *= 1.5
        start = following
    return starts


def _start(local: datetime, step: Step) -> datetime:
    if USUAL_LENGTH[step] < timedelta(days=1):
        on_the_clock = local.replace(tzinfo=None) - datetime.combine(local.date(), time())
        return local.astimezone(UTC) - on_the_clock % USUAL_LENGTH[step]
    day: date = local.date()
    if step is Step.WEEK:
        day -= timedelta(days=day.weekday())
    elif step is Step.MONTH:
        day = day.replace(day=1)
    return datetime.combine(day, time(), local.tzinfo).astimezone(UTC)
