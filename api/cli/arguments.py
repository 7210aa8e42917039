"""Arguments and options that several commands take."""

import glob
import os
from collections.abc import Iterable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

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


def expand_wildcards(paths: list[Path] | None) -> list[Path]:
    """An argument's callback, since Windows' shells leave `*` and `?` to the program."""
    expanded: list[Path] = []
    for path in paths or ():
        pattern = str(path).replace("[", "[[]")
        is_pattern = {"*", "?"} & set(pattern) and not os.path.lexists(path)
        matches = sorted(glob.glob(pattern)) if is_pattern else []  # noqa: PTH207
        expanded += map(Path, matches or [path])
    return expanded


def stands_alone(context: typer.Context, as_json: bool) -> bool:
    """Whether a group was typed with no subcommand. If it has one, that gets the `--json`."""
    if context.invoked_subcommand and as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}
    return context.invoked_subcommand is None


def add_flags(command: Any, flags: Iterable[tuple[str, Any, Any, Any]]) -> None:
    """Put these (name, type, option, default) in place of the command's `**given`.

    Typer reads a command's options from its signature.
    """
    *parameters, _ = signature(command).parameters.values()
    for name, kind, option, default in flags:
        hint = Annotated[kind, option]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=hint))
    command.__signature__ = Signature(parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
