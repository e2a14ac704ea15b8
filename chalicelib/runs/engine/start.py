"""Starting a run, whoever asks for it. Once the transaction here commits, the run will reach an ending."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict, Forbidden, Invalid, RateLimited, SkerryError, TooLarge
from chalicelib.platform.table import ABSENT, Key, Put, Write, until_settled
from chalicelib.platform.tracing import TraceContext, sampled_context
from chalicelib.resources.agents import anonymization_for
from chalicelib.resources.anonymization import Anonymization, combined
from chalicelib.resources.base import CamelModel, JsonObject, new_id, now
from chalicelib.resources.budgets import require_budget_left
from chalicelib.resources.indexes import row_changes
from chalicelib.resources.principal import Principal
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import Spender
from chalicelib.resources.threads import THREADS, UNTITLED, StoredThread
from chalicelib.runs.engine.index import find_run, get_run, stage_status, thread_run_key
from chalicelib.runs.engine.records import (
    RUN_INDEXES,
    RUN_JOB,
    RunInput,
    RunSpec,
    ShownInput,
    StoredRun,
    run_key,
    spec_key,
)
from chalicelib.runs.engine.secrets import secrets_write

MESSAGE_BYTES = 2**20
PENDING_PER_THREAD = 500
TITLE_LENGTH = 60


class Receipt(CamelModel):
    run_id: str
    fingerprint: str


@dataclass(frozen=True)
class Idempotency:
    """Makes retries of one request give one run."""

    keys: Sequence[str] = ()
    request: JsonObject | None = None
    """What must be the same in a retry."""

    def hashed_keys(self, scope: Scope) -> list[str]:
        """Each user has keys of their own. A visitor's already name the visitor."""
        if (user_id := scope.principal.user_id) and not scope.principal.visitor_id:
            return [f"{_digest(user_id)}-{_digest(key)}" for key in self.keys]
        return [_digest(key) for key in self.keys]

    @property
    def fingerprint(self) -> str:
        return _digest(json.dumps(self.request, sort_keys=True))

    async def earlier_run(self, scope: Scope) -> StoredRun | None:
        for hashed in self.hashed_keys(scope):
            if item := await scope.table.get(receipt_key(scope, hashed)):
                receipt = Receipt.model_validate_json(item.value)
                if receipt.fingerprint != self.fingerprint:
                    raise Conflict(
                        f"This messageId or Idempotency-Key was used for a different request, run {receipt.run_id}.",
                        code="idempotency_conflict",
                    )
                return await get_run(scope, receipt.run_id)
        return None


@dataclass(frozen=True)
class Submission:
    """A run that is ready to be accepted."""

    spec: RunSpec
    thread: StoredThread
    """A thread that was just read, or a `new_thread`."""
    writes: Callable[[StoredRun], Sequence[Write]] = lambda _: ()
    """What must be stored, or must still hold, in the transaction that accepts the run."""
    secrets: Mapping[str, str] | None = field(default=None, repr=False)
    secrets_of: str | None = None
    """The run above it whose secrets it inherits."""
    trace: TraceContext | None = None
    """Its place in the trace of the run above it."""
    needs_model: bool = True
    """If so, it is refused when a budget is used up."""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def receipt_key(scope: Scope, hashed_key: str) -> Key:
    return Key(scope.partition(f"receipt#{hashed_key}"), "receipt")


async def run_with_key(scope: Scope, key: str) -> StoredRun | None:
    """The run that was started under this idempotency key, whatever it was asked."""
    item = await scope.table.get(receipt_key(scope, *Idempotency([key]).hashed_keys(scope)))
    return await find_run(scope, Receipt.model_validate_json(item.value).run_id) if item else None


async def receipts_of(scope: Scope, run: StoredRun) -> list[Key]:
    """Those that still name this run. An erasure that was cut short may have freed a key for another."""
    items = [await scope.table.get(receipt_key(scope, hashed)) for hashed in run.idempotency_keys]
    return [item.key for item in items if item and Receipt.model_validate_json(item.value).run_id == run.run_id]


def check_input(given: RunInput) -> None:
    for path, text in (("input.message", given.message), ("input.tabContext", given.tab_context or "")):
        if len(text.encode()) > MESSAGE_BYTES:
            raise TooLarge(f"{path} is larger than the limit of 1 MB.")
    if not (given.message.strip() or given.attachments):
        raise Invalid.field("input.message", "the message is blank")


def _require_allowed(principal: Principal, spec: RunSpec) -> None:
    if spec.agent:
        principal.require_agent(spec.agent.id)
    if principal.user_id and (spec.model or spec.callback_url is not None or spec.graph):
        principal.require("customize_runs")


def new_thread(scope: Scope, spec: RunSpec) -> StoredThread:
    return StoredThread(
        id=new_id("thr"),
        mode_id=spec.agent.id if spec.agent else "general",
        scheduled_task_id=spec.trigger_id,
        visitor_id=scope.principal.visitor_id,
        eval_id=spec.trial.eval_id if spec.trial else None,
    )


async def on_thread(scope: Scope, spec: RunSpec, thread_id: str | None = None) -> Submission:
    """A run on the thread with this id, or else on a new one."""
    return Submission(spec, new_thread(scope, spec) if thread_id is None else await THREADS.get(scope, thread_id))


