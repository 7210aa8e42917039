"""A simulated cell for the demo: two folders for cameras, and a simulated PLC."""

import random
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from ...models.imaging.decoding import encode_image
from ...models.imaging.simulator import DEFECT_TYPES, SimulatedPart
from ...workers.service import Service
from .cell_file import read_cell_file
from .plc.simulated import SimulatedPlc
from .running import running_cell

_FIRST_NEW_PART = 20_000
_PARTS = 40
_DEFECT_RATE = 0.08
_PERIOD_S = 1.5
_FILE = """\
name = "simulated-cell"
deadline_ms = {deadline_ms}

[modbus]
listen = "127.0.0.1:0"     # 0 takes any free port
peers = ["127.0.0.1"]

[[camera]]
name = "top"
source = "folder:top"

[[camera]]
name = "bottom"
source = "folder:bottom"

[[product]]
number = 1
recipes = {{ top = "{recipe}", bottom = "{recipe}" }}
"""


def write_cell(part: SimulatedPart, recipe: str, folder: Path) -> Path:
    """The cameras' pictures, and the cell's file."""
    for side, camera in enumerate(("top", "bottom")):
        (folder / camera).mkdir(parents=True, exist_ok=True)
        for number in range(_PARTS):
            chance = random.Random(index := _FIRST_NEW_PART + 2 * number + side)
            defect = chance.choice(DEFECT_TYPES) if chance.random() < _DEFECT_RATE else None
            picture = encode_image(part.render(index, defect).image)
            (folder / camera / f"{number:02}.png").write_bytes(picture)
    path = folder / "cell.toml"
    path.write_text(_FILE.format(recipe=recipe, deadline_ms=max(500, part.shape[0])))
    return path


@contextmanager
def running_simulation(service: Service, path: Path) -> Iterator[None]:
    stopping = threading.Event()

    def play() -> None:
        with closing(SimulatedPlc(addresses["Modbus"], scan_s=0.02)) as plc:
            plc.write(product=1)
            for number in count(1):
                if stopping.wait(_PERIOD_S):
                    return
                if plc.read().ready:
                    plc.trigger(f"SIM-{number:05}")
                    plc.result()

    with running_cell(service, read_cell_file(path)) as addresses:
        thread = threading.Thread(target=play, name="simulated PLC", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()
