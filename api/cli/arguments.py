"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

RecipeName = Annotated[str, typer.Argument(metavar="RECIPE", help="The recipe's name.")]
DatasetFolder = Annotated[
    Path,
    typer.Argument(
        metavar="DATASET",
        help="Labelled images: the MVTec layout, a folder per type, or LabelMe, COCO or VOC files.",
    ),
]
VersionNumber = Annotated[
    int | None, typer.Option("--version", help="Use this version, not the active one.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def stands_alone(context: typer.Context, as_json: bool) -> bool:
    """Whether a group was typed with no subcommand. If it has one, that gets the `--json`."""
    if context.invoked_subcommand and as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}
    return context.invoked_subcommand is None
