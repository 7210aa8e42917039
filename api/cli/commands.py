"""The table of commands. Only the one that was typed is imported, so `--help` is instant."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

# By heading: the name, the module and its function (or Typer group), and a line of help.
COMMANDS = {
    "Inspect": [
        ("demo", "demo:demo", "Try everything on a simulated part."),
        ("train", "train:train", "Learn a part from a folder of good images."),
        ("inspect", "inspect:inspect", "Judge image files and folders."),
        ("results", "results:results", "List stored inspections."),
        ("parts", "parts:parts", "List parts that have several views, or come from a cell."),
    ],
    "Improve": [
        ("evaluate", "evaluate:evaluate", "Measure a recipe on labelled images."),
        ("tune", "tune:tune", "Learn a recipe's parameters from labelled images."),
        ("spec", "specification:spec", "Show or set the zones, and the defects that are allowed."),
        ("recipes", "recipes:app", "Manage recipes and their versions."),
    ],
    "Defect types": [
        ("learn-types", "defect_types:learn_types", "Learn to name defects from examples."),
        ("classify", "defect_types:classify", "Name the defect in each crop."),
        ("types", "defect_types:types", "Show a recipe's types, and pass false alarms."),
        ("synthesize", "synthesize:synthesize", "Draw defects on the boundary between types."),
        ("label-sample", "synthesize:label_sample", "Say which type a drawn sample shows."),
    ],
    "Run a line": [
        ("serve", "serve:serve", "Serve the HTTP API and the dashboard."),
        ("watch", "watch:watch", "Inspect each image that arrives in a folder."),
        ("cell", "cell:cell", "Run cameras for a PLC, over Modbus or OPC UA."),
        ("cameras", "cell:cameras", "List the cameras that can be reached."),
        ("capture", "cell:capture", "Take training images with a cell's cameras."),
        ("worker", "worker:worker", "Take jobs from Redis, as one of a fleet."),
        ("jobs", "jobs:app", "List, follow, cancel, retry and resume jobs."),
        ("token", "token:app", "Create and revoke access tokens."),
        ("outputs", "outputs:app", "Send results to a webhook or MQTT."),
    ],
    "Prove": [
        ("masters", "masters:app", "Keep master samples, and check them at shift start."),
        ("report", "acceptance:report", "Write an acceptance report."),
        ("audit", "audit:audit", "List who changed what, when and why."),
        ("second-admin", "audit:second_admin", "Require two admins for an activation."),
    ],
    "Keep": [
        ("retention", "retention:app", "Choose how long images and results are kept."),
        ("backup", "backup:backup", "Copy the database and the stored files."),
        ("restore", "backup:restore", "Bring a backup back."),
        ("export", "transfer:export_recipe", "Write a recipe to one file."),
        ("import", "transfer:import_recipe", "Add a recipe from an exported file."),
    ],
}


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """The application, with every command but the one in `arguments` as a line of help only."""
    typed = next((word for word in arguments if not word.startswith("-")), None)
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        # Rich's tables group the commands well, but cut long options short at 80 columns.
        rich_markup_mode=None if typed else "markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_sparsight)
    for heading, commands in COMMANDS.items():
        for name, home, summary in commands:
            if name != typed:
                app.command(name, help=summary, rich_help_panel=heading)(_not_typed)
                continue
            module, _, attribute = home.partition(":")
            command = getattr(import_module(f".{module}", __package__), attribute)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, short_help=summary)
            else:
                app.command(name, short_help=summary)(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"sparsight {version('sparsight')}")
        raise typer.Exit


def _sparsight(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
    why: Annotated[
        str | None, typer.Option(help="With any command: the reason, for the audit trail.")
    ] = None,
) -> None:
    """Visual inspection that learns a part from a few dozen good images."""


def _not_typed() -> None:
    raise AssertionError("only the command that was typed can run")
