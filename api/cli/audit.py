"""`sparsight audit` and `sparsight second-admin`."""

from enum import StrEnum
from typing import Annotated

import typer

from ...models.store.audit import second_admin as rules
from ...models.store.audit.trail import Action, find_entries
from ...models.store.recipes import get_recipe, lock_recipe
from .arguments import AsJson, RecipeName
from .output import note, print_json, say
from .results import TIME_HELP, parse_time
from .session import open_service

_SHOWN = 50


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


def audit(
    recipe: Annotated[
        str | None, typer.Option(help="Only this recipe, under its earlier names too.")
    ] = None,
    who: Annotated[str | None, typer.Option(help="Only this token or login name.")] = None,
    action: Annotated[
        Action | None, typer.Option(metavar="NAME", help="Only this kind, such as version-added.")
    ] = None,
    since: Annotated[str | None, typer.Option(help=f"From: {TIME_HELP}")] = None,
    until: Annotated[str | None, typer.Option(help=f"Before: {TIME_HELP}")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10**12, help="The most to list. Default: 50, and all as JSON."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Who changed what, when, from which value to which, and why. The newest comes first.

    Give any command `--why TEXT` to have your reason recorded.
    """
    limit = limit or (None if as_json else _SHOWN)
    with open_service() as service, service.database.read() as connection:
        found = find_entries(
            connection,
            recipe_id=None if recipe is None else get_recipe(connection, recipe).id,
            who=who,
            action=action,
            since=parse_time(since, "--since"),
            until=parse_time(until, "--until"),
            limit=limit and limit + 1,
        )
    if as_json:
        print_json({"entries": [entry.to_json() for entry in found[:limit]]})
        return
    for entry in found[:limit]:
        what = ", ".join(filter(None, (entry.recipe, entry.subject)))
        when = f"{entry.at.astimezone():%Y-%m-%d %H:%M:%S %z}"
        say(f"{when}  {entry.who} ({entry.via})  {entry.action}: {what}")
        for line in (*entry.worded_changes, *([f"why: {entry.why}"] if entry.why else ())):
            say(f"    {line}")
    if not found:
        note("No entry matches.")
    elif limit and found[limit:]:
        note(f"These are the latest {limit}. For more: --limit or --json.")


def second_admin(
    recipe: RecipeName,
    switch: Annotated[
        Switch | None, typer.Argument(metavar="[on|off]", help="Without it, show the rule.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Let a version of RECIPE go live only once two admins have each activated it.

    Turning this off takes two admins as well.
    """
    with open_service() as service, service.database.write() as connection:
        recipe_id = get_recipe(connection, recipe).id
        if switch is not None:
            lock_recipe(connection, recipe_id)
            rules.set_required(connection, recipe_id, switch is Switch.ON)
        rule = rules.get_rule(connection, recipe_id)
    if as_json:
        print_json(vars(rule))
        return
    say(f"An activation of {recipe} needs {'two admins' if rule.required else 'one admin'}.")
    if rule.requested_by:
        say(f"{rule.requested_by} has asked to activate version {rule.requested_number}.")
    if rule.end_requested_by:
        say(f"{rule.end_requested_by} has asked to turn this off. Another admin must do the same.")
