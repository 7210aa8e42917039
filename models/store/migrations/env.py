"""Run by Alembic, inside the transaction that `runner` hands over."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
