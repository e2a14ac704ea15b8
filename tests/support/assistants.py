"""Short ways to make assistants and to visit them."""

import hashlib
import hmac
import json
import time

import httpx2

from tests.support.server import ok, read_events, unique
from tests.support.vendors import Say

CLASSIFIER = "openai-compatible/classifier"
REFUND_TEXT = "Refunds take 5 days.\r\n  **Exactly** so: {{unknown}} é☃ "
HOURS = {"id": "hours", "question": "When are you open?", "answer": "Mon–Fri, 9–17."}
BILLING = {"id": "billing", "name": "Billing", "channels": [{"type": "email", "address": "billing@example.test"}]}
SALES = {"id": "sales", "channels": [{"type": "link", "url": "https://example.test/sales"}]}
IDENTITY_SECRET = "a-secret-that-the-site-keeps"


def message(text):
    return {"type": "message", "text": text}


REFUND = {"id": "refund", "name": "Money matters", "keywords": ["refund"], "actions": [message(REFUND_TEXT)]}
SHOP = {"flows": [REFUND], "faqs": [HOURS], "helpDesks": [BILLING, SALES], "defaultActions": [message("Default.")]}


def post_assistant(client, settings=None, **block):
    return client.api.post(
        "/agents", json={"id": unique("help"), "defaultSettings": settings or {}, "assistant": block}
    )


def new_assistant(client, settings=None, **block):
    return ok(post_assistant(client, settings, **block), 201)["agent"]["id"]


def catalog(api, *endpoints, **fields):
    """An endpoint is a dict, or a string such as `GET /orders/{id}`."""
    listed = [dict(zip(("method", "path"), e.split(), strict=True)) if isinstance(e, str) else e for e in endpoints]
    return {"id": "shop", "baseUrl": f"{api.url}/v2", "endpoints": listed, **fields}


def answers(**sure):
    """Pre-flight's reply. Each argument is a value and its confidence."""
    unsure = {"flow": None, "faq": None, "human": False, "helpDesk": None, "reasoning": "lookup", "frustration": 0}
    pairs = {name: (value, 0.1) for name, value in unsure.items()} | {"language": ("en", 0.9)} | sure
    return Say(json.dumps({name: {"value": value, "confidence": level} for name, (value, level) in pairs.items()}))


def beside_shadow(shadows, *replies):
    """A script for a turn whose shadow call may come at any point. The last of the other replies repeats."""
    waiting = list(replies)

    def reply(request):
        if "seven questions" in request.system:
            return shadows
        return waiting.pop(0) if len(waiting) > 1 else waiting[0]

    return reply


def signed(visitor_id, lasts=600, secret=IDENTITY_SECRET):
    expires = int(time.time() + lasts)
    signature = hmac.new(secret.encode(), f"{visitor_id}.{expires}".encode(), hashlib.sha256).hexdigest()
    return {"id": visitor_id, "expires": expires, "signature": signature}


def public(client, agent_id, method, path="", **options):
    """A request with none of the owner's credentials."""
    url = f"{client.url}/v1/public/{agent_id}{path}"
    return httpx2.request(method, url, trust_env=False, verify=False, timeout=120, **options)


class Visitor:
    def __init__(self, client, agent_id, **body):
        admission = ok(public(client, agent_id, "POST", "/visitors", json=body), 201)
        self.client, self.agent_id, self.id = client, agent_id, admission["visitorId"]
        self.headers = {"Authorization": f"Bearer {admission['token']}"}

    def request(self, method, path, **options):
        return public(self.client, self.agent_id, method, path, headers=self.headers, **options)

    def say(self, text, **fields):
        return ok(self.request("POST", "/messages", json={"text": text, "mode": "sync", **fields}))["run"]

    def hand_over(self, desk, contact="ada@example.test"):
        return ok(self.request("POST", "/handover", json={"helpDeskId": desk, "contact": contact, "mode": "sync"}))[
            "run"
        ]

    def rate(self, run, rating, **fields):
        return ok(self.request("POST", f"/runs/{run['runId']}/feedback", json={"rating": rating, **fields}))["run"]

    def history(self):
        return ok(self.request("GET", "/messages"))["messages"]

    def events(self, run_id, **params):
        url = f"{self.client.url}/v1/public/{self.agent_id}/runs/{run_id}/events"
        http = httpx2.Client(trust_env=False, verify=False, timeout=120)
        with http, http.sse(url, headers=self.headers, params=params) as frames:
            return list(read_events(frames))
