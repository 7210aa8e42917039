"""`sparsight parts`."""

from typing import Annotated

import typer

from ...models.detection.records import Verdict
from ...models.store.parts.records import MAX_PARTS, Part, find_parts
from .arguments import AsJson
from .output import note, print_json, print_table
from .session import open_service


def parts(
    part_id: Annotated[str | None, typer.Option(help="Only parts with this id.")] = None,
    line: Annotated[str | None, typer.Option(help="Only those of this line or cell.")] = None,
    verdict: Annotated[Verdict | None, typer.Option(help="Only those with this verdict.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List parts that have several views or come from a cell, newest first."""
    found: list[Part] = []
    with open_service() as service:
        while len(found) < limit and (
            page := service.database.query(
                find_parts,
                part_id=part_id,
                line=line,
                verdict=verdict,
                before=found[-1].id if found else None,
                limit=min(limit - len(found), MAX_PARTS),
            )
        ):
            found += page
    if as_json:
        for part in found:
            print_json(part.to_json())
    elif found:
        headings = ("Time", "Line", "Part", "Trigger", "Verdict", "Views", "Error")
        print_table(headings, map(_row, found))
    else:
        note("No such parts. `sparsight results` lists single images.")


def _row(part: Part) -> tuple[object, ...]:
    views = [f"{name} {view.verdict or 'waiting'}" for name, view in part.views.items()]
    seen = ", ".join(views + [f"{name} missing" for name in part.missing])
    verdict = part.verdict or "waiting"
    return part.created_at, part.line, part.part_id, part.trigger, verdict, seen, part.error
