"""The OpenTelemetry SDK: its propagator, its samplers and its OTLP exporter. Import it only when tracing is on."""

import threading
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from urllib.parse import unquote

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator, RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision, ParentBased, TraceIdRatioBased
from opentelemetry.trace import SpanKind, StatusCode, format_span_id, format_trace_id, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.re import parse_env_headers

from chalicelib.platform.tracing import Span, TraceContext, TracingSettings

PROPAGATOR = TraceContextTextMapPropagator()


def sample(settings: TracingSettings, headers: Mapping[str, str]) -> TraceContext | None:
    """A `traceparent` that is not valid counts as none, as the W3C says."""
    context = PROPAGATOR.extract(headers)
    caller, name = get_current_span(context).get_span_context(), settings.traces_sampler
    rate = {"always_on": 1, "always_off": 0}.get(name.removeprefix("parentbased_"), settings.traces_sampler_arg)
    sampler = ParentBased(TraceIdRatioBased(rate)) if name.startswith("parentbased_") else TraceIdRatioBased(rate)
    trace_id = caller.trace_id or RandomIdGenerator().generate_trace_id()
    if sampler.should_sample(context, trace_id, "run").decision is not Decision.RECORD_AND_SAMPLE:
        return None
    return TraceContext(
        trace=format_trace_id(trace_id),
        parent=format_span_id(caller.span_id) if caller.is_valid else None,
        state=caller.trace_state.to_header() or None,
    )


class _GivenIds(IdGenerator, threading.local):
    """Has the SDK use the ids of the span that this thread is recording."""

    span: Span

    def generate_span_id(self) -> int:
        return int(self.span.id, 16)

    def generate_trace_id(self) -> int:
        return int(self.span.context.trace, 16)


class _Exporter:
    def __init__(self, settings: TracingSettings) -> None:
        self._ids = _GivenIds()
        self._tracer = TracerProvider(
            ALWAYS_ON,  # the choice was made when the run was accepted
            _resource(settings),
            shutdown_on_exit=False,
            id_generator=self._ids,
            span_limits=SpanLimits(max_attribute_length=settings.attribute_value_length_limit),
        ).get_tracer("skerry")
        self._otlp = OTLPSpanExporter(
            settings.url,
            certificate_file=settings.exporter_otlp_certificate,
            client_key_file=settings.exporter_otlp_client_key,
            client_certificate_file=settings.exporter_otlp_client_certificate,
            headers=parse_env_headers(settings.exporter_otlp_headers, liberal=True),
            timeout=settings.timeout_seconds,
            compression=Compression(settings.exporter_otlp_compression),
        )

    def export(self, spans: Sequence[Span]) -> bool:
        return self._otlp.export([self._recorded(span) for span in spans]) is SpanExportResult.SUCCESS

    def _recorded(self, span: Span) -> ReadableSpan:
        self._ids.span, attributes = span, span.attributes | {"error.type": span.error_type}
        recorded = self._tracer.start_span(
            span.name,
            _parent(span.context),
            SpanKind.CLIENT if span.is_client else SpanKind.INTERNAL,
            {name: value for name, value in attributes.items() if value is not None},
            start_time=_nanoseconds(span.started_at),
        )
        if span.error_type:
            recorded.set_status(StatusCode.ERROR)
        recorded.end(_nanoseconds(max(span.started_at, span.finished_at)))  # two servers' clocks may differ
        assert isinstance(recorded, ReadableSpan)
        return recorded


_exporter = cache(_Exporter)


def export(settings: TracingSettings, spans: Sequence[Span]) -> bool:
    """Blocks until the receiver has taken the spans, or the timeout has passed, and says which."""
    return _exporter(settings).export(spans)


def _resource(settings: TracingSettings) -> Resource:
    pairs = (pair.partition("=") for pair in settings.resource_attributes.split(","))
    given = {name.strip(): unquote(value.strip()) for name, _, value in pairs if value}
    return Resource.create(given | {"service.name": settings.service_name or given.get("service.name", "skerry")})


def _parent(context: TraceContext) -> Context:
    if context.parent is None:
        return Context()
    state = {"tracestate": context.state} if context.state else {}
    return PROPAGATOR.extract({"traceparent": f"00-{context.trace}-{context.parent}-01", **state})


def _nanoseconds(time: datetime) -> int:
    return round(time.timestamp() * 1e6) * 1000
