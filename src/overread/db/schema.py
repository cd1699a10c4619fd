"""Bringing a database to the newest revision. Alembic is slow to import, so only an upgrade loads it."""

from pathlib import Path

import sqlalchemy as sa

from overread.db import tables
from overread.domain.errors import BadInput

MIGRATIONS = Path(__file__).with_name("migrations")
REVISIONS = sorted(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
# Alembic's own table, under a name that no other user of a PostgreSQL database has.
version = sa.Table(
    "overread_revision", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)
_LOCK = 0x4F565244  # any number that other users of the PostgreSQL database will not pick


def is_current(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table(version.name):
        return False
    found: str | None = connection.scalar(sa.select(version.c.version_num))
    if found not in REVISIONS:
        raise BadInput(f"the database has revision {found}, from a newer release: upgrade Overread")
    return found == REVISIONS[-1]


def upgrade(connection: sa.Connection) -> None:
    """In the caller's transaction, so it happens whole or not at all. Other processes wait for it."""
    on_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql("BEGIN IMMEDIATE" if on_sqlite else f"SELECT pg_advisory_xact_lock({_LOCK})")
    if is_current(connection):
        return
    if sa.inspect(connection).has_table(tables.formats.name):
        migrate(connection)
        return
    tables.metadata.create_all(connection, checkfirst=False)
    version.create(connection)
    connection.execute(version.insert().values(version_num=REVISIONS[-1]))
    connection.execute(tables.formats.insert().values(name="ledger", version=2))


def migrate(connection: sa.Connection, revision: str = "head") -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection, "version_table": version.name})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, revision)
