"""Whether and where traces are sent, and which trace a run belongs to. While tracing is off, the SDK is not loaded."""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Annotated, Literal

from pydantic import AnyHttpUrl, BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt

from chalicelib.platform.errors import Unavailable
from chalicelib.platform.settings import Settings, read_variables

log = logging.getLogger(__name__)

AnyCase = BeforeValidator(str.lower)
SamplerName = Literal[
    "always_on",
    "always_off",
    "traceidratio",
    "parentbased_always_on",
    "parentbased_always_off",
    "parentbased_traceidratio",
]
Attributes = dict[str, str | int | float | list[str] | None]


class TracingSettings(BaseModel):
    """Each field is the variable `OTEL_<NAME>`. The SDK would look only in `os.environ`, which on AWS lacks them."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    exporter_otlp_endpoint: AnyHttpUrl | None = None
    exporter_otlp_traces_endpoint: AnyHttpUrl | None = None
    exporter_otlp_protocol: Annotated[Literal["http/protobuf"], AnyCase] = "http/protobuf"
    exporter_otlp_headers: str = Field("", repr=False)
    exporter_otlp_timeout: PositiveFloat = Field(10, le=86_400)
    exporter_otlp_compression: Annotated[Literal["none", "gzip", "deflate"], AnyCase] = "none"
    exporter_otlp_certificate: str | None = None
    exporter_otlp_client_certificate: str | None = None
    exporter_otlp_client_key: str | None = None
    service_name: str | None = None
    resource_attributes: str = ""
    traces_sampler: Annotated[SamplerName, AnyCase] = "parentbased_always_on"
    traces_sampler_arg: float = Field(1, ge=0, le=1)
    attribute_value_length_limit: PositiveInt | None = None
    instrumentation_genai_capture_message_content: Annotated[str, AnyCase] = ""

    @property
    def url(self) -> str:
        return str(self.exporter_otlp_traces_endpoint or f"{str(self.exporter_otlp_endpoint).rstrip('/')}/v1/traces")

    @property
    def timeout_seconds(self) -> float:
        """It is capped, because the standard counts in milliseconds and Python's exporter in seconds."""
        return min(self.exporter_otlp_timeout, 30)

    @property
    def captures_content(self) -> bool:
        return self.instrumentation_genai_capture_message_content in ("true", "span_only", "span_and_event")


def tracing_settings(settings: Settings) -> TracingSettings | None:
    """Gives None while tracing is off."""
    environ = settings.environ
    if not (environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return None
    return _read(tuple((name, value.strip()) for name, value in environ.items() if name.startswith("OTEL_")))


@cache
def _read(variables: tuple[tuple[str, str], ...]) -> TracingSettings | None:
    """A wrong variable stops no server, since these are often set for every program on a machine."""
    given = {name: value for name, value in variables if value}
    exporters = given.get("OTEL_TRACES_EXPORTER", "otlp").lower()
    if given.get("OTEL_SDK_DISABLED", "").lower() == "true" or "otlp" not in exporters:
        return None
    for_traces = {name.replace("_OTLP_TRACES_", "_OTLP_"): given[name] for name in given if "_OTLP_TRACES_" in name}
    try:
        tracing = read_variables(TracingSettings, given | for_traces, "OTEL_")
    except Unavailable as error:
        log.warning("No traces are sent. %s", error)
        return None
    return tracing if tracing.exporter_otlp_endpoint else None


class TraceContext(BaseModel):
    """A place in a trace that is sampled. The ids are hexadecimal, as in `traceparent`."""

    model_config = ConfigDict(defer_build=True)

    trace: str
    parent: str | None = None
    state: str | None = None
    """The caller's `tracestate`."""

    def under(self, span: str) -> "TraceContext":
        return self.model_copy(update={"parent": span})


@dataclass
class Span:
    """A span that has ended."""

    id: str
    context: TraceContext
    name: str
    started_at: datetime
    finished_at: datetime
    attributes: Attributes = field(default_factory=dict)
    error_type: str | None = None
    is_client: bool = False


def span_id(run_id: str, step: str = "") -> str:
    """Names the span of a run or of one of its steps. Every process derives the same id, so none is stored."""
    return hashlib.sha256(f"{run_id}#{step}".encode()).hexdigest()[:16]


def sampled_context(settings: Settings, headers: Mapping[str, str] | None) -> TraceContext | None:
    """Joins the trace in a request's headers, or begins one. Gives None if it is not to be recorded."""
    if (tracing := tracing_settings(settings)) is None:
        return None
    from chalicelib.platform import otel

    return otel.sample(tracing, headers or {})
