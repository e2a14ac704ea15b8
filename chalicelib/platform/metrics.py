"""What this process counts for `GET /metrics`. No label holds an id, or anything that a client chooses."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

REGISTRY = CollectorRegistry()
_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)

ProcessCollector(namespace="skerry", registry=REGISTRY)

REQUESTS = Counter("skerry_requests", "Requests answered.", ["method", "route", "status"], registry=REGISTRY)
REQUEST_SECONDS = Histogram(
    "skerry_request_seconds", "From a request to the start of its reply.", buckets=_SECONDS, registry=REGISTRY
)
OPEN_STREAMS = Gauge("skerry_open_streams", "Replies that are being streamed.", registry=REGISTRY)

RUNS = Counter("skerry_runs", "Runs that ended.", ["status"], registry=REGISTRY)
RUN_SECONDS = Histogram("skerry_run_seconds", "From accepting a run to its end.", buckets=_SECONDS, registry=REGISTRY)
RUN_WAIT_SECONDS = Histogram(
    "skerry_run_wait_seconds", "From accepting a run to its start.", buckets=_SECONDS, registry=REGISTRY
)
RUNS_RESUMED = Counter("skerry_runs_resumed", "Runs taken over from a worker that stopped.", registry=REGISTRY)
QUEUE_AGE_SECONDS = Gauge(
    "skerry_queue_age_seconds", "How late the most overdue job is, over all servers.", registry=REGISTRY
)

MODEL_SECONDS = Histogram(
    "skerry_model_call_seconds", "Model calls that answered.", ["provider"], buckets=_SECONDS, registry=REGISTRY
)
MODEL_ERRORS = Counter(
    "skerry_model_errors", "Tries at a model call that failed.", ["provider", "code"], registry=REGISTRY
)
TOKENS = Counter("skerry_tokens", "Tokens of model calls.", ["provider", "direction"], registry=REGISTRY)
