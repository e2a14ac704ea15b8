"""Writes a data folder with one of every resource: `python -m tests.stored.make tests/stored/format-N`.

Run it once for each new format version, and never again for an old one: the folders stand for users' data.
"""

import hmac
import json
import re
import shutil
import sys
import tempfile
import threading
from pathlib import Path

from tests.stored import detour
from tests.stored.detour import STORED_URL
from tests.support import knowledge
from tests.support.asking import pending
from tests.support.assistants import IDENTITY_SECRET, SHOP, Visitor, answers
from tests.support.hub_packages import agree
from tests.support.keys import make_key
from tests.support.oauth import OAuthVendors
from tests.support.personal_data import EMAIL, SETTING
from tests.support.receiver import Reply
from tests.support.server import Client, Server, eventually, ok
from tests.support.syncing import new_skill, sync
from tests.support.users import as_user
from tests.support.vendors import Call, Fail, ModelServer, Say, key_of

LONG_SOURCE = "return 'x'.repeat(20000) + 'The end.'"


def chat(server, secret, **message):
    """Delivers a message to the bridge, and gives the run that it started."""
    body = json.dumps({"conversationId": "c1", **message}).encode()
    headers = {"X-Webhook-Signature": hmac.new(secret.encode(), body, "sha256").hexdigest()}
    return ok(server.api.post("/messaging/bridge/events", content=body, headers=headers), 202)["runs"][0]


