"""`sparsight retention`."""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from ...models.detection.records import Verdict
from ...models.errors import UsageError
from ...models.store.retention import (
    RetentionRule,
    checked_days,
    get_model_days,
    get_rules,
    set_model_days,
    set_rule,
)
from ...workers.ingest.disk import disk_state
from ...workers.maintenance.recipes import expire_models
from ...workers.maintenance.retention import Removals, apply_retention, preview_retention
from ...workers.service import Service
from ..words import counted
from .arguments import AsJson, stands_alone
from .output import note, print_json, print_table, say
from .session import open_service

app = typer.Typer()


@app.callback(invoke_without_command=True)
def retention(context: typer.Context, as_json: AsJson = False) -> None:
    """Show how long images, results and models are kept, and how full the disk is.

    Until a rule is set, nothing is deleted. An image that a recipe, a label, a review or a job uses
    never is. `serve`, `watch` and `worker` apply the rules every minute.
    """
    if stands_alone(context, as_json):
        with open_service() as service:
            _show(service, as_json)


@app.command("set")
def set_(
    verdict: Annotated[Verdict, typer.Argument(help="The inspections that the rule is for.")],
    images: Annotated[
        str | None, typer.Option(metavar="DAYS", help="Keep their images so long, or `forever`.")
    ] = None,
    results: Annotated[
        str | None, typer.Option(metavar="DAYS", help="Keep their results so long, or `forever`.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count what the rule would remove now.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Set a rule, such as `set pass --images 7`. What is not given stays as it is."""
    given = {"images_days": images, "results_days": results}
    changes = {name: _days(text) for name, text in given.items() if text is not None}
    if not changes:
        raise UsageError("give --images DAYS, --results DAYS or both")
    with open_service() as service:
        with service.database.write() as connection:
            (old,) = (rule for rule in get_rules(connection) if rule.verdict == verdict)
            rule = replace(old, **changes)
            if not dry_run:
                set_rule(connection, rule)
        if dry_run:
            _report("Would remove", preview_retention(service, [rule]), as_json)
        else:
            _show(service, as_json)


@app.command()
def models(
    days: Annotated[str, typer.Argument(metavar="DAYS", help="A number of days, or `forever`.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count what the rule would remove now.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove a version's model once it has been out of use for so long. Its results stay.

    The active version keeps its model, and so does the one that a rollback would return to.
    """
    kept_days = checked_days(_days(days))
    with open_service() as service:
        if dry_run:
            found = 0 if kept_days is None else expire_models(service, kept_days, dry_run=True)
            _report("Would remove", Removals(models=found), as_json)
        else:
            service.database.commit(set_model_days, kept_days)
            _show(service, as_json)


@app.command()
def apply(as_json: AsJson = False) -> None:
    """Apply the rules now."""
    with open_service() as service:
        _report("Removed", apply_retention(service), as_json)


def _days(text: str) -> float | None:
    try:
        return None if text == "forever" else float(text)
    except ValueError:
        raise UsageError(f"{text!r} is neither a number of days nor `forever`") from None


def _show(service: Service, as_json: bool) -> None:
    rules = service.database.query(get_rules)
    model_days = service.database.query(get_model_days)
    disk = disk_state(service.settings)
    if as_json:
        print_json(
            {
                "rules": [rule.to_json() for rule in rules],
                "models_days": model_days,
                "disk": asdict(disk),
            }
        )
        return
    print_table(("verdict", "images", "results"), map(_row, rules))
    say(f"Models that are out of use are kept: {_period(model_days)}.")
    say(f"Disk: {disk.free_bytes / 1e9:.1f} GB free of {disk.total_bytes / 1e9:.1f} GB.")
    if disk.warning:
        note(f"warning: {disk.warning}")


def _row(rule: RetentionRule) -> list[str]:
    return [rule.verdict, _period(rule.images_days), _period(rule.results_days)]


def _period(days: float | None) -> str:
    return "forever" if days is None else f"{days:g} day{'s' * (days != 1)}"


def _report(verb: str, removals: Removals, as_json: bool) -> None:
    if as_json:
        print_json(removals.to_json())
        return
    say(f"{verb} {counted(removals.images, 'image')} and {counted(removals.results, 'result')}.")
    if removals.models:
        say(f"{verb} {counted(removals.models, 'model')}.")
    if removals.kept:
        say(f"Kept for a review or a label: {counted(removals.kept, 'image')}.")
    if removals.files_waiting:
        say(f"In the trash for up to an hour more: {counted(removals.files_waiting, 'file')}.")
