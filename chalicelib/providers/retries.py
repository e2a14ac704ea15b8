"""Asking again after a failed attempt: how often, and after what pause."""

import asyncio
import random
from collections.abc import Mapping

from pydantic import BaseModel, Field, ValidationError

from chalicelib.providers.accounts import NOT_CONFIGURED
from chalicelib.providers.errors import RETRYABLE, STALLED, CallFailed
from chalicelib.providers.messages import ModelError

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30


class RetryPolicy(BaseModel, defer_build=True):
    """How often to ask a provider again, how long to wait for it, and how much to ask of it at once."""

    retries: int = Field(default=3, ge=0, le=20, alias="SKERRY_MODEL_RETRIES")
    stall_seconds: float = Field(default=300, gt=0, le=86_400, alias="SKERRY_MODEL_STALL_SECONDS")
    concurrency: int | None = Field(default=None, ge=1, le=10_000, alias="SKERRY_MODEL_CONCURRENCY")

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "RetryPolicy":
        try:
            return cls.model_validate({name: value for name, value in environ.items() if value})
        except ValidationError as error:
            problem = error.errors()[0]
            raise ModelError(f"{problem['loc'][0]}: {problem['msg']}.", code=NOT_CONFIGURED) from None


class Backoff:
    """Counts the retries of one call, and pauses before each."""

    def __init__(self, policy: RetryPolicy) -> None:
        self._allowed = policy.retries
        self._taken = 0
        self._stalled = False

    async def pause_or_raise(self, failure: CallFailed) -> None:
        # A stall has already cost minutes, so it is retried once.
        if failure.code not in RETRYABLE or self._taken >= self._allowed or (failure.code == STALLED and self._stalled):
            raise failure
        if (failure.retry_after or 0) > LONGEST_PAUSE_SECONDS:
            raise ModelError(f"{failure} It asks for a pause of {failure.retry_after:.0f} seconds.", code=failure.code)
        pause = pause_before_retry(failure, self._taken)
        self._taken += 1
        self._stalled |= failure.code == STALLED
        await asyncio.sleep(pause)


def pause_before_retry(failure: CallFailed, earlier_retries: int) -> float:
    usual: float = min(FIRST_PAUSE_SECONDS * 2**earlier_retries, LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
    return usual if failure.retry_after is None else failure.retry_after
