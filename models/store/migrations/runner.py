"""Apply the migrations, or write the first one afresh from the tables (`make migration`)."""

import pkgutil
import re
import threading
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from .. import tables
from ..tables.base import metadata

_FOLDER = Path(__file__).parent
# Alembic keeps its context in module globals.
_ONE_AT_A_TIME = threading.Lock()


def upgrade(connection: sa.Connection) -> None:
    with _ONE_AT_A_TIME:
        command.upgrade(_config(connection=connection), "head")


def all_tables() -> sa.MetaData:
    for module in pkgutil.iter_modules(tables.__path__):
        import_module(f"{tables.__name__}.{module.name}")
    return metadata


def rewrite_first_migration() -> None:
    path = _FOLDER / "versions" / "0001_schema.py"
    with sa.create_engine("sqlite://").begin() as connection:
        config = _config(
            connection=connection, target_metadata=all_tables(), render_item=_plain_type
        )
        path.unlink(missing_ok=True)
        command.revision(config, "Schema", autogenerate=True, rev_id="0001")
    path.write_text(re.sub(r" *# ###.*\n", "", path.read_text()))


def _config(**attributes: Any) -> Config:
    config = Config(attributes=attributes)
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    return config


def _plain_type(kind: str, item: Any, _: Any) -> Any:
    """Name SQLAlchemy's own types, so that a migration never imports code that may change."""
    if kind == "type" and isinstance(item, sa.TypeDecorator):
        return f"sa.{item.impl!r}"
    return False


if __name__ == "__main__":
    rewrite_first_migration()
