"""Writes a data folder with one of every resource: `python -m tests.stored.make tests/stored/format-N`.

Run it once for each new format version, and never again for an old one: the folders stand for users' data.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support import knowledge
from tests.support.assistants import IDENTITY_SECRET, SHOP, Visitor
from tests.support.oauth import OAuthVendors
from tests.support.server import Server, eventually, ok
from tests.support.vendors import Call, Fail, ModelServer, Say, key_of

NOWHERE = "http://127.0.0.1:1"


def fill(server, model, vendors):
    """Returns the secrets and ids that a client would have kept."""

    def create(path, **body):
        return ok(server.api.post(path, json=body), 201)

    ok(server.app.post("/app/profiles", json={"name": "Work", "preferences": {"timezone": "Europe/Rome"}}), 201)
    ok(server.app.patch("/app/settings", json={"prices": {"openai-compatible/scripted": {"input": 1, "output": 2}}}))
    ok(server.app.patch("/app/providers/poe", json={"apiKey": key_of("poe")}))
    vendors.connect(server)
    base = knowledge.new_base(server)
    knowledge.add(server, base, "kettle.md", "Descale the kettle with vinegar.")
    create("/skills", prompt="Write minutes.", displayName="Minutes")
    create("/functions", name="double", description="Doubles.", language="javascript", source="return input.n * 2")
    create("/mcp-servers", id="far", name="Far", serverType="remote", url=NOWHERE, authToken="a-stored-token")
    create(
        "/messaging-adapters", id="team", type="slack", signingSecret="a-signing-secret", botToken="b", apiUrl=NOWHERE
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
    ok(server.api.put("/threads/active", json={"threadId": thread}))
    ok(server.api.delete(f"/threads/{server.ask('For the trash.')['threadId']}"), 204)
    nodes = [{"id": "a", "agentId": "general", "prompt": "One."}]
    ok(server.api.post("/workflows/execute", json={"graph": {"nodes": nodes}}))

    catalog = {"id": "shop", "baseUrl": NOWHERE, "headers": {"X-Key": "a-catalogue-key"}}
    catalog["endpoints"] = [{"method": "GET", "path": "/orders"}]
    public = {"public": True, "allowedOrigins": [NOWHERE], "identitySecret": IDENTITY_SECRET}
    create("/agents", id="help", assistant=SHOP | public | {"apiCatalogs": [catalog]})
    Visitor(server, "help").say("I want a refund")

    prompt = {"name": "Hook", "modeId": "general", "prompt": "{{webhook.body}}"}
    webhook = create("/triggers", kind="webhook", **prompt)
    create("/triggers", **prompt | {"kind": "messaging", "messagingAdapterId": "team"})
    failing = create("/triggers", **prompt | {"prompt": "Fail.", "schedule": {"type": "daily", "time": "8:00"}})
    model.script("Fail.", Fail(400, "no"))
    ok(server.api.post(f"/triggers/{failing['trigger']['id']}/fire"), 202)
    eventually(lambda: ok(server.api.get("/alerts"))["alerts"])
    ok(server.api.patch(f"/triggers/{failing['trigger']['id']}", json={"enabled": False}))
    return {"base": base, "runId": run["runId"], "request": request, "fileId": file["id"], "webhook": webhook}


def read_back(server):
    """Each JSON reply that a GET gives about stored things."""
    about_the_server = re.compile(
        r"^/v1/(openapi|openai|providers|models|tool|changes|auth|public)|/(events|recording)$"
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
        with Server(folder, model.environment() | vendors.environment()) as server:
            kept = fill(server, model, vendors)
            kept |= {"replies": read_back(server), "events": server.events(kept["runId"])}
        shutil.copytree(server.data_dir, target / "data")
    (target / "expected.json").write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
