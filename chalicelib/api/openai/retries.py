"""Keeps a client's automatic retry from running an agent's tools again. These clients send no idempotency key."""

import hashlib
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from chalicelib.api.call import Call
from chalicelib.platform.errors import Invalid, SkerryError, StorageUnavailable
from chalicelib.platform.table import ConditionFailed, Delete, Key, Put
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.records import StoredRun

REJOIN_SECONDS = 120
"""LangChain, the most patient of the clients, pauses for up to 64 s before a retry."""
STARTED, ANSWERED, UNANSWERED = "started#", "answered#", "unanswered#"
CANDIDATES = 20


def never_retried(error: SkerryError) -> SkerryError:
    """The error of a run that was accepted, in a form that no client retries.

    The AI SDK retries 408, 409, 429 and 5xx, and LangChain.js nearly all above 407. Both ignore `x-should-retry`.
    In a stream the AI SDK guesses a status from the error's words, and takes `rate_limit` in a code for a 429.
    """
    return Invalid(str(error), code="provider_busy" if "rate_limit" in error.code else error.code)


@dataclass(frozen=True)
class Attempts:
    """The recent runs of requests that are the same to the byte."""

    scope: Scope
    partition: str

    @classmethod
    def of(cls, call: Call) -> "Attempts":
        digest = hashlib.sha256(call.principal.encode())
        digest.update(call.raw_body)
        return cls(call.scope, call.scope.partition(f"chat-attempts#{digest.hexdigest()}"))

    def started(self, run: StoredRun) -> Put:
        return self._note(STARTED, run.run_id)

    async def note_outcome(self, run_id: str, *, answered: bool) -> None:
        with suppress(StorageUnavailable):
            await self.scope.table.transact(self._note(ANSWERED if answered else UNANSWERED, run_id))

    @asynccontextmanager
    async def answering(self, run_id: str) -> AsyncIterator[None]:
        """For the wait for a run that was accepted. If it fails, the same request again joins that run."""
        answered = False
        try:
            yield
            answered = True
        except SkerryError as error:
            raise never_retried(error) from error
        finally:
            await self.note_outcome(run_id, answered=answered)

    async def run_to_rejoin(self, *, says_retry: bool) -> StoredRun | None:
        """A request that merely equals another gets a run of its own: people do ask the same thing twice."""
        table = self.scope.table
        for item in await table.query(self.partition, prefix=UNANSWERED, limit=CANDIDATES):
            with suppress(ConditionFailed):  # another retry took it
                await table.transact(Delete(item.key, item.version))
                return await find_run(self.scope, item.value.decode())
        if says_retry:  # Lambda never learns that a client has left, and a server that is killed notes nothing
            for item in await table.query(self.partition, prefix=STARTED, descending=True, limit=CANDIDATES):
                run = await find_run(self.scope, item.value.decode())
                if run and (run.status == "running" or not await table.get(Key(self.partition, ANSWERED + run.run_id))):
                    return run
        return None

    def _note(self, kind: str, run_id: str) -> Put:
        seconds = REJOIN_SECONDS + (0 if kind == UNANSWERED else self.scope.platform.pace.sync_seconds)
        return Put(Key(self.partition, kind + run_id), run_id.encode(), expires_at=time.time() + seconds)
