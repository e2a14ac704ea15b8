"""What a log line is about. Code logs with the standard library; on Lambda, `aws.logs` formats the lines."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

log = logging.getLogger(__name__)

SUBJECT: ContextVar[Mapping[str, str]] = ContextVar("subject", default=MappingProxyType({}))


@contextmanager
def logging_about(**ids: str) -> Iterator[None]:
    token = SUBJECT.set({**SUBJECT.get(), **ids})
    try:
        yield
    finally:
        SUBJECT.reset(token)


def report(message: str, metrics: Mapping[str, float] | None = None, **facts: object) -> None:
    """Logs an event with ids, codes and numbers only: never what a user, a model or a tool wrote."""
    log.info(message, extra={"metrics": metrics, "facts": facts})
