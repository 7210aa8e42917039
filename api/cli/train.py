"""`sparsight train`."""

from collections.abc import Mapping
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from ...models.detection.methods import DEFAULT_METHOD, METHODS
from ...models.detection.network import DEFAULT_WEIGHTS
from ...models.detection.options import Options
from ...models.detection.records import Fitness
from ...models.errors import UsageError
from ...workers.ingest.datasets import store_defects
from ...workers.ingest.files import store_file
from ...workers.jobs.training import prepare_training
from ...workers.service import Service
from .arguments import AsJson, RecipeName, add_flags, expand_wildcards
from .fitness import with_picture
from .output import Exit, note, print_json, say
from .progress import progress_bar
from .reports import print_version
from .session import follow, open_service

_EVERYDAY = (
    *("false_reject_rate", "keep", "min_defect_px", "min_defect_mm", "pixel_size_mm"),
    "time_budget_ms",
)


def train(
    recipe: RecipeName,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[GOOD_DIR]...",
            help="Folders or files of good parts only. With none, the recipe's stored images.",
            callback=expand_wildcards,
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="|".join(METHODS), help="How to detect defects.", show_default=DEFAULT_METHOD
        ),
    ] = None,
    defects: Annotated[
        Path | None,
        typer.Option(
            metavar="DATASET",
            help="A folder of defective images to teach, with masks, boxes or neither.",
        ),
    ] = None,
    roi: Annotated[
        Path | None,
        typer.Option(metavar="MASK", help="An image that is bright where defects count."),
    ] = None,
    usual_pose: Annotated[
        Path | None, typer.Option(metavar="PHOTO", help="The photo that MASK was drawn on.")
    ] = None,
    whole_frame: Annotated[
        bool, typer.Option("--whole-frame", help="Drop the recipe's region of interest.")
    ] = False,
    version: Annotated[
        int | None, typer.Option("--version", help="Start from this version, not the active one.")
    ] = None,
    fresh: Annotated[
        bool,
        typer.Option(
            "--fresh", help="Inherit no option, region, specification, limit or teaching."
        ),
    ] = False,
    weights: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_PATH",
            help="The network of deep: a FILE.onnx, or a timm MobileNetV2, ResNet or DINOv2 as a "
            "Hugging Face name or a folder with model.safetensors.",
            show_default=f"the recipe's own, or {DEFAULT_WEIGHTS}",
        ),
    ] = None,
    activate: Annotated[bool, typer.Option(help="Use the new version from now on.")] = True,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Learn a part from images of good parts, as a new version of RECIPE.

    The new version inherits every setting that is not given; the defaults are for a new recipe.
    It is good, weak or unfit. An unfit one is stored but not activated, and the exit code is 3.
    """
    with open_service() as service:
        trained = train_recipe(
            service,
            recipe,
            paths or [],
            given | {"method": method},
            defects=defects,
            roi=roi,
            usual_pose=usual_pose,
            whole_frame=whole_frame,
            version=version,
            fresh=fresh,
            weights=weights,
            activate=activate,
        )
    if as_json:
        print_json(trained)
    else:
        _print_outcome(trained)
    if trained["fitness"] == Fitness.UNFIT:
        raise typer.Exit(Exit.FAILED)


def train_recipe(
    service: Service,
    recipe: str,
    paths: list[Path],
    given: Mapping[str, Any],
    *,
    defects: Path | None = None,
    roi: Path | None = None,
    usual_pose: Path | None = None,
    **how: Any,
) -> dict[str, Any]:
    """Hand in the images, follow the training, and return the new version as JSON.

    `given` and `how` are as for `prepare_training`.
    """
    for path in (*paths, defects, roi, usual_pose):
        if path is not None and not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        if path is not None and path.suffix.lower() == ".zip" and path.is_file():
            raise UsageError(f"{path}: unpack it, and give the folder")
    with progress_bar("Reading the images") as report:
        submit = prepare_training(
            service,
            recipe,
            paths,
            given,
            defects=defects and store_defects(service, defects),
            roi=roi and store_file(service, roi),
            usual_pose=usual_pose and store_file(service, usual_pose),
            progress=report,
            **how,
        )
    return with_picture(service, follow(service, submit(), "Training"))


def _print_outcome(version: Mapping[str, Any]) -> None:
    print_version(version)
    for change in version["changes"]:
        say(change)
    for text in filter(None, [*version["notes"], version["types_note"]]):
        note(f"note: {text}")
    if version.get("objection"):
        note(f"warning: it was not activated, since {version['objection']}")
    if not version["active"]:
        number = version["version"]
        say(
            f"`sparsight inspect --version {number}` tries it, and `sparsight recipes activate` "
            f"puts version {number} to use."
        )


def _defaults(name: str) -> str | bool:
    values = {method: getattr(Options.of(method), name) for method in METHODS}
    usual = values[DEFAULT_METHOD]
    others = [f"{method}: {value}" for method, value in values.items() if value != usual]
    return "; ".join(others if usual is None or usual is False else [str(usual), *others]) or False


def _flag(field: Field[Any]) -> tuple[str, Any, Any, None]:
    flag, shown = f"--{field.name.replace('_', '-')}", _defaults(field.name)
    if field.type is bool:
        flag += f"/--no-{flag[2:]}"
    option = typer.Option(flag, help=field.metadata["help"], show_default=shown)
    return field.name, field.type | None, option, None  # pyright: ignore


_FIELDS = sorted(fields(Options), key=lambda field: field.name not in _EVERYDAY)
add_flags(train, [_flag(field) for field in _FIELDS if field.name != "method"])
