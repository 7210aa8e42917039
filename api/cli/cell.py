"""`sparsight cell`, `cameras` and `capture`."""

import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from ...models.archive import replacing
from ...models.errors import UsageError
from ...models.imaging.decoding import encode_image
from ...models.settings import load_settings
from ...workers.jobs import KINDS
from ...workers.maintenance.background import background
from ...workers.service import Service
from ..cell.cameras.station import Station
from ..cell.cell_file import read_cell_file
from ..cell.extra import needing_the_extra
from ..cell.running import running_cell
from .arguments import AsJson
from .output import note, print_json, print_table, say
from .watch import logging_to_notes

CellPath = Annotated[Path, typer.Argument(metavar="FILE.toml", help="The cell's file.")]
_CONNECT_S = 15


def cell(path: CellPath) -> None:
    """Run a cell: the PLC triggers, the cameras shoot, and the PLC gets each verdict in time."""
    file = read_cell_file(path)
    # A deadline must not depend on a broker or on other lines, so a cell inspects by itself.
    settings = load_settings().model_copy(update={"broker_url": None})
    with (
        logging_to_notes(),
        Service(settings, KINDS, adopts=True) as service,
        running_cell(service, file) as addresses,
        background(service),
    ):
        for protocol, address in addresses.items():
            note(f"The cell {file.name} answers {protocol} on {address}.")
        forever = threading.Event()
        while not forever.wait(1):  # Windows delivers no signal to an endless wait
            pass


def cameras(
    gentl: Annotated[
        Path | None,
        typer.Option(metavar="PRODUCER.cti", help="List this producer's cameras, not Basler's."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the cameras that can be reached, each with its `source` for a cell's file."""
    with needing_the_extra():
        if gentl is None:
            from ..cell.cameras import pylon

            found = pylon.list_cameras()
        else:
            from ..cell.cameras import gentl as producers

            found = producers.list_cameras(gentl)
    if as_json:
        for camera in found:
            print_json(vars(camera))
    elif found:
        print_table(("Source", "Vendor", "Model"), (tuple(vars(each).values()) for each in found))
    else:
        note("No camera was found. Check its cable and its power; for other makes, use --gentl.")


def capture(
    path: CellPath,
    out: Annotated[Path, typer.Argument(metavar="DIR", help="Gets a folder for each camera.")],
    count: Annotated[int, typer.Option(min=1, help="How many parts.")] = 30,
    every: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="Shoot at this pace, and not on Enter."),
    ] = None,
    camera: Annotated[list[str] | None, typer.Option(help="Only this camera.")] = None,
    wait: Annotated[
        float, typer.Option(min=0.1, metavar="SECONDS", help="How long a frame may take to come.")
    ] = 60,
) -> None:
    """Save training images, taken with exactly the settings of a cell's file.

    Stop the cell first. A camera that is triggered by a wire waits for that trigger.
    """
    file, settings = read_cell_file(path), load_settings()
    if unknown := set(camera or ()) - {each.name for each in file.camera}:
        raise UsageError(f"{path} has no camera {min(unknown)!r}")
    tables = [each for each in file.camera if not camera or each.name in camera]
    stations = {each.name: Station(each, settings, wait) for each in tables}
    with ExitStack() as running:
        for station in stations.values():
            station.start()
            running.callback(station.stop)
        for number in range(1, count + 1):
            _await_cameras(list(stations.values()))
            if every is None:
                typer.prompt(
                    f"Put good part {number} in place, and press Enter", "", show_default=False
                )
            elif number > 1:
                time.sleep(every)
            shots = {name: each.shoot(time.monotonic()) for name, each in stations.items()}
            for name, shot in shots.items():
                frame = shot.result()
                saved = out / _folder_name(name) / f"{frame.captured_at:%Y%m%d-%H%M%S-%f}.png"
                with replacing(saved) as picture:
                    picture.write(encode_image(frame.image(settings.max_pixels)))
                say(saved)
    note(f"Next: `sparsight train RECIPE {out / _folder_name(tables[0].name)}`")


def _await_cameras(stations: list[Station]) -> None:
    until_s = time.monotonic() + _CONNECT_S
    for station in stations:
        while hold := station.hold():
            if time.monotonic() > until_s:
                raise hold
            time.sleep(0.02)


def _folder_name(camera: str) -> str:
    """A name is any text, so it must not be taken for a path."""
    return "".join(c if c.isalnum() or c in "-_ " else f"%{ord(c):02X}" for c in camera)
