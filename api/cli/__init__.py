"""The `sparsight` command: a module per command, listed in `commands`."""

from .entry import main, run

__all__ = ["main", "run"]
