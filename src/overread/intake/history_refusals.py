"""A report that a load rejects holds its patient's cases, as one that the feed refuses does."""

from contextlib import suppress

import sqlalchemy as sa

from overread.db.tables import events as _events
from overread.intake.about import about, about_refused, refused_reports
from overread.intake.hl7 import Message, Refusal, read_header
from overread.jobs.event_rows import CLOSED, Origin
from overread.jobs.inbox import MAX_KEPT_BYTES, Inbox
from overread.jobs.turns import corrected_by

# History is older than the feed, so it corrects nothing that the feed has refused.
_REJECTED = (_events.c.state == "refused") & (_events.c.route == "load")


class LoadRefusals:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        # Most loads have none, and are spared a search for each message.
        self._any = bool(inbox.service.database.scalar(sa.select(sa.exists().where(_REJECTED))))
        self._mended: list[int] = []

    def hold(self, connection: sa.Connection, origin: Origin, cause: str, data: bytes) -> None:
        if reports := refused_reports(data):
            with suppress(Refusal):
                origin = origin._replace(about=about_refused(data[:MAX_KEPT_BYTES], read_header(data)))
            self._inbox.add_refused(connection, origin, cause, data, reports)
            self._any = True

    def mend(self, connection: sa.Connection, message: Message) -> None:
        if self._any and (mended := corrected_by(connection, about(message), _REJECTED)):
            # Without its key, so that it is held again if the same file goes on to repeat it.
            done = CLOSED | {"cause": "replaced by a loaded message", "key": None}
            connection.execute(_events.update().where(_events.c.number.in_(mended)), done)
            self._mended += mended

    def release(self) -> None:
        """Once the corrections are committed."""
        while self._mended:
            self._inbox.release(self._mended.pop())
