"""The SQL schema, a module per topic. Each is part of the migrations, and imports only tables."""

import pkgutil
from importlib import import_module

import sqlalchemy as sa

from .base import metadata


def every_table() -> list[sa.Table]:
    """Those that others refer to come first."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return metadata.sorted_tables
