"""The inbox with its handlers and reviews, turned by hand, so that a test says what happens when."""

import sqlalchemy as sa

from overread.intake.polling import Poller
from overread.intake.receiving import receive_hl7
from overread.jobs.handling import Handling
from overread.jobs.inbox import Inbox
from overread.jobs.reviewing import Reviewing
from overread.service.worklist import Filter


class Feed:
    def __init__(self, service):
        self.service, self.inbox = service, Inbox(service)
        self.handling, self.reviewing = Handling(self.inbox), Reviewing(self.inbox)
        self.poller = Poller(self.inbox)

    def load(self, *resources):
        self.service.store.load(resources)

    def receive(self, message):
        return receive_hl7(self.inbox, message.encode() if isinstance(message, str) else message, "test")

    def send(self, *messages):
        """Receive them all, each with AA, and then do the work."""
        for message in messages:
            ack = self.receive(message)
            assert ack.code == "AA", ack.data
        self.work()

    def poll(self):
        self.poller.poll()
        self.work()

    def work(self):
        while due := self.inbox.next_due(retries=False):
            self.handling.handle(due)
        for patient in self.reviewing.patients(1000):
            self.reviewing.review_patient(patient, lambda: False)

    def later(self):
        """As if every pause had run out."""
        with self.service.database.write() as connection:
            for table in ("events", "retries"):
                connection.execute(sa.text(f"UPDATE {table} SET due = 0 WHERE due IS NOT NULL"))
        self.work()

    def rows(self):
        return sorted(
            self.service.worklist.all(Filter()), key=lambda row: (row.order or "", row.patient or "")
        )

    def row(self):
        (row,) = self.rows()
        return row

    def states(self):
        return [(row.order, row.state) for row in self.rows()]


def all_relevant(asked):
    """A scripted model's answer to a question for verdicts."""
    ids = asked.schema["properties"]["verdicts"]["items"]["properties"]["id"]["enum"]
    verdict = {"label": "relevant", "reason": "The same region.", "steps": ["Region.", "Date.", "Verdict."]}
    return {"verdicts": [{"id": id} | verdict for id in ids]}
