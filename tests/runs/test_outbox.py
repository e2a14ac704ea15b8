import asyncio
import threading
import time
from types import SimpleNamespace

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from chalicelib.platform.jobs import Job
from chalicelib.resources.alerts import ALERTS
from chalicelib.resources.scope import Scope
from chalicelib.runs import outbox
from chalicelib.runs.outbox import POST_JOB, Post, deliver_post, seal_headers, stage_post
from chalicelib.runs.runtime import Delivery
from tests.support.receiver import Reply
from tests.support.server import ok
from tests.support.vendors import Fail, Say


@pytest.fixture
async def box(platform, monkeypatch):
    monkeypatch.setattr(outbox, "PAUSES", (0, 0))
    scope = Scope(platform, "default")

    async def stage(post):
        batch = scope.batch()
        stage_post(batch, scope, post)
        await batch.commit()

    async def wake():
        job = Job(kind=POST_JOB, subject=scope.subject("p1"), due_at=0)
        return await deliver_post(SimpleNamespace(platform=platform), Delivery(job))

    async def deliver(post):
        await stage(post)
        while await wake():
            pass
        return [alert.message for alert in await ALERTS.all(scope)]

    return SimpleNamespace(stage=stage, wake=wake, deliver=deliver)


def verified(client, request):
    return Webhook(ok(client.api.get("/callbacks/secret"))["secret"]).verify(request.body, request.headers)


def test_a_callback_brings_the_finished_run_signed_and_is_retried(skerry, model, marker, receiver):
    model.script(marker, Say("Fertig ✓"))
    run_id = skerry.submit(marker, callbackUrl=receiver.script("/hook", Reply(503), Reply(204)))["runId"]
    first, second = receiver.wait_for("/hook", 2)
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    payload = verified(skerry, second)
    assert (payload["type"], payload["run"]) == ("run.completed", skerry.run(run_id))


def test_failed_and_cancelled_runs_call_back_too(embedded, model, marker, receiver):
    model.script(f"{marker}a", Fail(400))
    model.script(f"{marker}b", Say("one two", hold=(hold := threading.Event())))
    embedded.submit(f"{marker}a", callbackUrl=f"{receiver.url}/a")
    run_id = embedded.submit(f"{marker}b", callbackUrl=f"{receiver.url}/b")["runId"]
    ok(embedded.api.post(f"/runs/{run_id}/cancel"))
    hold.set()
    assert [receiver.wait_for(path)[0].json()["type"] for path in ("/a", "/b")] == ["run.error", "run.cancelled"]


def test_a_secret_is_one_profiles_until_it_is_rotated(embedded, marker, receiver):
    embedded.ask(marker, callbackUrl=receiver.url)
    (request,) = receiver.wait_for()
    assert verified(embedded, request)
    with pytest.raises(WebhookVerificationError):
        verified(embedded.new_profile(), request)
    rotated = ok(embedded.api.post("/callbacks/rotate-secret"))
    assert rotated == ok(embedded.api.get("/callbacks/secret"))
    with pytest.raises(WebhookVerificationError):
        verified(embedded, request)


def test_a_callback_url_that_is_no_url_is_refused(embedded):
    assert ok(embedded.post_run("Hi", callbackUrl="/hook"), 400)["details"][0]["path"] == "callbackUrl"


def test_a_callback_survives_a_crash_in_the_middle_of_sending_it(own_server, marker, receiver):
    server, hold = own_server(), threading.Event()
    server.submit(marker, callbackUrl=receiver.script("/hook", Reply(hold=hold), Reply()))
    receiver.wait_for("/hook")
    server.kill()
    hold.set()
    server.start()
    first, second = receiver.wait_for("/hook", 2)
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert verified(server, second)["run"]["status"] == "completed"


@pytest.mark.parametrize(
    ("reply", "tries", "cause"),
    [
        (Reply(500), 3, "it answered 500"),
        (Reply(302, headers={"Location": "/elsewhere"}), 3, "it answered 302"),
        (Reply(drop=True), 3, "broke off"),
        (Reply(410), 1, "it answered 410"),
        (Reply(json={"ok": False, "error": "channel_not_found"}), 1, "channel_not_found"),
    ],
)
async def test_giving_up_raises_an_alert_that_shows_no_path(box, receiver, reply, tries, cause):
    (alert,) = await box.deliver(Post(id="p1", url=receiver.script("/token-1", reply), body="{}", expects_ok=True))
    assert cause in alert and "token-1" not in alert
    assert len(receiver.requests()) == tries


async def test_wake_ups_at_the_same_time_send_once(box, receiver):
    await box.stage(Post(id="p1", url=receiver.url, body="{}"))
    await asyncio.gather(*(box.wake() for _ in range(5)))
    assert await box.wake() is None and len(receiver.requests()) == 1


async def test_retry_after_is_respected(box, receiver, monkeypatch):
    monkeypatch.setattr(outbox, "PAUSES", (0, 3600))
    await box.stage(Post(id="p1", url=receiver.script("/", Reply(429, headers={"Retry-After": "900"})), body="{}"))
    started = time.time()
    assert await box.wake() == await box.wake() >= started + 900
    assert len(receiver.requests()) == 1


async def test_a_later_part_waits_for_the_one_before(box, receiver, platform):
    url, headers = receiver.script("/", Reply(500), Reply()), seal_headers(platform, {"Authorization": "Bot b"})
    second = Post(id="p2", url=url, body="2", method="PATCH", sealed_headers=headers)
    assert await box.deliver(Post(id="p1", url=url, body="1", then=second)) == []
    assert [request.body for request in receiver.requests()] == [b"1", b"1", b"2"]
    assert (receiver.requests()[2].method, receiver.requests()[2].headers["authorization"]) == ("PATCH", "Bot b")


async def test_a_chain_may_be_hundreds_of_parts_long(box, receiver):
    chain = None
    for number in range(500, 0, -1):
        chain = Post(id=f"p{number}", url=receiver.url, body=str(number), then=chain)
    await box.stage(chain)
    await box.wake()
    await box.wake()
    assert [request.headers["idempotency-key"] for request in receiver.requests()] == ["p1", "p2"]


async def test_nothing_of_an_erased_run_is_sent(box, receiver):
    assert await box.deliver(Post(id="p1", url=receiver.url, body="{}", run_id="run_gone")) == []
    assert receiver.requests() == []
