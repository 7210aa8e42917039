"""`sparsight train`."""

from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from ...models.detection.methods import DEFAULT_METHOD, METHODS
from ...models.detection.network import DEFAULT_WEIGHTS
from ...models.detection.options import Options
from ...models.errors import UsageError
from ...workers.ingest.files import store_file
from ...workers.jobs.training import prepare_training
from ...workers.service import Service
from .arguments import AsJson, RecipeName, add_flags, expand_wildcards
from .output import note, print_json, say
from .progress import progress_bar
from .reports import print_version
from .session import follow, open_service

_EVERYDAY = ("false_reject_rate", "keep", "min_defect_px", "min_defect_mm", "pixel_size_mm")


def train(
    recipe: RecipeName,
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="GOOD_DIR",
            help="Folders or files of good parts only.",
            callback=expand_wildcards,
        ),
    ],
    method: Annotated[
        str, typer.Option(metavar="|".join(METHODS), help="How to detect defects.")
    ] = DEFAULT_METHOD,
    roi: Annotated[
        Path | None,
        typer.Option(metavar="MASK", help="An image that is bright where defects count."),
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FOLDER",
            help="A timm MobileNetV2 or ResNet for deep: a Hugging Face name, or a folder with "
            "model.safetensors.",
            show_default=f"the recipe's own, or {DEFAULT_WEIGHTS}",
        ),
    ] = None,
    activate: Annotated[bool, typer.Option(help="Use the new version from now on.")] = True,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Learn a part from images of good parts, as a new version of RECIPE."""
    options = Options.of(method, **given)
    with open_service() as service:
        version = train_recipe(
            service, recipe, paths, options, roi=roi, weights=weights, activate=activate
        )
    if as_json:
        print_json(version)
        return
    print_version(version)
    if version.get("types_note"):
        note(f"note: {version['types_note']}")
    if version.get("objection"):
        note(f"warning: it was not activated, since {version['objection']}")
    if not version["active"]:
        say(f"`sparsight recipes activate` puts version {version['version']} to use.")


def train_recipe(
    service: Service,
    recipe: str,
    paths: list[Path],
    options: Options,
    *,
    roi: Path | None = None,
    weights: str | None = None,
    activate: bool = True,
    note: str | None = None,
) -> dict[str, Any]:
    """Hand in the images, follow the training, and return the new version as JSON."""
    for path in (*paths, roi):
        if path is not None and not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        if path is not None and path.suffix.lower() == ".zip" and path.is_file():
            raise UsageError(f"{path}: unpack it, and give the folder")
    with progress_bar("Reading the images") as report:
        submit = prepare_training(
            service,
            recipe,
            paths,
            options,
            roi=roi and store_file(service, roi),
            weights=weights,
            activate=activate,
            note=note,
            progress=report,
        )
    return follow(service, submit(), "Training")


def _defaults(name: str) -> str | bool:
    values = {method: getattr(Options.of(method), name) for method in METHODS}
    usual = values[DEFAULT_METHOD]
    others = [f"{method}: {value}" for method, value in values.items() if value != usual]
    return "; ".join(others if usual is None or usual is False else [str(usual), *others]) or False


def _flag(field: Field[Any]) -> tuple[str, Any, Any, None]:
    flag, shown = f"--{field.name.replace('_', '-')}", _defaults(field.name)
    option = typer.Option(flag, help=field.metadata["help"], show_default=shown)
    return field.name, field.type | None, option, None  # pyright: ignore


_FIELDS = sorted(fields(Options), key=lambda field: field.name not in _EVERYDAY)
add_flags(train, [_flag(field) for field in _FIELDS if field.name != "method"])
