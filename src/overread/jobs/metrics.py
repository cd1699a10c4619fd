"""What Prometheus can read. No label holds anything that a sender wrote."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from overread.domain.errors import Unavailable
from overread.jobs.silence import Silence
from overread.service.runtime import Service
from overread.service.worklist import Filter

_REVIEW_SECONDS = (0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)


class Metrics(Collector):
    def __init__(self, service: Service, depth: Callable[[], Mapping[str, int]], silence: Silence) -> None:
        self._service = service
        self._depth, self._silence = depth, silence
        self.registry = registry = CollectorRegistry()
        self.events = Counter("overread_events", "Events stored.", ["route"], registry=registry)
        self.acks = Counter("overread_hl7_acks", "HL7 v2 acknowledgements.", ["code"], registry=registry)
        self.passed_over = Counter(
            "overread_hl7_passed_over", "Sound messages that ask nothing of us.", registry=registry
        )
        self.ack_seconds = Histogram(
            "overread_hl7_ack_seconds", "From a whole message to its acknowledgement.", registry=registry
        )
        self.reviews = Counter("overread_reviews", "Reviews, by their end.", ["outcome"], registry=registry)
        self.review_seconds = Histogram(
            "overread_review_seconds", "The time of one review.", buckets=_REVIEW_SECONDS, registry=registry
        )
        self.polls = Counter("overread_polls", "Polls of the store.", ["outcome"], registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def render(self) -> bytes:
        """In Prometheus's text format."""
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        used = self._service.models.budget.used
        yield CounterMetricFamily("overread_model_calls", "Requests to models.", used.calls)
        yield CounterMetricFamily("overread_model_tokens", "Tokens in and out.", used.tokens)
        with suppress(Unavailable):  # the counters matter most when the database is away
            depth = {**self._depth(), "outbox_refused": self._service.ledger.outbox.count(refused=True)}
            yield _gauge("overread_queue_depth", "Work that is not finished.", "kind", depth)
            states = self._service.worklist.counts(Filter(open_on=self._service.case_records.open_since()))
            yield _gauge("overread_cases", "Cases that have not closed.", "state", states)
            silent, last = self._silence.since() is not None, self._silence.last()
            yield GaugeMetricFamily("overread_hl7_silent", "1 while the HL7 feed has fallen silent.", silent)
            yield GaugeMetricFamily(
                "overread_hl7_last_message_timestamp_seconds", "When the last message came, or 0.", last or 0
            )


def _gauge(name: str, text: str, label: str, values: Mapping[str, int]) -> Metric:
    gauge = GaugeMetricFamily(name, text, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
