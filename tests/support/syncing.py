"""Syncing the test's installations, over a line that can be cut."""

from contextlib import ExitStack, contextmanager

import httpx2

from skerry.local.api_client import ApiClient
from skerry.local.syncing import Installation, sync_once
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


def new_skill(client, prompt):
    return ok(client.api.post("/skills", json={"displayName": "Brief", "prompt": prompt}), 201)["skill"]["id"]


def edit_skill(client, skill_id, prompt):
    ok(client.api.patch(f"/skills/{skill_id}", json={"prompt": prompt}))


def prompts(client):
    return sorted(skill["prompt"] for skill in listed(client, "skills"))
