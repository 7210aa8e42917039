"""`sparsight spec`."""

from pathlib import Path
from typing import Annotated

import typer

from ...models.specification.records import Specification
from ...models.specification.sentences import sentences
from ...models.specification.toml_file import read_specification, to_toml
from ...models.store.recipes import get_version
from ...workers.jobs.specification import in_force, set_specification, specified
from .arguments import AsJson, RecipeName, VersionNumber
from .output import print_json, say
from .session import open_service


def spec(
    recipe: RecipeName,
    path: Annotated[
        Path | None, typer.Argument(metavar="[FILE.toml]", help="The zones and rules to set.")
    ] = None,
    number: VersionNumber = None,
    activate: Annotated[bool, typer.Option(help="Use the new version at once.")] = True,
    allow_escapes: Annotated[
        bool, typer.Option("--allow-escapes", help="Even if it passes confirmed defects.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Set RECIPE's specification from a file, as a new version.

    With no file, print the specification in the form of such a file.
    """
    with open_service() as service:
        version = parent = service.database.query(get_version, recipe, number)
        if path is not None:
            read = read_specification(path, lambda each: specified(service, parent, each))
            how = {"activate": activate, "allow_escapes": allow_escapes}
            version = set_specification(service, parent, read, **how)
        said = sentences(in_force(service, version))
    if as_json:
        print_json(version.to_json())
    elif path is None:
        written = to_toml(Specification.from_json(version.contents.specification))
        comments = [f"# {line}" for line in (f"Version {version.number} of {recipe}.", *said)]
        for line in (*comments, "", *written.split("\n")[:-1]):
            say(line)
    else:
        state = "active" if version.active else "not active until `sparsight recipes activate`"
        has = (
            "has this specification already"
            if version.id == parent.id
            else "has this specification"
        )
        for line in (f"Version {version.number} of {recipe} {has}. It is {state}.", *said):
            say(line)
