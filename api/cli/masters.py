"""`sparsight masters`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from ...models.detection.records import Verdict
from ...models.errors import UsageError
from ...models.store.masters import checks, samples
from ...models.store.masters.checks import Check, Outcome, Step
from ...models.store.masters.overview import get_overview
from ...models.store.recipes import get_recipe
from ...workers.ingest.files import images_under, store_files
from ...workers.masters import add_masters
from ...workers.service import Service
from .arguments import AsJson, RecipeName, expand_wildcards
from .output import Exit, note, print_json, print_table, say
from .session import open_service

app = typer.Typer(
    no_args_is_help=True,
    help="Keep good and bad master samples. No version goes live that misjudges one.",
)
_LOOK_EVERY_S = 0.2


@app.command("list")
def list_(recipe: RecipeName, as_json: AsJson = False) -> None:
    """A recipe's masters, and how each line stands with its check."""
    with open_service() as service:
        _show(service, recipe, as_json)


@app.command()
def add(
    recipe: RecipeName,
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="IMAGE...",
            help="One image for each master, named as the part is marked, or folders of them.",
            callback=expand_wildcards,
        ),
    ],
    good: Annotated[bool, typer.Option("--good/--bad", help="Whether they must pass.")],
    as_json: AsJson = False,
) -> None:
    """Add masters. A check asks for them in the order that they were added."""
    with open_service() as service:
        service.database.query(get_recipe, recipe)
        samples.require_few(len(images := images_under(paths)))
        expected = Verdict.PASS if good else Verdict.REJECT
        for fault in add_masters(service, recipe, store_files(service, images), expected=expected):
            note(f"warning: with the current version, {fault}")
        _show(service, recipe, as_json)


@app.command()
def remove(
    recipe: RecipeName,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The master's name.")],
    as_json: AsJson = False,
) -> None:
    """Remove a master."""
    with open_service() as service:
        recipe_id = service.database.query(get_recipe, recipe).id
        service.database.commit(samples.remove_master, recipe_id, name)
        _show(service, recipe, as_json)


@app.command()
def require(
    recipe: RecipeName,
    hours: Annotated[str, typer.Argument(metavar="HOURS", help="A number of hours, or `never`.")],
    as_json: AsJson = False,
) -> None:
    """Require a passed check every so many hours. Without one, a line's images end as errors."""
    try:
        every = None if hours == "never" else float(hours)
    except ValueError:
        raise UsageError(f"{hours!r} is neither a number of hours nor `never`") from None
    with open_service() as service:
        recipe_id = service.database.query(get_recipe, recipe).id
        service.database.commit(samples.set_interval, recipe_id, every)
        _show(service, recipe, as_json)


@app.command()
def check(
    recipe: RecipeName,
    line: Annotated[
        str | None,
        typer.Option(help="The line or cell. Leave it out if the images name no line."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Take the line's next images as the masters, and say which to put under the camera.

    Exits with 0 if the check passes, 1 if it fails, and 3 if the masters did not all come.
    """
    with open_service() as service:
        recipe_id = service.database.query(get_recipe, recipe).id
        started = service.database.commit(checks.start_check, recipe_id, line)
        try:
            done = _guide(service, started)
        except BaseException:
            service.database.commit(checks.cancel_check, started.id)
            raise
    if as_json:
        print_json(done.to_json())
    elif done.outcome is Outcome.FAILED:
        say(f"The check failed: {'; '.join(done.faults)}.")
        say("Check the lighting, the lens and the order of the masters. Then run it again.")
    else:
        say("The check passed." if done.outcome else "The check ended before all masters came.")
    codes = {Outcome.PASSED: Exit.OK, Outcome.FAILED: Exit.REJECT, None: Exit.FAILED}
    raise typer.Exit(codes[done.outcome])


def _guide(service: Service, check: Check) -> Check:
    asked: Step | None = None
    while check.running:
        if (step := check.next_step) and step != asked:
            place = f"{check.steps.index(step) + 1} of {len(check.steps)}"
            note(f"Run the master {step.master.name} through the camera ({place}).")
            asked = step
        time.sleep(_LOOK_EVERY_S)
        check = service.database.query(checks.get_check, check.id)
    return check


def _show(service: Service, recipe: str, as_json: bool) -> None:
    overview = service.database.query(get_overview, recipe)
    if as_json:
        print_json(overview.to_json())
        return
    if not overview.masters:
        say(f"{recipe} has no masters. `sparsight masters add` adds some.")
        return
    print_table(("MASTER", "MUST"), ((each.name, each.expected) for each in overview.masters))
    hours = overview.every_hours
    say(f"A passed check is required every {hours:g} h." if hours else "No check is required.")
    if overview.standings:
        rows = (
            (each.line or None, each.state, each.last and each.last.decided_at, each.valid_until)
            for each in overview.standings
        )
        print_table(("LINE", "STATE", "LAST CHECK", "VALID UNTIL"), rows)
