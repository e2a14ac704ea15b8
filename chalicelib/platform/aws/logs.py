"""Logs as JSON and metrics in CloudWatch's embedded format, by Powertools. Only Lambda imports this."""

import copy
import json
import logging
import sys
import traceback
from collections.abc import Iterator, Mapping

from aws_lambda_powertools.logging.formatter import LambdaPowertoolsFormatter
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.logs import SUBJECT

NAMESPACE = "Skerry"


class _Formatter(LambdaPowertoolsFormatter):
    def __init__(self, service: str) -> None:
        super().__init__(utc=True, use_rfc3339=True, serialize_stacktrace=False, service=service)
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = copy.copy(record)
        metrics = vars(line).pop("metrics", None)
        vars(line).update(SUBJECT.get(), **vars(line).pop("facts", {}))
        if record.exc_info and record.exc_info[1]:
            line.exc_info, line.exc_text, line.faults = None, None, list(_faults(record.exc_info[1]))
        return super().format(line) + (f"\n{self._embedded(metrics)}" if metrics else "")

    def _embedded(self, values: Mapping[str, float]) -> str:
        metrics = EphemeralMetrics(namespace=NAMESPACE, service=self._service)
        for name, value in values.items():
            metrics.add_metric(name, MetricUnit.Seconds if name.endswith("Seconds") else MetricUnit.Count, value)
        return json.dumps(metrics.serialize_metric_set(), separators=(",", ":"))


def _faults(error: BaseException, depth: int = 0) -> Iterator[dict[str, object]]:
    """Lists an exception's types and places. Its text is left out, because libraries quote their input in it."""
    frames = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__)]
    yield {"type": type(error).__name__, "at": frames} | (
        {"text": str(error)} if isinstance(error, StorageUnavailable | ImportError) else {}
    )
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__ or error.__context__]
    for cause in causes:
        if cause and depth < 5:
            yield from _faults(cause, depth + 1)


def log_to_cloudwatch(service: str) -> None:
    """Libraries stay at WARNING: below that, HTTP clients log URLs, which may hold tokens."""
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_Formatter(service))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("chalicelib").setLevel(logging.INFO)
