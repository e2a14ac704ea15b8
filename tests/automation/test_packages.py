import json
import time

import pytest

from chalicelib.automation.packages import Package, import_agent
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.jobs import sweep
from chalicelib.resources.profiles import profile_zone
from chalicelib.resources.triggers import TRIGGERS
from tests.support.manual_queue import drain
from tests.support.server import ok
from tests.support.vendors import Call, Say

SCHEMA = "caiioo.agent.package/v1"
AGENT = {
    "id": "poet",
    "branding": {"name": "Poet"},
    "defaultSettings": {
        "systemPrompt": "Answer in {{language}}.",
        "variables": {"language": "Italian"},
        "temperature": 0.3,
        "enabledTools": {"calculator": True, "datetime": False},
    },
}
DAILY = {"name": "Morning", "prompt": "A poem", "schedule": {"type": "daily", "time": "08:00"}}


@pytest.fixture
def elsewhere(shared_servers):
    """Another installation, with its own keys."""
    client = shared_servers("moto").new_profile()
    yield client
    client.disconnect()


def export(client, agent):
    ok(client.api.post("/agents", json=agent), 201)
    return ok(client.api.post(f"/agents/{agent['id']}/export"))


def install(client, status=201, **package):
    return ok(client.api.post("/agents/import", json={"package": {"$schema": SCHEMA, **package}}), status)


def test_an_agent_behaves_the_same_on_another_installation(embedded, elsewhere, model, marker):
    ok(embedded.api.post("/agents", json=AGENT), 201)
    for name, modes in [("Haiku", ["poet"]), ("Shared", None), ("Haggle", ["shopping"])]:
        ok(embedded.api.post("/skills", json={"prompt": f"{name} rules", "displayName": name, "modes": modes}), 201)
    ok(embedded.api.post("/triggers", json=DAILY | {"modeId": "poet", "callbackUrl": "http://localhost/hidden"}), 201)
    hook = ok(
        embedded.api.post("/triggers", json={"name": "H", "kind": "webhook", "prompt": "x", "modeId": "poet"}), 201
    )

    exported = ok(embedded.api.post("/agents/poet/export"))
    assert exported == exported["package"] | {"package": exported["package"]} and exported["$schema"] == SCHEMA
    assert {"toolId": "calculator", "enabled": True} in exported["toolRequirements"]
    for private in ("vectorClock", "createdAt", "sealed", "Haggle", "/hidden", hook["webhookSecret"]):
        assert private not in json.dumps(exported)
    [warning] = ok(elsewhere.api.post("/agents/import", json=exported), 201)["warnings"]
    assert "rotate-secret" in warning and ok(elsewhere.api.post("/agents/poet/export")) == exported

    for client in (embedded, elsewhere):
        model.script(marker, Say(calls=[Call("use_skill", {"skill": "Haiku"}, id="call_1")]), Say("Done"))
        client.ask(marker, agentId="poet")
    bodies = [seen.body for seen in model.requests(marker)]
    assert bodies[:2] == bodies[2:] and "Haiku rules" in bodies[3]["messages"][-1]["content"]
    triggers = ok(elsewhere.api.get("/triggers"))["triggers"]
    assert [(each["enabled"], each.get("nextRunAt")) for each in triggers] == [(False, None)] * 2
    assert ok(elsewhere.api.patch(f"/triggers/{triggers[0]['id']}", json={"enabled": True}))["trigger"]["nextRunAt"]


def test_an_assistant_travels_and_warnings_name_what_cannot(embedded, elsewhere):
    base = ok(embedded.api.post("/knowledge/bases", json={"name": "Docs"}), 201)["base"]["id"]
    flow = {
        "id": "refund",
        "name": "Refunds",
        "keywords": ["refund"],
        "actions": [{"type": "message", "text": "5 days"}],
    }
    catalog = {
        "id": "shop",
        "baseUrl": "http://localhost/v2",
        "headers": {"Authorization": "Bearer hunter2"},
        "endpoints": [{"method": "GET", "path": "/orders"}],
    }
    settings = {"knowledgeBaseIds": [base], "enabledTools": {"gmail": True, "tracker": True, "unused": False}}
    assistant = {"flows": [flow], "apiCatalogs": [catalog]}
    exported = export(embedded, {"id": "help", "defaultSettings": settings, "assistant": assistant})
    assert "hunter2" not in json.dumps(exported) and exported["connectorRequirements"] == [{"provider": "google"}]
    warnings = ok(elsewhere.api.post("/agents/import", json=exported), 201)["warnings"]
    expected = [base, "'tracker'", "google", "assistant.apiCatalogs.0.headers.Authorization"]
    assert all(words in warning for words, warning in zip(expected, warnings, strict=True))
    assert elsewhere.ask("A refund, please", agentId="help")["content"] == "5 days"


