"""`sparsight demo`."""

import secrets
import sys
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from ...models.errors import UsageError
from ...models.imaging.simulator import SimulatedPart, write_dataset
from ...models.store.access.tokens import FIRST_SIGN_IN_HOURS, Role, create_token
from ...models.store.recipes import list_recipes, list_versions
from ...models.tuning.options import TuningOptions
from ...workers.examination import inspecting_version
from ...workers.ingest.simulated_line import running_line, write_parts
from ...workers.jobs.tuning.run import submit_tuning
from ...workers.jobs.types.learning import submit_type_learning
from ...workers.jobs.types.sources import TypeSource
from ...workers.jobs.types.synthesis import submit_synthesis
from ...workers.service import Service
from ..cell.extra import needing_the_extra
from .inspect import inspect_and_print
from .output import note, say
from .reports import print_version
from .session import follow, hand_in_dataset, open_service
from .train import train_recipe

RECIPE = "demo"
_NOTE = "trained on a simulated part"
# A short search: the demo is there to show tuning, and a first run also compiles the kernels.
_TUNING = TuningOptions(steps=4, max_rounds=1)


def demo(
    serve: Annotated[
        bool | None,
        typer.Option(
            help="Then open the dashboard on a simulated line, until Ctrl-C.",
            show_default="in a terminal",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the images and overlays go.")
    ] = Path("sparsight-demo"),
    height: Annotated[
        int, typer.Option(min=96, max=4100, help="Of the images; the paper's camera has 2050.")
    ] = 512,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    cell: Annotated[
        bool, typer.Option("--cell", help="Show a simulated cell with two cameras and a PLC.")
    ] = False,
) -> None:
    """Show the whole product on a simulated metal part, as the recipe `demo`.

    It trains, tunes, learns defect types, synthesises the boundaries between them, inspects new
    parts, and opens the dashboard on a running line.
    """
    part = SimulatedPart((height, round(height * 2448 / 2050)))
    with open_service() as service:
        line = _cell(service, part, out / "cell") if cell else running_line(service, RECIPE, part)
        _refuse_a_real_recipe(service)
        _learn(service, part, out / "images")
        say()
        say("Parts that it has never seen. Some of the defects are faint on purpose:")
        version, overlays = inspecting_version(service, RECIPE), out / "overlays"
        inspect_and_print(service, version, write_parts(part, out / "new"), overlays=overlays)
        say()
        say(f"Each result is drawn in {overlays}.")
        if (cell or _at_a_terminal()) if serve is None else serve:
            _show(service, line, port)
        else:
            say("Next: `sparsight serve` shows all this in the dashboard.")


def _learn(service: Service, part: SimulatedPart, images: Path) -> None:
    note(f"Photographing a simulated part at {part.shape[1]}×{part.shape[0]} into {images}")
    write_dataset(images, shape=part.shape, train=30, good=10, per_type=16)
    # This method needs no download, so the demo works offline.
    options = {"method": "sparse"}
    print_version(train_recipe(service, RECIPE, [images / "train/good"], options, note=_NOTE))
    say()
    labelled = hand_in_dataset(service, images)
    tuned = follow(service, submit_tuning(service, RECIPE, labelled, _TUNING), "Tuning")
    fate = "active" if tuned["activated"] else f"not active: {tuned['reason']}"
    say(
        f"Tuned: a weighted pixel accuracy of {tuned['accuracy_after']:.3f} on held-back images, "
        f"from {tuned['accuracy_before']:.3f}. Version {tuned['version']} is {fate}."
    )
    learning = submit_type_learning(service, RECIPE, TypeSource(frames=labelled.samples))
    types = follow(service, learning, "Learning types")
    say(
        f"Learned the types {', '.join(types['types'])}: {types['accuracy']:.0%} of "
        f"{types['crops']} crops are typed rightly by trees that never saw them."
    )
    synthesis = submit_synthesis(service, inspecting_version(service, RECIPE), count=2)
    drawn = follow(service, synthesis, "Synthesising")
    say(f"Synthesised {drawn['on_boundary']} defects that lie on a boundary between two types.")


def _cell(service: Service, part: SimulatedPart, folder: Path) -> AbstractContextManager[None]:
    with needing_the_extra():
        from ..cell.simulated_cell import running_simulation, write_cell
    path = write_cell(part, RECIPE, folder)
    note(f"The simulated cell is described in {path}")
    return running_simulation(service, path)


def _show(service: Service, line: AbstractContextManager[None], port: int) -> None:
    from ..server import run_server, sign_in_link

    def greet(url: str) -> None:
        name, lifetime = f"demo-{secrets.token_hex(2)}", timedelta(hours=FIRST_SIGN_IN_HOURS)
        with service.database.write() as connection:
            link = sign_in_link(url, create_token(connection, name, Role.ADMIN, lifetime=lifetime))
        say(f"A simulated line is running. Ctrl-C stops it. The dashboard: {link}")
        if _at_a_terminal():
            typer.launch(link)

    with line:
        run_server(service, port=port, log_level="warning", on_ready=greet)


def _at_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def _refuse_a_real_recipe(service: Service) -> None:
    with service.database.read() as connection:
        exists = any(recipe.name == RECIPE for recipe in list_recipes(connection))
        if exists and list_versions(connection, RECIPE)[0].note != _NOTE:
            raise UsageError(
                f"you have a recipe of your own named {RECIPE!r}: run the demo with another "
                "SPARSIGHT_HOME"
            )
