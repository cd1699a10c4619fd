"""Who waits while a message is being acknowledged."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest
import sqlalchemy as sa

from overread.db import right_of_way
from overread.db.database import Database
from tests.support.patience import PATIENCE

ONE = sa.select(1)


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path)) as opened:
        yield opened


def test_others_wait_for_the_acknowledgement_but_not_one_who_holds_the_write_lock(database, monkeypatch):
    monkeypatch.setattr(right_of_way, "_LONGEST_PAUSE", 2 * PATIENCE)

    with ThreadPoolExecutor(1) as others, ThreadPoolExecutor(1) as sender:
        taken = database.right_of_way.taken()
        with database.write():
            sender.submit(taken.__enter__).result()
            assert database.scalar(ONE) == 1
        reading = others.submit(database.scalar, ONE)
        assert wait([reading], 0.2).not_done
        sender.submit(taken.__exit__, None, None, None)
        assert reading.result(PATIENCE) == 1


def test_an_acknowledgement_that_is_stuck_stops_nobody(database):
    with ThreadPoolExecutor(1) as others, database.right_of_way.taken():
        assert others.submit(database.scalar, ONE).result(PATIENCE) == 1
