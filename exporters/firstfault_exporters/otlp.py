"""Results as OTLP: the readings as metrics, and a log event and a span for each turn of an incident."""

from collections.abc import Callable, Iterator
from functools import partial

from opentelemetry._logs import LogRecord, SeverityNumber
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.sdk._logs import LoggerProvider, ReadableLogRecord
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor, LogRecordExportResult
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, StatusCode, set_span_in_context

from firstfault.base.time import parse_time
from firstfault.conventions.instance import RESULT
from firstfault.incidents import news
from firstfault.incidents.verdict import CRITICAL, WARNING, Verdict
from firstfault.report.links import links
from firstfault.serve.status import Status
from firstfault.settings import Settings
from firstfault_exporters.readings import READINGS, Reading

_TIMEOUT = 5
_FLUSH_MILLISECONDS = 1000
_LEVELS = {WARNING: SeverityNumber.WARN, CRITICAL: SeverityNumber.ERROR}
_RESOURCE = Resource({"service.name": "firstfault", RESULT: True})


def _attributes(event: str, verdict: Verdict, settings: Settings) -> dict[str, str]:
    return {
        "firstfault.incident.id": verdict.id,
        "firstfault.incident.event": event,
        "firstfault.severity": verdict.severity,
        "firstfault.kind": verdict.kind,
        "firstfault.suspect": verdict.causes[0].instance,
        "firstfault.suspect.service": verdict.causes[0].service,
        "firstfault.link": links(verdict, settings, settings.site).page,
    }


def send_test(settings: Settings, verdicts: list[Verdict]) -> bool:
    """Sends their log events at once, and returns whether the endpoint took them."""
    records = []
    for verdict in verdicts:
        event = news.event(verdict)
        record = LogRecord(
            timestamp=parse_time(verdict.detected_at),
            severity_number=SeverityNumber.INFO,
            body=str(verdict),
            attributes={**_attributes(event, verdict, settings), "firstfault.test": True},
            event_name=f"firstfault.incident.{event}",
        )
        records.append(ReadableLogRecord(record, _RESOURCE, InstrumentationScope("firstfault")))
    exporter = OTLPLogExporter(f"{settings.otlp_endpoint}/v1/logs", timeout=_TIMEOUT)
    return exporter.export(records) == LogRecordExportResult.SUCCESS


class Otlp:
    """The SDK queues and sends on threads of its own, so a dead endpoint never holds up scoring."""

    def __init__(self, settings: Settings, status: Callable[[], Status]) -> None:
        self._settings, self._status, self._announcer = settings, status, news.Announcer(status().open_verdicts)
        self._reported: dict[str, set[tuple[str, ...]]] = {}
        resource, url = _RESOURCE, f"{settings.otlp_endpoint}/v1"
        self._traces = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False)
        spans = OTLPSpanExporter(f"{url}/traces", timeout=_TIMEOUT)
        self._traces.add_span_processor(BatchSpanProcessor(spans, schedule_delay_millis=_FLUSH_MILLISECONDS))
        self._logs = LoggerProvider(resource, shutdown_on_exit=False)
        logs = OTLPLogExporter(f"{url}/logs", timeout=_TIMEOUT)
        self._logs.add_log_record_processor(BatchLogRecordProcessor(logs, _FLUSH_MILLISECONDS))
        reader = PeriodicExportingMetricReader(
            OTLPMetricExporter(f"{url}/metrics", timeout=_TIMEOUT), 1000 * settings.tick
        )
        self._metrics = MeterProvider([reader], resource, shutdown_on_exit=False)
        meter = self._metrics.get_meter("firstfault")
        for reading in READINGS:
            create = meter.create_observable_counter if reading.is_counter else meter.create_observable_gauge
            create(reading.name, [partial(self._observe, reading)], description=reading.help)

    def _observe(self, reading: Reading, _: CallbackOptions) -> Iterator[Observation]:
        samples = dict(reading.samples(self._status()))
        # Backends go on serving a series for minutes after its last point, so a former suspect is set to zero.
        ended = self._reported.get(reading.name, set()) - set(samples) if "incident" in reading.labels else set()
        self._reported[reading.name] = set(samples)
        for labels, value in (samples | dict.fromkeys(ended, 0.0)).items():
            yield Observation(float(value), dict(zip(reading.labels, labels, strict=True)))

    def export(self, status: Status, changed: list[Verdict]) -> None:
        for event, verdict in self._announcer.news(changed):
            attributes = _attributes(event, verdict, self._settings)
            now = status.frame.graph.end if status.frame else parse_time(verdict.detected_at)
            examples = [Link(SpanContext(int(trace, 16), int(span, 16), True)) for trace, span in verdict.examples]
            span = self._traces.get_tracer("firstfault").start_span(
                "firstfault.incident", attributes=attributes, links=examples, start_time=parse_time(verdict.started_at)
            )
            for rank, cause in enumerate(verdict.causes, 1):
                about = {"rank": rank, "service": cause.service, "instance": cause.instance, "score": cause.score}
                about["evidence"] = [reason.text for reason in cause.evidence]
                span.add_event("firstfault.cause", {f"firstfault.{key}": value for key, value in about.items()}, now)  # type: ignore[misc]
            span.set_status(StatusCode.ERROR, verdict.summary)
            span.end(parse_time(verdict.ended_at) if verdict.ended_at else now)
            severity = SeverityNumber.INFO if verdict.ended_at else _LEVELS[verdict.severity]
            self._logs.get_logger("firstfault").emit(
                timestamp=now,
                context=set_span_in_context(span),
                severity_number=severity,
                severity_text=severity.name,
                body=str(verdict),
                attributes=attributes,
                event_name=f"firstfault.incident.{event}",
            )

    def close(self) -> None:
        for provider in (self._traces, self._logs, self._metrics):
            provider.shutdown()
