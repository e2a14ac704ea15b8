"""Syncing the test's installations, over a line that can be cut."""

from contextlib import ExitStack, contextmanager

import httpx2

from skerry.local.api_client import ApiClient
from skerry.local.syncing import Installation, sync_once
from tests.support.belongings import attach
from tests.support.server import ok


class Line(httpx2.HTTPTransport):
    """It records what it carries. After `steps` requests and replies in all, it carries no more."""

    def __init__(self, steps=float("inf")):
        super().__init__(verify=False)
        self.steps, self.requests, self.replies = steps, [], []

    def handle_request(self, request):
        self._step(request)
        self.requests.append(request)
        reply = super().handle_request(request)
        self.replies.append(reply.read())
        self._step(request)
        return reply

    def _step(self, request):
        self.steps -= 1
        if self.steps < 0:
            raise httpx2.ReadError("the line was cut", request=request)

    @property
    def carried(self):
        return b"".join([*(request.content for request in self.requests), *self.replies]).decode(errors="replace")


@contextmanager
def installations(one, other, line=None):
    with ExitStack() as stack:
        line = line or Line()
        yield [
            Installation(
                stack.enter_context(ApiClient(base_url=api.base_url, headers=api.headers, timeout=120, transport=line)),
                place,
            )
            for api, place in ((one.api, "here"), (other.api, "there"))
        ]


def sync(one, other, line=None, threads=True):
    """Gives the counts, by the place that was changed and by what held a record up."""
    with installations(one, other, line) as (here, there):
        return +sync_once(here, there, threads).counts


def listed(client, route, envelope=None):
    return ok(client.api.get(f"/{route}"))[envelope or route]


def said_in_threads(client):
    return {
        thread["id"]: [each["content"] for each in client.messages(thread["id"])]
        for thread in listed(client, "threads")
    }


def assert_a_conflict_keeps_both_sides(laptop, peer):
    """A skill, and a thread with a file that is too large for a request, change in both places."""
    skill, thread = new_skill(laptop, "first"), laptop.ask("hello")["threadId"]
    attach(laptop, thread, large := "figures " * 400_000)
    sync(laptop, peer)
    for client, text in ((peer, "earlier"), (laptop, "later")):
        edit_skill(client, skill, text)
        client.ask(text, threadId=thread)
    assert sync(laptop, peer)["conflicts"] == 2
    assert sync(laptop, peer) == {}
    [copy] = [each["id"] for each in ok(peer.api.get("/sync"))["sync"]["conflicts"] if each["kind"] == "thread"]
    for client in (laptop, peer):
        assert prompts(client) == ["earlier", "later"]
        assert [client.messages(each)[-2]["content"] for each in (copy, thread)] == ["earlier", "later"]
        [file] = listed(client, f"threads/{copy}/attachments", "attachments")
        assert client.api.get(f"/attachments/{file['id']}/content").text == large


def new_skill(client, prompt):
    return ok(client.api.post("/skills", json={"displayName": "Brief", "prompt": prompt}), 201)["skill"]["id"]


def edit_skill(client, skill_id, prompt):
    ok(client.api.patch(f"/skills/{skill_id}", json={"prompt": prompt}))


def prompts(client):
    return sorted(skill["prompt"] for skill in listed(client, "skills"))