def fill(server, model, vendors):
    """What rests until it is asked for. Returns the secrets and ids that a client would have kept."""

    def create(path, **body):
        return ok(server.api.post(path, json=body), 201)

    ok(server.app.patch("/app/settings", json={"prices": {"openai-compatible/scripted": {"input": 1, "output": 2}}}))
    ok(server.app.patch("/app/providers/poe", json={"apiKey": key_of("poe")}))
    connectors = [vendors.connect(server, vendor)["id"] for vendor in ("google", "notion")]
    base = knowledge.new_base(server)
    knowledge.add(server, base, "kettle.md", "Descale the kettle with vinegar.")
    knowledge.add(server, base, "bicycle.md", "Oil a chain every month.")
    create("/skills", prompt="Write minutes.", displayName="Minutes")
    create("/functions", name="double", description="Doubles.", language="javascript", source="return input.n * 2")
    create("/functions", name="long", description="Goes on.", language="javascript", source=LONG_SOURCE)
    vendors.script("/mcp", Reply(404))
    create(
        "/mcp-servers", id="far", name="Far", serverType="remote", url=f"{STORED_URL}/mcp", authToken="a-stored-token"
    )
    create(
        "/messaging-adapters",
        id="team",
        type="slack",
        signingSecret="a-signing-secret",
        botToken="b",
        apiUrl=STORED_URL,
    )
    create("/agents", id="gone")
    ok(server.api.delete("/agents/gone"), 204)

    tools = dict.fromkeys(("slate", "sub_agent", "double"), True)
    settings = {"systemPrompt": "Spills into a blob. " * 2000, "enabledTools": tools, "knowledgeBaseIds": [base]}
    create("/agents", id="writer", defaultSettings=settings)
    thread = create("/threads", title="Notes", modeId="writer")["thread"]["id"]
    file = create("/attachments", threadId=thread, **knowledge.upload_of("list.txt", "Buy milk."))["attachment"]
    calls = [
        Call("slate", {"action": "write", "name": "plan", "content": "Step one."}),
        Call("sub_agent", {"agentId": "general", "message": "Help."}),
        Call("double", {"n": 21}),
    ]
    model.script("Plan it.", Say(thinking="Hmm.", calls=calls), Say("Planned."))
    request = {"agentId": "writer", "threadId": thread, "model": "anthropic/any"}
    run = server.ask("Plan it.", **request, input={"messageId": "once", "attachments": [file["id"]]})
    customer = as_user(server, "ada", "acme")
    customer.ask("From a user.")
    customer.disconnect()
    ok(server.api.put("/threads/active", json={"threadId": thread}))
    ok(server.api.delete(f"/threads/{server.ask('For the trash.')['threadId']}"), 204)
    nodes = [{"id": "a", "agentId": "general", "prompt": "One."}]
    ok(server.api.post("/workflows/execute", json={"graph": {"nodes": nodes}}))

    model.script("At length.", Say(calls=[Call("long", id="call_long")]), Say("That was long."))
    long = {"agentId": server.agent(enabledTools={"long": True})}
    long["threadId"] = server.ask("At length.", **long)["threadId"]
    skills = [{"displayName": "Haiku", "prompt": "Use 17 syllables."}]
    create("/agents/import", package={"$schema": "caiioo.agent.package/v1", "agent": {"id": "poet"}, "skills": skills})
    sent, unsent = (create("/uploads", size=5, contentType="text/plain")["upload"] for _ in range(2))
    ok(server.app.put(sent["url"], content="Early"), 204)

    catalog = {"id": "shop", "baseUrl": STORED_URL, "headers": {"X-Key": "a-catalogue-key"}}
    catalog["endpoints"] = [{"method": "GET", "path": "/orders"}]
    public = {"public": True, "allowedOrigins": [STORED_URL], "identitySecret": IDENTITY_SECRET}
    create("/agents", id="help", assistant=SHOP | public | {"apiCatalogs": [catalog], "preflight": "shadow"})
    model.script("I want a refund", answers(flow=("refund", 0.95)))
    visitor = Visitor(server, "help")
    visitor.say("I want a refund")

    prompt = {"name": "Hook", "modeId": "general", "prompt": "{{webhook.body}}"}
    webhook = create("/triggers", kind="webhook", **prompt)
    create("/triggers", **prompt | {"kind": "messaging", "messagingAdapterId": "team"})
    bridge = create("/messaging-adapters", id="bridge", type="http", replyUrl=f"{STORED_URL}/answers")
    create("/triggers", **prompt | {"kind": "messaging", "messagingAdapterId": "bridge", "prompt": "{{message.text}}"})
    chatted = chat(server, bridge["signingSecret"], id="m1", text="Hello from the chat.")
    vendors.wait_for("/answers")
    failing = create("/triggers", **prompt | {"prompt": "Fail.", "schedule": {"type": "daily", "time": "8:00"}})
    model.script("Fail.", Fail(400, "no"))
    ok(server.api.post(f"/triggers/{failing['trigger']['id']}/fire"), 202)
    eventually(lambda: ok(server.api.get("/alerts"))["alerts"])
    ok(server.api.patch(f"/triggers/{failing['trigger']['id']}", json={"enabled": False}))
    return {
        "base": base,
        "runId": run["runId"],
        "request": request,
        "fileId": file["id"],
        "webhook": {name: webhook[name] for name in ("webhookPath", "webhookSecret")},
        "connectors": connectors,
        "tokens": {"access": vendors.access_tokens, "refresh": vendors.refresh_tokens},
        "long": long,
        "uploads": {
            "sent": sent["uploadId"],
            "unsent": unsent["uploadId"],
            "path": unsent["url"].removeprefix(server.url),
        },
        "visitor": {"headers": visitor.headers, "history": visitor.history()},
        "chat": {"secret": bridge["signingSecret"], "run": chatted},
    }


def in_profile(server, profile_id):
    return Client().connect(server.url, **{"X-Profile-Id": profile_id})


def serve_people(server, model):
    """What came after format 3, in a profile of its own, and a second profile that it was synced with."""
    profiles = [ok(server.app.post("/app/profiles", json={"name": name}), 201)["profile"]["id"] for name in "AB"]
    shop, laptop = (in_profile(server, profile) for profile in profiles)
    ada = as_user(shop, "ada", "acme")
    ok(shop.app.post("/v1/budgets", json={"per": "user", "period": "month", "maxTokens": 10**6}), 201)
    ok(ada.api.post("/memories", json={"text": "Drinks tea."}), 201)
    masked = {"agentId": shop.agent(anonymize=SETTING, memory=True)}
    masked["threadId"] = ada.ask(f"Write to {EMAIL}.", **masked)["threadId"]
    model.script("Take your time.", Say("word " * 12, delay=0.1))
    packed = shop.stream("Take your time.")
    skill = new_skill(shop, "Be brief.")
    sync(shop, laptop, threads=False)
    agree(shop, package="release-notes", secrets={})
    key = make_key(server, "runner", profileId=profiles[0])["secret"]
    for client in (ada, shop, laptop):
        client.disconnect()
    return {"people": {"profiles": profiles, "key": key, "masked": masked, "packed": packed, "skill": skill}}


