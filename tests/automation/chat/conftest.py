import json

import httpx2
import pytest

from tests.support.server import ok, unique


class Chat:
    """An adapter, and its service's side: deliveries carry no token and no profile."""

    def __init__(self, client, **fields):
        self.client, self.id = client, unique("adapter")
        self.created = ok(client.api.post("/messaging-adapters", json={"id": self.id, **fields}), 201)

    def listen(self, channel=None, **fields):
        usual = {"name": "Chat", "kind": "messaging", "prompt": "{{message.text}}", "modeId": "general"}
        chosen = {"messagingAdapterId": self.id, "messagingChannelFilter": channel}
        return ok(self.client.api.post("/triggers", json=usual | chosen | fields), 201)["trigger"]["id"]

    def deliver(self, payload, sign):
        body, url = json.dumps(payload).encode(), self.created["eventsUrl"]
        return httpx2.post(url, content=body, headers=sign(body), trust_env=False, verify=False, timeout=120)

    def runs(self):
        return ok(self.client.api.get("/runs"))["runs"]

    def alerts(self):
        return ok(self.client.api.get("/alerts"))["alerts"]


@pytest.fixture
def new_chat():
    return Chat
