"""The inbox with its handlers and reviews, turned by hand, so that a test says what happens when."""

import threading

from overread.intake.polling import Poller
from overread.intake.receiving import receive_hl7
from overread.jobs.rechecking import Rechecking
from overread.jobs.workflows import Jobs
from overread.service.worklist import Filter
from tests.support.hospital import patient, report


def quiet(who):
    """A patient, with a report that names no prior."""
    return patient(who), report(f"quiet-{who}", "Bez obtíží.", subject=who)


class Feed:
    def __init__(self, service):
        self.service, self.jobs = service, Jobs(service)
        self.inbox, self._timers = self.jobs.inbox, []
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
        for queue in self.jobs.queues:
            while lanes := queue.lanes(1000):
                for item in queue.due(lanes[0][0]):
                    if again := queue.do(item):
                        self._timers.append((queue.retry, item, again.attempt))

    def recheck(self):
        rechecking = Rechecking(self.inbox, threading.Event())
        rechecking.rules()
        rechecking.resources()
        self.work()

    def later(self):
        """As if every pause had run out."""
        timers, self._timers = self._timers, []
        for retry, item, attempt in timers:
            retry(item, attempt)
        self.inbox.turns.retry_unfinished()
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