def leave_unfinished(server, model, vendors, hold):
    """What goes on by itself when the folder is opened. It has its own profile, so that the other's replies stay."""
    profile = ok(
        server.app.post("/app/profiles", json={"name": "Work", "preferences": {"timezone": "Europe/Rome"}}), 201
    )
    work = in_profile(server, profile["profile"]["id"])

    model.script("Ask me first.", Say(calls=[Call("risky", {"seconds": 0})]))
    parked = work.submit("Ask me first.", agentId=work.agent(enabledTools={"risky": True}))["runId"]
    approval = pending(work, parked)[0]

    daily = {
        "name": "Morning",
        "modeId": "general",
        "prompt": "Good morning.",
        "schedule": {"type": "daily", "time": "8:00"},
    }
    schedule = ok(work.api.post("/triggers", json=daily), 201)["trigger"]

    ok(work.api.post("/agents", json={"id": "watched", "assistant": SHOP}), 201)
    cases = {"cases": [{"message": "A stored case about money.", "expected": {"flow": "refund", "faq": None}}]}
    ok(work.api.put("/agents/watched/preflight/cases", json=cases))

    secret = ok(work.api.post("/callbacks/rotate-secret"))["secret"]
    vendors.script("/callback", Reply(503))
    called_back = work.submit("Call me back.", callbackUrl=f"{STORED_URL}/callback")["runId"]
    vendors.wait_for("/callback")

    model.script("Cut short.", Say("Half an answer.", hold=hold))
    cut = work.submit("Cut short.")
    work.wait_for_event(cut["runId"], "STREAMING_CONTENT")
    queued = work.submit("Next in line.", threadId=cut["threadId"])
    work.disconnect()
    return {
        "profileId": profile["profile"]["id"],
        "parked": {"runId": parked, "approval": approval},
        "schedule": schedule,
        "cases": cases,
        "callback": {"runId": called_back, "secret": secret},
        "unfinished": {"threadId": cut["threadId"], "cut": cut["runId"], "queued": queued["runId"]},
    }


def read_back(server):
    """Each JSON reply that a GET gives about stored things."""
    about_the_server = re.compile(
        r"^/v1/(openapi|openai|providers|models|tool|changes|auth|public|hub|sync)|/(events|recording)$"
    )
    replies = {}
    for template, methods in ok(server.api.get("/openapi.json"))["paths"].items():
        if "get" in methods and template.startswith("/v1/") and not about_the_server.search(template):
            paths = [template]
            while "{" in paths[0]:
                paths = [
                    re.sub(r"\{\w+\}", found, path, count=1)
                    for path in paths
                    for found in set(
                        re.findall(r'"(?:id|runId)":"([\w-]+)"', server.app.get(path.partition("/{")[0]).text)
                    )
                    if found not in ("general", "shopping", "workplace")
                ] or [""]
            for path in filter(None, paths):
                reply = server.app.get(path)
                if reply.is_success and reply.headers["content-type"] == "application/json":
                    replies[path] = reply.json()
    for listing in ("/v1/agents", "/v1/connectors/catalog"):  # these hold what the code defines
        del replies[listing]
    return replies


def main(target):
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model, OAuthVendors() as vendors:
        hold, command = threading.Event(), (sys.executable, "-m", "tests.stored.long_ago")
        with Server(folder, detour.environment(model, vendors), command=command) as server:
            kept = fill(server, model, vendors) | serve_people(server, model)
            kept |= leave_unfinished(server, model, vendors, hold)
            kept |= {"replies": read_back(server), "events": server.events(kept["runId"])}
        hold.set()
        shutil.copytree(server.data_dir, target / "data")
    (target / "expected.json").write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
