"""`sparsight results`."""

import re
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Annotated

import typer
from sqlalchemy import Connection

from ...models.detection.records import Verdict
from ...models.errors import UsageError
from ...models.store.inspections.results import Filter, Result, stream_results
from ...models.store.inspections.spreadsheet import DecimalMark, csv_lines
from ...models.store.statistics import quality
from ...models.store.statistics.periods import zone_named
from ...models.store.tables.base import utc_now
from ..words import counted
from .arguments import AsJson
from .output import note, print_json, print_table, say
from .session import open_service

_TABLE_ROWS = 50
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
TIME_HELP = "a date or time (local, unless it names a zone), or an age such as 8h or 7d."


def results(
    recipe: Annotated[str | None, typer.Option(help="Only this recipe.")] = None,
    version: Annotated[int | None, typer.Option(help="Only this version of it.")] = None,
    verdict: Annotated[Verdict | None, typer.Option(help="Only this verdict.")] = None,
    type: Annotated[str | None, typer.Option(help="Only with a defect of this type.")] = None,
    lot: Annotated[str | None, typer.Option(help="Only this lot.")] = None,
    part_id: Annotated[
        str | None, typer.Option("--part-id", "--part", help="Only this part.")
    ] = None,
    search: Annotated[
        str | None,
        typer.Option(help="Only parts whose id, or else file name, begins so, in any letter case."),
    ] = None,
    line: Annotated[str | None, typer.Option(help="Only this line.")] = None,
    camera: Annotated[str | None, typer.Option(help="Only this camera.")] = None,
    since: Annotated[str | None, typer.Option(help=f"Accepted from: {TIME_HELP}")] = None,
    until: Annotated[str | None, typer.Option(help=f"Accepted before: {TIME_HELP}")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10**12, help="The most to list. Default: 50 in a table, else all."),
    ] = None,
    summary: Annotated[
        bool, typer.Option("--summary", help="Print the yield and the Pareto of types instead.")
    ] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
    decimal: Annotated[
        DecimalMark, typer.Option(help="The CSV's decimal mark. A comma brings semicolons.")
    ] = DecimalMark.POINT,
    zone: Annotated[
        str | None, typer.Option(help="Give the CSV local times, of a zone such as Europe/Berlin.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List stored inspections, newest first."""
    if as_csv and (as_json or summary):
        raise UsageError("--csv goes with neither --json nor --summary")
    if not as_csv and (zone or decimal is DecimalMark.COMMA):
        raise UsageError("--decimal and --zone go with --csv")
    clock = zone_named(zone) if zone else None
    wanted = Filter(
        recipe=recipe,
        version=version,
        verdict=verdict,
        type=type,
        lot=lot,
        part_id=part_id,
        search=search,
        line=line,
        camera=camera,
        since=parse_time(since, "--since"),
        until=parse_time(until, "--until"),
    )
    with open_service() as service:
        found = stream_results(service.database, wanted)
        if summary:
            service.database.query(_print_summary, wanted, as_json=as_json)
        elif as_csv:
            sys.stdout.buffer.writelines(
                csv_lines(islice(found, limit), decimal=decimal, zone=clock)
            )
        elif as_json:
            for result in islice(found, limit):
                print_json(result.to_json())
        else:
            _print_table(found, limit or _TABLE_ROWS)


def parse_time(text: str | None, option: str) -> datetime | None:
    if text is None:
        return None
    try:
        if age := re.fullmatch(r"(\d+)([smhdw])", text):
            return utc_now() - timedelta(**{_UNITS[age[2]]: int(age[1])})
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(
            f"{option} takes a time such as 2027-01-31T14:30 or an age such as 8h, not {text!r}"
        ) from None


def _print_table(found: Iterator[Result], limit: int) -> None:
    rows = [
        (
            result.id,
            result.created_at,
            f"{result.recipe} v{result.version}",
            result.verdict or "pending",
            result.score,
            ", ".join(dict.fromkeys(each.type for each in result.regions if each.type)) or None,
            result.origin.part_id,
            result.origin.lot,
            result.error or result.image,
        )
        for result in islice(found, limit)
    ]
    if not rows:
        note("No inspection matches.")
        return
    print_table(("ID", "TIME", "RECIPE", "VERDICT", "SCORE", "TYPES", "PART", "LOT", "IMAGE"), rows)
    if next(found, None) is not None:
        note(f"These are the latest {limit}. For more: --limit, --csv or --json.")


def _print_summary(connection: Connection, wanted: Filter, *, as_json: bool) -> None:
    counts, causes = quality.totals(connection, wanted), quality.pareto(connection, wanted)
    if as_json:
        print_json(counts.to_json() | {"types": [vars(cause) for cause in causes]})
    elif counts.yield_ is None:
        note("No inspection matches.")
    else:
        say(
            f"Yield {counts.yield_:.2%} of {counted(counts.total, 'part')}: {counts.passed:,} "
            f"passed, {counts.rejected:,} rejected, {counted(counts.errors, 'error')}."
        )
        if causes:
            rows = [(each.type or "(untyped)", each.parts, f"{each.share:.0%}") for each in causes]
            print_table(("TYPE", "PARTS", "SHARE"), rows)
