"""Requests that must leave at least once: stored with the write that calls for them, and retried until they arrive."""

import asyncio
import json
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import Damaged, parse
from chalicelib.platform.egress import Refused, cause_of, egress, read_limited
from chalicelib.platform.errors import SkerryError, TooLarge, Unavailable
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ConditionFailed, Delete, Item, Key, Put, until_settled, walk
from chalicelib.resources.alerts import Alert, stage_alert
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.records import Run, StoredRun, find_spec
from chalicelib.runs.runtime import Delivery, Runtime
from chalicelib.runs.signing import signature_headers

POST_JOB = "post"
TIMEOUT_SECONDS = 15
PAUSES = (1, 5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
"""Seconds before each retry: about a day in all."""


class Post(CamelModel):
    id: str
    """The same on every try, so that the receiver can drop a repeat. It is sent as `Idempotency-Key`."""
    url: str
    body: str
    method: Literal["POST", "PUT", "PATCH"] = "POST"
    content_type: str = "application/json"
    sealed_headers: str | None = None
    """From `seal_headers`."""
    signed: bool = False
    expects_ok: bool = False
    """Slack refuses with HTTP 200 and `"ok": false`."""
    then: "Post | None" = None
    """Sent once this one has arrived, for parts that must keep their order."""
    purpose: str = "callback"
    """Names it in an alert."""
    run_id: str | None = None
    """If this run is erased, the post is dropped."""
    trigger_id: str | None = None


class QueuedPost(CamelModel):
    sealed_posts: list[str]
    """The one to send now, then the rest of its chain. Sealed whole, because a URL may hold a token."""
    tries: int = 0
    not_before: float = 0


class Failure(NamedTuple):
    cause: str
    final: bool = False
    retry_after: float = 0


def seal_headers(platform: Platform, headers: Mapping[str, str]) -> str:
    return platform.vault.seal(json.dumps(dict(headers)))


def _key(scope: Scope, post_id: str) -> Key:
    return Key(scope.partition("outbox"), post_id)


def stage_post(batch: Batch, scope: Scope, post: Post) -> None:
    parts = [post]
    while later := parts[-1].then:
        parts.append(later)
    # Stored as a list, because a long chain would be nested deeper than JSON is read.
    sealed = [scope.platform.vault.seal(part.model_dump_json(exclude={"then"})) for part in parts]
    batch.add(Put(_key(scope, post.id), QueuedPost(sealed_posts=sealed).encode()))
    batch.start(POST_JOB, scope.subject(post.id))


async def deliver_post(runtime: Runtime, delivery: Delivery) -> float | None:
    scope, post_id = Scope.of_subject(runtime.platform, delivery.job.subject)
    if (item := await scope.table.get(_key(scope, post_id))) is None:
        return None
    waiting = QueuedPost.model_validate_json(item.value)
    if waiting.not_before > time.time():
        return waiting.not_before
    post = Post.model_validate_json(scope.platform.vault.open(waiting.sealed_posts[0]))
    if post.run_id and not await find_run(scope, post.run_id):
        await until_settled(lambda: _finish(scope, item.key, post, waiting.tries, None))
        return None

    # The claim keeps a second wake-up from sending while this try is under way, and lapses if this process dies.
    waiting.tries, waiting.not_before = waiting.tries + 1, time.time() + TIMEOUT_SECONDS + 1
    claim = Put(item.key, waiting.encode(), item.version)
    with suppress(ConditionFailed):
        await scope.table.transact(claim)
        failure = await _send(scope, post)
        if failure and not failure.final and waiting.tries <= len(PAUSES):
            pause = max(PAUSES[waiting.tries - 1] * random.uniform(1, 1.2), min(failure.retry_after, PAUSES[-1]))
            waiting.not_before = time.time() + pause
        elif not failure and waiting.sealed_posts[1:]:
            waiting = QueuedPost(sealed_posts=waiting.sealed_posts[1:], not_before=time.time())
        else:
            await until_settled(lambda: _finish(scope, item.key, post, waiting.tries, failure))
            return None
        await scope.table.transact(Put(item.key, waiting.encode(), claim.version))
    return waiting.not_before


async def drop_posts(scope: Scope) -> list[str]:
    """Empties the profile's outbox, and describes what it held."""
    dropped = []
    async for item in walk(scope.table, _key(scope, "").partition):
        dropped.append(_described(scope, item))
        await scope.table.transact(Delete(item.key, item.version))
    return dropped


async def drop_orphaned_posts(scope: Scope) -> None:
    """Drops the posts of erased runs now. Their next try would drop them too, but it may be hours away."""
    async for item in walk(scope.table, _key(scope, "").partition):
        with suppress(Damaged, Unavailable, ConditionFailed):
            if (run_id := _next_post(scope, item).run_id) and not await find_run(scope, run_id):
                await scope.table.transact(Delete(item.key, item.version))


def _next_post(scope: Scope, item: Item) -> Post:
    return Post.model_validate_json(scope.platform.vault.open(parse(item, QueuedPost).sealed_posts[0]))


def _described(scope: Scope, item: Item) -> str:
    try:
        post = _next_post(scope, item)
    except SkerryError:
        return "request that can no longer be read"
    return f"{post.purpose} to {urlsplit(post.url).hostname}" + (f" for {post.run_id}" if post.run_id else "")


async def _finish(scope: Scope, key: Key, post: Post, tries: int, failure: Failure | None) -> None:
    if (item := await scope.table.get(key)) is None:
        return
    batch = scope.batch()
    batch.add(Delete(key, item.version))
    if failure:
        message = f"A {post.purpose} to {urlsplit(post.url).hostname} was given up at try {tries}: {failure.cause}."
        alert = Alert(
            id=f"undelivered-{post.trigger_id or post.id}",
            type="delivery_failed",
            message=message,
            run_id=post.run_id,
            trigger_id=post.trigger_id,
        )
        await stage_alert(batch, scope, alert)
    await batch.commit()


async def _send(scope: Scope, post: Post) -> Failure | None:
    import httpx2

    headers = {"Content-Type": post.content_type, "Idempotency-Key": post.id}
    if post.sealed_headers:
        headers |= json.loads(scope.platform.vault.open(post.sealed_headers))
    if post.signed:
        headers |= await signature_headers(scope, post.id, post.body)
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            egress(scope.platform, chosen_by="operator") as client,
            client.stream(post.method, post.url, content=post.body, headers=headers) as reply,
        ):
            if reply.is_success:
                return _refusal(await read_limited(reply, 2**20)) if post.expects_ok else None
            wait = reply.headers.get("retry-after", "")
            seconds = float(wait) if wait.isdecimal() else 0
            return Failure(f"it answered {reply.status_code}", final=reply.status_code == 410, retry_after=seconds)
    except (Refused, TooLarge, httpx2.InvalidURL, httpx2.LocalProtocolError, UnicodeError) as error:
        return Failure(cause_of(error), final=True)
    except (httpx2.HTTPError, TimeoutError) as error:
        return Failure(cause_of(error))


class _Verdict(CamelModel):
    ok: bool
    error: str = ""


def _refusal(body: bytes) -> Failure | None:
    try:
        verdict = _Verdict.model_validate_json(body)
    except ValueError:
        return Failure("its answer did not say whether the message was accepted")
    passing = verdict.error in ("ratelimited", "internal_error", "service_unavailable", "request_timeout")
    return None if verdict.ok else Failure(f"it answered {verdict.error[:100]!r}", final=not passing)


class Callback(CamelModel):
    type: str
    timestamp: Time
    run: Run


async def stage_callback(batch: Batch, scope: Scope, run: StoredRun) -> None:
    """Tells the caller's URL that its run has ended."""
    spec = await find_spec(scope.table, run.run_id) if run.has_callback else None
    if spec and (url := spec.callback_url):
        body = Callback(type=f"run.{run.status}", timestamp=run.finished_at or now(), run=run).encode().decode()
        post = Post(
            id=f"msg_{run.run_id}", url=url, body=body, signed=True, run_id=run.run_id, trigger_id=run.trigger_id
        )
        stage_post(batch, scope, post)
