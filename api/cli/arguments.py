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