async def start_run(
    scope: Scope, prepare: Callable[[], Awaitable[Submission]], idempotency: Idempotency | None = None
) -> StoredRun:
    """Starts a run for the scope's principal.

    `prepare` is not called for a retry of an earlier request, and is called again if what it read has since changed.
    """

    async def attempt() -> StoredRun:
        if idempotency and (earlier := await idempotency.earlier_run(scope)):
            return earlier
        try:
            submission, batch = await prepare(), scope.batch()
            run = stage_run(batch, scope, submission, idempotency)
            await require_budget_for(scope, submission)
        except SkerryError:  # a twin of this request may have just been accepted, and have changed what it refers to
            if idempotency and (earlier := await idempotency.earlier_run(scope)):
                return earlier
            raise
        await batch.commit()
        return run

    return await until_settled(attempt)


def _owner(scope: Scope, thread: StoredThread) -> Principal | StoredThread:
    """A run on a user's thread is theirs, whoever starts it. What staff run on a visitor's thread stays private."""
    return scope.principal if scope.principal.user_id or thread.visitor_id else thread


async def require_budget_for(scope: Scope, submission: Submission) -> None:
    """A visitor's run is let in, because an assistant's stored answers need no model."""
    if submission.needs_model and not scope.principal.visitor_id:
        agent, owner = submission.spec.agent, _owner(scope, submission.thread)
        spender = Spender(agent_id=agent.id if agent else None, user_id=owner.user_id, group_id=owner.group_id)
        await require_budget_left(scope, spender)


def stage_run(batch: Batch, scope: Scope, submission: Submission, idempotency: Idempotency | None = None) -> StoredRun:
    """Adds a run to a transaction, last in its thread's order. Every run begins here."""
    spec = submission.spec.model_copy(update={"principal": scope.principal})
    spec.interactive |= scope.principal.is_a_person and not spec.parent_run_id
    thread = submission.thread
    anonymized = _with_settings_of(spec, thread)
    spec.anonymize = combined(spec.anonymize, thread.masked_by_others(spec.agent.id if spec.agent else None))
    check_input(spec.input)
    if spec.agent and spec.agent.assistant and not spec.input.message.strip():
        raise Invalid.field("input.message", "an assistant needs some text with a file, to choose its answer by")
    if thread.visitor_id and scope.principal.user_id and not scope.principal.visitor_id:
        raise Forbidden("This is a conversation with a public assistant. Go on with it under /v1/public.")
    if thread.eval_id and not spec.trial:
        raise Conflict("This thread is part of an evaluation. Fork it to go on with it.")
    if not spec.parent_run_id:  # what a run hands on is its agent's choice
        _require_allowed(scope.principal, spec)
    if len(thread.pending) >= PENDING_PER_THREAD:
        raise RateLimited(f"This thread already has {PENDING_PER_THREAD} runs waiting, the limit.", retry_after=5)
    owner, accepted_at = _owner(scope, thread), now()
    run = StoredRun(
        run_id=new_id("run", accepted_at),
        thread_id=thread.id,
        agent_id=spec.agent.id if spec.agent else None,
        agent_revision=spec.agent.revision if spec.agent else None,
        eval_id=thread.eval_id,
        model=spec.model or (spec.agent.default_settings.model if spec.agent else None),
        trigger_id=spec.trigger_id,
        parent_run_id=spec.parent_run_id,
        input=ShownInput.start_of(spec.input.message),
        languages=spec.languages or None,
        has_callback=spec.callback_url is not None,
        user_id=owner.user_id,
        group_id=owner.group_id,
        metadata=spec.metadata,
        secrets_of=submission.secrets_of,
        trace=submission.trace if spec.parent_run_id else sampled_context(scope.platform.settings, scope.trace_headers),
        phase="queued",
        created_at=accepted_at,
        profile_id=scope.profile_id,
        turn=thread.turns,
        idempotency_keys=idempotency.hashed_keys(scope) if idempotency else [],
    )
    if submission.secrets:
        run.secrets_of = run.run_id
        batch.add(secrets_write(scope.platform, run.run_id, submission.secrets))
    if idempotency and idempotency.keys:
        receipt = Receipt(run_id=run.run_id, fingerprint=idempotency.fingerprint).encode()
        batch.add(*(Put(receipt_key(scope, hashed), receipt, ABSENT) for hashed in run.idempotency_keys))
    batch.add(
        Put(run_key(run.run_id), run.encode(), ABSENT),
        Put(spec_key(run.run_id), spec.encode()),
        Put(thread_run_key(thread.id, run.run_id), b"{}"),
        *row_changes(set(), RUN_INDEXES.rows(scope, run.run_id, run)),
        *submission.writes(run),
    )
    if not thread.pending:  # otherwise the ending of the run before it starts it
        batch.start(RUN_JOB, run.run_id)
    title = title_of(spec.input.message) if thread.title == UNTITLED and not thread.turns else thread.title
    queued = {"title": title, "turns": thread.turns + 1, "pending": [*thread.pending, run.run_id]}
    THREADS.stage(batch, scope, thread.model_copy(update=queued | {"anonymized": anonymized}))
    stage_status(batch, scope, run)
    return run


def _with_settings_of(spec: RunSpec, thread: StoredThread) -> dict[str, Anonymization] | None:
    """The thread's `anonymized` once it has this run, so that the next agent there masks what this one does."""
    settings = dict[str, Anonymization | None](thread.anonymized or {})
    settings[""] = combined(settings.get(""), spec.anonymize)
    if spec.agent:
        settings[spec.agent.id] = anonymization_for(spec.agent)
    return {key: setting for key, setting in settings.items() if setting} or None


def title_of(message: str) -> str:
    words = " ".join(message.lstrip()[: 4 * TITLE_LENGTH].split()) or UNTITLED
    return words if len(words) <= TITLE_LENGTH else words[: TITLE_LENGTH - 1].rstrip() + "…"
