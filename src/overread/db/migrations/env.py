"""What Alembic runs. ``db.schema`` hands it a connection that is inside a transaction and holds the lock."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
