import shutil
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import pytest
from sparsight.api.cell.cell_file import read_cell_file
from sparsight.api.cell.plc.simulated import SimulatedPlc
from sparsight.api.cell.running import running_cell
from sparsight.models.imaging.decoding import read_image
from sparsight.models.store.parts.records import find_parts

from harness.processes import wait_until

MODBUS = '[modbus]\nlisten = "127.0.0.1:0"\npeers = ["127.0.0.1"]\n'
CAMERAS = """
[[camera]]
name = "top"
source = "folder:top"
[[camera]]
name = "side"
source = "folder:side"
[[product]]
number = 1
recipes = { top = "part", side = "part" }
[[product]]
number = 2
recipes = { top = "other" }
"""


@pytest.fixture(scope="session")
def pictures(dataset, detector):
    """Paths by their verdict."""
    found = {"pass": [], "reject": []}
    for path in sorted(dataset.glob("t*/*/*.png")):
        found[detector.inspect(read_image(path)).verdict.value].append(path)
    return found


@dataclass
class Running:
    service: object
    addresses: dict
    plc: SimulatedPlc

    def parts(self, count):
        """Oldest first, once that many are decided."""

        def decided():
            parts = self.service.database.query(find_parts)[::-1]
            return len(parts) >= count and all(part.verdict for part in parts) and parts

        return wait_until(decided, "the stored parts")


@pytest.fixture
def run_cell(tmp_path, add_recipe, pictures):
    """`with run_cell(service) as cell:` has two folders, whose second part's side is defective."""
    good, bad = pictures["pass"], pictures["reject"]
    for camera, paths in {"top": good[:3], "side": [good[3], bad[0], good[4]]}.items():
        (tmp_path / camera).mkdir()
        for number, path in enumerate(paths):
            shutil.copy(path, tmp_path / camera / f"{number}.png")

    @contextmanager
    def run(service, *, head="deadline_ms = 60000", tables=MODBUS, more=""):
        add_recipe(service), add_recipe(service, "other")
        (path := tmp_path / "cell.toml").write_text(f'name = "c"\n{head}\n{tables}{more}{CAMERAS}')
        with running_cell(service, read_cell_file(path)) as addresses, ExitStack() as opened:
            plc = None
            if "Modbus" in addresses:
                plc = opened.enter_context(closing(SimulatedPlc(addresses["Modbus"])))
            yield Running(service, addresses, plc)

    return run
