"""`sparsight demo`."""

from pathlib import Path
from typing import Annotated

import typer

from ...models.detection.options import Method, Options
from ...models.errors import UsageError
from ...models.imaging.simulator import write_dataset
from ...models.store.recipes import list_recipes, list_versions
from ...workers.inspection import inspecting_version
from ...workers.intake import images_under
from ...workers.service import Service
from .inspect import inspect_and_print
from .output import note, say
from .reports import print_version
from .session import open_service
from .train import train_recipe

RECIPE = "demo"
_NOTE = "trained on a simulated part"


def demo(
    serve: Annotated[bool, typer.Option(help="Then serve the dashboard until Ctrl-C.")] = True,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the images and overlays go.")
    ] = Path("sparsight-demo"),
    height: Annotated[
        int, typer.Option(min=96, max=4100, help="Of the images; the paper's camera has 2050.")
    ] = 1025,
) -> None:
    """Train the recipe `demo` on a simulated metal part, and inspect parts with defects."""
    with open_service() as service:
        _refuse_a_real_recipe(service)
        images, overlays = out / "images", out / "overlays"
        shape = (height, round(height * 2448 / 2050))
        note(f"Photographing a simulated part at {shape[1]}×{shape[0]} into {images}")
        write_dataset(images, shape=shape, train=30, good=6, per_type=3)
        # This method needs no download, so the demo works offline.
        options = Options.of(Method.SPARSE)
        print_version(train_recipe(service, RECIPE, [images / "train/good"], options, note=_NOTE))
        say()
        version = inspecting_version(service, RECIPE)
        inspect_and_print(service, version, images_under([images / "test"]), overlays=overlays)
    say()
    say(f"Each result is drawn in {overlays}. Some of the defects are faint on purpose.")
    say(f"Next: sparsight evaluate {RECIPE} {images}")
    if serve:
        from .serve import serve as run_server

        run_server()


def _refuse_a_real_recipe(service: Service) -> None:
    with service.database.read() as connection:
        exists = any(recipe.name == RECIPE for recipe in list_recipes(connection))
        if exists and list_versions(connection, RECIPE)[0].note != _NOTE:
            raise UsageError(
                f"you have a recipe of your own named {RECIPE!r}: run the demo with another "
                "SPARSIGHT_HOME"
            )
