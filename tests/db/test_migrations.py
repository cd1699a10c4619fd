import multiprocessing
import zipfile
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from overread.db import schema, tables
from overread.db.database import FILE_NAME, Database
from overread.domain.errors import BadInput
from tests.support.needs import ROOT
from tests.support.postgres import postgres_server, postgres_url  # noqa: F401

SCRIPTS = ScriptDirectory(str(schema.MIGRATIONS))


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else None


@pytest.fixture
def engine(tmp_path, url):
    made = sa.create_engine(url.replace("://", "+psycopg://") if url else f"sqlite:///{tmp_path / FILE_NAME}")
    yield made
    made.dispose()


def as_first_release(engine):
    """What `overread token` of 0.1.0 leaves: one part's table, and none of the others."""
    with engine.begin() as connection:
        tables.formats.create(connection)
        SCRIPTS.get_revision("0001").module.metadata.tables["tokens"].create(connection)
        connection.exec_driver_sql("INSERT INTO formats VALUES ('tokens', 1)")
        connection.exec_driver_sql("INSERT INTO tokens VALUES ('t', 'h', 'Eva', 'reader', 1, NULL, NULL)")


def differences(database):
    with database.read() as connection:
        options = {"version_table": schema.version.name, "compare_server_default": True}
        return compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata)


def test_revisions_form_one_line_in_the_order_of_their_files():
    assert SCRIPTS.get_heads() == schema.REVISIONS[-1:]
    assert [script.revision for script in SCRIPTS.walk_revisions()] == schema.REVISIONS[::-1]


def test_the_migrations_make_the_tables_of_today(tmp_path, url, engine):
    as_first_release(engine)
    with closing(Database(tmp_path, url)) as database, database.read() as connection:
        assert differences(database) == []
        assert connection.scalars(sa.select(tables.tokens.c.name)).all() == ["Eva"]
        assert connection.execute(sa.select(tables.formats)).all() == [("ledger", 2)]


def test_the_first_releases_own_file_gets_the_tables_of_today(tmp_path):
    with zipfile.ZipFile(ROOT / "tests/releases/0.1.0.zip") as kept:
        (name,) = (name for name in kept.namelist() if name.endswith(FILE_NAME))
        (tmp_path / FILE_NAME).write_bytes(kept.read(name))
    with closing(Database(tmp_path)) as database:
        assert differences(database) == []


def test_a_database_from_a_newer_release_is_refused(tmp_path, url):
    with closing(Database(tmp_path, url)) as database, database.write() as connection:
        connection.execute(schema.version.update().values(version_num="9999"))
    with pytest.raises(BadInput, match="9999, from a newer release"):
        Database(tmp_path, url)


def test_an_upgrade_that_fails_changes_nothing(tmp_path, url, engine, monkeypatch):
    def fails_at_the_end(connection, migrate=schema.migrate):
        migrate(connection)
        raise KeyError

    as_first_release(engine)
    monkeypatch.setattr(schema, "migrate", fails_at_the_end)
    with pytest.raises(KeyError):
        Database(tmp_path, url)
    assert sorted(sa.inspect(engine).get_table_names()) == ["formats", "tokens"]


@pytest.mark.parametrize("old", [False, True])
def test_processes_may_start_at_once(tmp_path, url, engine, old):
    if old:
        as_first_release(engine)
        engine.dispose()
    forks = multiprocessing.get_context("fork")
    together = forks.Barrier(4)

    def start():
        together.wait()
        Database(tmp_path, url).close()

    processes = [forks.Process(target=start) for _ in range(4)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4
    with closing(Database(tmp_path, url)) as database:
        assert differences(database) == []