def test_a_public_assistant_whose_address_is_taken_arrives_private(embedded, shared_servers, marker):
    assistant = {"public": True, "allowedOrigins": ["https://example.com"]}
    exported, neighbour = (
        export(embedded, {"id": marker, "assistant": assistant}),
        shared_servers("embedded").new_profile(),
    )
    imported = ok(neighbour.api.post("/agents/import", json=exported), 201)
    neighbour.disconnect()
    assert not imported["agent"]["assistant"]["public"] and "not public" in imported["warnings"][0]


def test_packaged_skills_are_hidden_and_go_with_their_agent(embedded, model, marker):
    install(embedded, agent={"id": "poet"}, skills=[{"id": "haiku", "prompt": "Haiku rules"}, {"prompt": "No id"}])
    assert ok(embedded.api.get("/skills"))["skills"] == []
    ok(embedded.api.patch("/skills/haiku", json={"prompt": "x"}), 404)
    ok(embedded.api.delete("/skills/haiku"), 404)
    embedded.ask(marker, agentId="poet")
    embedded.ask(marker)
    ok(embedded.api.delete("/agents/poet"), 204)
    ok(embedded.api.post("/agents", json={"id": "poet"}), 201)
    embedded.ask(marker, agentId="poet")
    assert ["Haiku rules" in seen.system for seen in model.requests(marker)] == [True, False, False]


def test_required_tools_are_switched_on_and_many_triggers_arrive(embedded):
    needs = [{"toolId": "calculator", "enabled": True}, {"toolId": "datetime", "enabled": False}]
    hooks = [{"name": "H", "kind": "webhook", "prompt": "x"}] * 60
    agent = install(embedded, agent={"id": "poet"}, toolRequirements=needs, triggerTemplates=hooks)["agent"]
    assert agent["defaultSettings"]["enabledTools"] == {"calculator": True}
    assert len(ok(embedded.api.get("/triggers"))["triggers"]) == 60


@pytest.mark.parametrize(("commits", "arriving"), [(0, 0), (1, 130), (3, 130)])
async def test_an_import_that_is_cut_short_gives_all_its_triggers_or_none(runtime, scope, commits, arriving):
    hooks = [{"name": str(number), "kind": "webhook", "prompt": "x"} for number in range(130)]
    package = Package.model_validate({"$schema": SCHEMA, "agent": {"id": "poet"}, "triggerTemplates": hooks})
    table, transact = scope.table, scope.table.transact

    async def failing(*writes):
        if table.calls["transact"] == commits:
            raise StorageUnavailable("The store is gone.")
        await transact(*writes)

    await profile_zone(scope)  # the default profile is stored on first use
    table.calls.clear()
    table.transact = failing
    with pytest.raises(StorageUnavailable):
        await import_agent(runtime, scope, package)
    table.transact = transact
    await sweep(runtime.platform, time.time() + 3600)
    await drain(runtime)
    assert sorted(int(trigger.name) for trigger in await TRIGGERS.all(scope)) == list(range(arriving))


def test_a_refused_package_leaves_nothing_behind(embedded):
    taken = embedded.agent()
    for name in ("general", taken):
        install(embedded, 409, agent={"id": name}, triggerTemplates=[DAILY])
    assert "$schema" in install(embedded, 400, agent=AGENT, **{"$schema": "other/v2"})["error"]
    refusal = install(embedded, 400, agent=AGENT, triggerTemplates=[DAILY, DAILY | {"schedule": {"type": "daily"}}])
    assert refusal["details"][0]["path"] == "package.triggerTemplates.1.schedule.time"
    ok(embedded.api.get("/agents/poet"), 404)
    assert ok(embedded.api.get("/triggers"))["triggers"] == []


def test_a_preview_gives_the_warnings_and_stores_nothing(embedded):
    agent = {"id": "poet", "defaultSettings": {"enabledTools": {"rhyme": True}}}
    preview = ok(embedded.api.post("/agents/import/preview", json={"package": {"$schema": SCHEMA, "agent": agent}}))
    ok(embedded.api.get("/agents/poet"), 404)
    [warning] = install(embedded, agent=agent)["warnings"]
    assert preview["warnings"] == [warning]
