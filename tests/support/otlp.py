"""Reading what an OTLP exporter has sent to a `Receiver`."""

from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

PATH = "/v1/traces"


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    state: str
    start: int
    end: int
    failed: bool
    attributes: dict
    resource: dict


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


def spans_in(requests):
    return [
        Span(
            *(span.name, span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex(), span.trace_state),
            *(span.start_time_unix_nano, span.end_time_unix_nano, span.status.code == span.status.STATUS_CODE_ERROR),
            *(_values(span.attributes), _values(source.resource.attributes)),
        )
        for request in requests
        for source in ExportTraceServiceRequest.FromString(request.body).resource_spans
        for scope in source.scope_spans
        for span in scope.spans
    ]


def outline(spans, parent=""):
    """The names of the spans under a parent in the order of their starts, each followed by a list of those under it."""
    lines = []
    for span in sorted((span for span in spans if span.parent == parent), key=lambda span: span.start):
        lines += filter(None, [span.name, outline(spans, span.id)])
    return lines
