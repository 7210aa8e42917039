"""`sparsight train`."""

import inspect
import re
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from ...models.detection.network import DEFAULT_WEIGHTS
from ...models.detection.options import DEFAULT_METHOD, Method, Options
from ...models.errors import UsageError
from ...models.imaging.datasets.folders import require_only_good
from ...models.store.names import checked_name
from ...workers.ingest.files import images_under, store_file, store_files
from ...workers.jobs.training import store_network, submit_training
from ...workers.service import Service
from ..words import counted
from .arguments import AsJson, RecipeName
from .output import note, print_json, say
from .progress import progress_bar
from .reports import print_version
from .session import follow, open_service

_EVERYDAY = ("false_reject_rate", "keep", "min_defect_px", "min_defect_mm", "pixel_size_mm")


def train(
    recipe: RecipeName,
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="GOOD_DIR", help="Folders or files of good parts only."),
    ],
    method: Annotated[Method, typer.Option(help="How to detect defects.")] = DEFAULT_METHOD,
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
    checked_name(recipe, "the recipe's name")
    for path in (*paths, roi):
        if path is not None and not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        if path is not None and path.suffix.lower() == ".zip" and path.is_file():
            raise UsageError(f"{path}: unpack it, and give the folder")
    # A mask that is kept beside the images is not one of them.
    images = [
        path for path in images_under(paths) if roi is None or path.resolve() != roi.resolve()
    ]
    for path in paths:
        require_only_good(path)
    network_key = store_network(service, recipe, options.method, weights)
    mask = roi and store_file(service, roi)
    with progress_bar(f"Reading {counted(len(images), 'image')}") as report:
        stored = store_files(service, images, report)
    job_id = submit_training(
        service,
        recipe,
        stored,
        options,
        roi=mask,
        network_key=network_key,
        activate=activate,
        note=note,
    )
    return follow(service, job_id, "Training")


def _option_parameters() -> list[inspect.Parameter]:
    """One for each field of `Options`, described by that class's docstring."""
    described = dict(
        re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(Options) or "", re.M)
    )
    parameters = []
    for field in sorted(fields(Options), key=lambda field: field.name not in _EVERYDAY):
        if field.name == "method":
            continue
        text = " ".join(described.get(field.name, "").split())
        option = typer.Option(
            f"--{field.name.replace('_', '-')}",
            help=text[0].upper() + text[1:] if text[:1].isascii() and text else text,
            show_default=_defaults(field.name),
        )
        annotation = Annotated[field.type | None, option]  # pyright: ignore
        parameters.append(
            inspect.Parameter(
                field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    return parameters


def _defaults(name: str) -> str | bool:
    values = {method: getattr(Options.of(method), name) for method in Method}
    usual = values[DEFAULT_METHOD]
    others = [f"{method}: {value}" for method, value in values.items() if value != usual]
    return "; ".join(others if usual is None or usual is False else [str(usual), *others]) or False


# Typer reads a command's options from its signature.
*_OWN, _ = inspect.signature(train).parameters.values()
_ALL = [*_OWN, *_option_parameters()]
train.__signature__ = inspect.Signature(_ALL)  # pyright: ignore[reportFunctionMemberAccess]
train.__annotations__ = {parameter.name: parameter.annotation for parameter in _ALL}
