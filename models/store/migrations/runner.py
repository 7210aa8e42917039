"""Apply the migrations, or write the next one from what has changed in the tables.

python -m sparsight.models.store.migrations.runner "Add a note to lots"
"""

import argparse
import re
import threading
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from ..tables import every_table
from ..tables.base import metadata

_FOLDER = Path(__file__).parent
# Alembic keeps its context in module globals.
_ONE_AT_A_TIME = threading.Lock()


def upgrade(connection: sa.Connection, revision: str = "head") -> None:
    with _ONE_AT_A_TIME:
        command.upgrade(_config(connection=connection), revision)


def all_tables() -> sa.MetaData:
    every_table()  # importing them is what declares them
    return metadata


def write_next_migration(message: str) -> Path | None:
    """None if the migrations already lead to the declared tables."""

    def skip_if_empty(_context: Any, _revision: Any, directives: list[Any]) -> None:
        if directives[0].upgrade_ops.is_empty():
            directives.clear()

    with sa.create_engine("sqlite://").begin() as connection:
        upgrade(connection)
        config = _config(
            connection=connection,
            target_metadata=all_tables(),
            render_item=_plain_type,
            render_as_batch=True,  # SQLite alters most things only by copying the table
            process_revision_directives=skip_if_empty,
        )
        number = f"{int(ScriptDirectory.from_config(config).get_current_head() or 0) + 1:04}"
        command.revision(config, message, autogenerate=True, rev_id=number)
    if path := next(_FOLDER.glob(f"versions/{number}_*.py"), None):
        path.write_text(re.sub(r" *# ###.*\n", "", path.read_text()))
    return path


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
    parser = argparse.ArgumentParser(description="Write the next migration.")
    parser.add_argument("message", help="what it changes, in a few words")
    if write_next_migration(parser.parse_args().message) is None:
        parser.exit(1, "The tables have not changed.\n")
