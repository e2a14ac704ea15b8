import pytest

from tests.support.assistants import new_assistant
from tests.support.knowledge import new_base
from tests.support.server import ok, unique
from tests.support.vendors import Call, Say

MANUAL = {"name": "Nightly", "schedule": {"type": "manual"}}


def create(client, path, envelope, **fields):
    return ok(client.api.post(path, json=fields), 201)[envelope]["id"]


def new_function(client, name):
    return create(client, "/functions", "function", name=name, language="javascript", source="return 42;")


def rename(client, function, name):
    return client.api.patch(f"/functions/{function}", json={"name": name})


def switches(client, agent):
    return ok(client.api.get(f"/agents/{agent}"))["agent"]["defaultSettings"]["enabledTools"]


def dependents(client, kind, target):
    found = ok(client.api.get("/dependents", params={"kind": kind, "id": target}))["dependents"]
    return {(each["kind"], each["id"]) for each in found}


def test_a_base_names_the_agents_that_search_it(embedded):
    base = new_base(embedded)
    agent = embedded.agent(knowledgeBaseIds=[base])
    embedded.agent(knowledgeBaseIds=[new_base(embedded)])
    assert dependents(embedded, "knowledge_base", base) == {("agent", agent)}


def test_a_function_names_those_that_have_it_on_by_name_or_id(embedded):
    function = new_function(embedded, "answer")
    agents = [embedded.agent(enabledTools={key: True}) for key in ("answer", function)]
    embedded.agent(enabledTools={"answer": False})
    trigger = create(embedded, "/triggers", "trigger", **MANUAL, prompt="x", modeId="general", approvedTools=["answer"])
    assert dependents(embedded, "function", function) == {("trigger", trigger), *(("agent", each) for each in agents)}


def test_an_mcp_server_names_the_agents_with_all_or_one_of_its_tools(embedded):
    create(embedded, "/mcp-servers", "server", id="crm", name="CRM", serverType="remote", url=embedded.url)
    agents = [embedded.agent(enabledTools={key: True}) for key in ("crm", "crm__find")]
    embedded.agent(enabledTools={"crm2__find": True})
    assert dependents(embedded, "mcp_server", "crm") == {("agent", each) for each in agents}


def test_an_agent_names_its_triggers_workflows_and_skills(embedded):
    agent = embedded.agent()
    graph = {"nodes": [{"id": "a", "agentId": agent, "prompt": "x"}]}
    expected = {
        ("trigger", create(embedded, "/triggers", "trigger", **MANUAL, prompt="x", modeId=agent)),
        ("trigger", create(embedded, "/triggers", "trigger", **MANUAL, graph=graph)),
        ("skill", create(embedded, "/skills", "skill", prompt="x", modes=[agent])),
    }
    create(embedded, "/skills", "skill", prompt="For all")
    assert dependents(embedded, "agent", agent) == expected


def test_a_skill_names_the_agents_that_can_use_it(embedded):
    agent, without = embedded.agent(), embedded.agent(enabledTools={"use_skill": False})
    skill = create(embedded, "/skills", "skill", prompt="x", modes=[agent, without])
    assert dependents(embedded, "skill", skill) == {("agent", agent)}


def test_an_adapter_names_the_triggers_that_listen_to_it(embedded):
    fields = {"id": unique("chat"), "type": "slack", "signingSecret": "s", "botToken": "t"}
    adapter = create(embedded, "/messaging-adapters", "adapter", **fields)
    listening = {"name": "Chat", "kind": "messaging", "messagingAdapterId": adapter}
    trigger = create(embedded, "/triggers", "trigger", **listening, prompt="x", modeId="general")
    assert dependents(embedded, "adapter", adapter) == {("trigger", trigger)}


@pytest.mark.parametrize(("kind", "status"), [("function", 404), ("teapot", 400)])
def test_an_unknown_thing_is_refused(embedded, kind, status):
    ok(embedded.api.get("/dependents", params={"kind": kind, "id": "nothing"}), status)


def test_an_assistant_whose_base_is_gone_can_still_be_saved(embedded):
    base = new_base(embedded)
    agent = new_assistant(embedded, {"knowledgeBaseIds": [base]})
    assert embedded.api.delete(f"/knowledge/bases/{base}").status_code == 204
    ok(embedded.api.patch(f"/agents/{agent}", json={"assistant": {"greeting": "Hello"}}))
    more = {"defaultSettings": {"knowledgeBaseIds": [base, "kb_never"]}}
    refusal = ok(embedded.api.patch(f"/agents/{agent}", json=more), 400)
    assert [each["path"] for each in refusal["details"]] == ["defaultSettings.knowledgeBaseIds.1"]


def test_an_agent_calls_a_function_by_its_new_name(embedded, model, marker):
    function = new_function(embedded, "answer")
    agent = embedded.agent(enabledTools={"answer": True})
    ok(rename(embedded, function, "reply"))
    model.script(marker, Say(calls=[Call("reply", {})]), Say("Done"))
    embedded.ask(marker, agentId=agent)
    assert model.requests(marker)[1].body["messages"][-1]["content"] == "42"


def test_a_switch_that_is_off_stays_off_under_the_new_name(embedded):
    function = new_function(embedded, "answer")
    agent = embedded.agent(enabledTools={function: True, "answer": False})
    ok(rename(embedded, function, "reply"))
    assert switches(embedded, agent) == {function: True, "reply": False}


def test_a_rename_reaches_more_records_than_one_transaction_holds(embedded):
    function = new_function(embedded, "answer")
    for _ in range(101):
        create(embedded, "/triggers", "trigger", **MANUAL, prompt="x", modeId="general", approvedTools=["answer"])
    ok(rename(embedded, function, "reply"))
    assert [each["approvedTools"] for each in ok(embedded.api.get("/triggers"))["triggers"]] == [["reply"]] * 101


def test_a_refused_rename_changes_no_agent(embedded):
    function = new_function(embedded, "answer")
    new_function(embedded, "reply")
    agent = embedded.agent(enabledTools={"answer": True})
    ok(rename(embedded, function, "reply"), 409)
    assert switches(embedded, agent) == {"answer": True}


@pytest.mark.parametrize(("mode", "carried"), [("ask", "ask"), ("approve_all", None)])
def test_only_a_restriction_carries_over_to_the_new_name(embedded, mode, carried):
    old, new = unique("old"), unique("new")
    function = new_function(embedded, old)
    ok(embedded.app.patch("/app/settings", json={"toolApprovalModes": {old: mode}}))
    ok(rename(embedded, function, new))
    modes = ok(embedded.app.get("/app/settings"))["settings"]["toolApprovalModes"]
    ok(embedded.app.patch("/app/settings", json={"toolApprovalModes": {old: None, new: None}}))
    assert (modes[old], modes.get(new)) == (mode, carried)
