"""`sparsight cell` as a process of its own, and a simulated PLC that is connected to it."""

from collections.abc import Mapping

from sparsight.api.cell.cell_file import Address
from sparsight.api.cell.plc.simulated import SimulatedPlc

from .line import RECIPE
from .processes import Process, free_port, listens
from .site import Site

NAME = "press"


class CellProcess:
    """`cameras` gives each one's keys, as lines of TOML. Product 1 uses them all."""

    def __init__(self, site: Site, cameras: Mapping[str, str], *, deadline_ms: float) -> None:
        self._site, self._port, self._file = site, free_port(), site.folder / "cell.toml"
        recipes = ", ".join(f'{name} = "{RECIPE}"' for name in cameras)
        self._file.write_text(
            f'name = "{NAME}"\ndeadline_ms = {deadline_ms}\n'
            f'[modbus]\nlisten = "127.0.0.1:{self._port}"\npeers = ["127.0.0.1"]\n'
            + "".join(f'[[camera]]\nname = "{name}"\n{keys}\n' for name, keys in cameras.items())
            + f"[[product]]\nnumber = 1\nrecipes = {{ {recipes} }}\n"
        )
        self.plc = SimulatedPlc(Address("127.0.0.1", self._port))
        self.process = self.start()

    def start(self) -> Process:
        self.plc.close()
        self.process = self._site.start("cell", self._file)
        self.process.until(lambda: listens(self._port), "the cell")
        return self.process
