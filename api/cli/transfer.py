"""`sparsight export` and `sparsight import`."""

from pathlib import Path
from typing import Annotated

import typer

from ...models.archive import replacing
from ...models.errors import UsageError
from ...models.store.recipes import get_version
from ...workers.maintenance import transfer
from .arguments import AsJson, RecipeName, VersionNumber
from .output import print_json, say
from .session import open_service


def export_recipe(
    recipe: RecipeName,
    path: Annotated[Path, typer.Argument(metavar="FILE", help="Such as bracket.sparsight.")],
    number: VersionNumber = None,
    images: Annotated[
        bool, typer.Option(help="Include the images that it learned from, which tuning needs.")
    ] = True,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a version of a recipe to one file: its detector, limit, region and defect types."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder: name a file, such as part{transfer.SUFFIX}")
    if path.exists() and not (overwrite and path.is_file()):
        raise UsageError(f"{path} exists: choose another name, or give --overwrite")
    with open_service() as service:
        version = service.database.query(get_version, recipe, number)
        with replacing(path) as file:
            transfer.export_recipe(service, version, file, images=images)
    size_bytes = path.stat().st_size
    if as_json:
        print_json(
            {"recipe": recipe, "version": version.number, "file": str(path), "bytes": size_bytes}
        )
    else:
        say(f"Wrote version {version.number} of {recipe} to {path} ({size_bytes / 1e6:.1f} MB).")


def import_recipe(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="Made by `sparsight export`.")],
    name: Annotated[str | None, typer.Option(help="Use this name, not the exported one.")] = None,
    activate: Annotated[
        bool, typer.Option("--activate", help="Use it at once, in place of the active version.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add an exported recipe. If the name is in use, it becomes that recipe's next version."""
    if not path.is_file():
        raise UsageError(f"{path}: there is no such file")
    with open_service() as service, path.open("rb") as file:
        version = transfer.import_recipe(
            service, file, name=name, activate=activate, source=str(path)
        )
    if as_json:
        print_json(version.to_json())
    else:
        state = "active" if version.active else "not active until `sparsight recipes activate`"
        say(f"Imported as version {version.number} of {version.recipe}, which is {state}.")
