"""What a budget counts, whom it stops, and what it tells."""

import threading

import pytest

from chalicelib.resources.indexes import digest
from tests.support.assistants import SHOP, Visitor, new_assistant
from tests.support.budgets import refusal, set_budget, spent
from tests.support.damage import sql
from tests.support.server import eventually, ok, unique
from tests.support.users import as_user, signed_in
from tests.support.vendors import Call, Fail, Say

EXHAUSTED = (429, "budget_exhausted")
ADD = Say(calls=[Call("calculator", {"expression": "1+1"})])
HELLO = [{"id": "a", "role": "user", "content": "hi"}]


def tokens(run):
    return run["usage"]["totalTokens"]


def alerts(client):
    return {alert["type"]: alert for alert in ok(client.api.get("/alerts"))["alerts"]}


def priced_model(client):
    """A token of its input costs 1, and one of its output 2."""
    name = f"openai-compatible/{unique()}"
    ok(client.app.patch("/app/settings", json={"prices": {name: {"input": 1e6, "output": 2e6}}}))
    return name


def test_a_budget_shows_what_was_spent_before_it_was_set_and_after(skerry):
    before = skerry.ask("one")
    budget = set_budget(skerry, maxTokens=10**6)
    after = skerry.ask("two")

    assert spent(skerry, budget)["tokens"] == tokens(before) + tokens(after)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "maxTokens, maxCost or both"),
        ({"maxTokens": -1}, "maxTokens"),
        ({"maxCost": "Infinity"}, "maxCost"),
        ({"maxTokens": 1, "period": "week"}, "period"),
        ({"maxTokens": 1, "subject": "ada"}, "takes no subject"),
    ],
)
def test_a_budget_that_makes_no_sense_is_refused_with_the_cause(embedded, fields, cause):
    assert cause in ok(embedded.api.post("/budgets", json={"per": "profile", "period": "day", **fields}), 400)["error"]


def test_a_budget_for_an_agent_that_does_not_exist_is_refused(embedded):
    body = {"per": "agent", "subject": "nobody", "period": "day", "maxTokens": 1}
    assert "nobody" in ok(embedded.api.post("/budgets", json=body), 404)["error"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        *(("/runs", {"agentId": "general", "mode": mode, "input": {"message": "hi"}}) for mode in ("async", "stream")),
        ("/workflows/execute", {"graph": {"nodes": [{"id": "a", "agentId": "general", "prompt": "hi"}]}}),
        ("/openai/chat/completions", {"model": "general", "messages": [{"role": "user", "content": "hi"}]}),
        ("/openai/responses", {"model": "general", "input": "hi"}),
        ("/ag-ui/general", {"threadId": "t", "runId": "r", "messages": HELLO}),
        ("/ai-sdk/general", {"id": "t", "messages": [{**HELLO[0], "parts": [{"type": "text", "text": "hi"}]}]}),
        (
            "/a2a/general",
            {
                "jsonrpc": "2.0",
                "id": 1,
                "method": "SendMessage",
                "params": {"message": {"messageId": "a", "role": "ROLE_USER", "parts": [{"text": "hi"}]}},
            },
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_no_route_starts_a_run_past_a_budget(embedded, path, body):
    set_budget(embedded, maxTokens=0)

    assert refusal(embedded.api.post(path, json=body, headers={"A2A-Version": "1.0"})) == EXHAUSTED
    assert ok(embedded.api.get("/runs"))["runs"] == []


def test_a_trigger_is_not_fired_past_a_budget(embedded):
    fields = {"name": "Brief", "prompt": "hi", "modeId": "general", "schedule": {"type": "daily", "time": "8:00"}}
    trigger = ok(embedded.api.post("/triggers", json=fields), 201)["trigger"]
    set_budget(embedded, "agent", maxTokens=0)

    assert refusal(embedded.api.post(f"/triggers/{trigger['id']}/fire")) == EXHAUSTED


def test_an_mcp_client_past_a_budget_gets_a_tool_error(embedded):
    set_budget(embedded, maxTokens=0)
    call = {"name": "ask_general", "arguments": {"message": "hi"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}

    result = ok(embedded.api.post("/mcp", json=body, headers={"Accept": "application/json"}))["result"]

    assert result["isError"]
    assert "used up" in result["content"][0]["text"]


def test_a_retry_of_an_accepted_run_gets_it_though_the_budget_is_now_used_up(embedded):
    set_budget(embedded, maxTokens=1)
    body = {"agentId": "general", "mode": "sync", "input": {"message": "hi"}}

    first, again = (ok(embedded.api.post("/runs", json=body, headers={"Idempotency-Key": "k"})) for _ in range(2))

    assert again["runId"] == first["runId"]


def test_a_run_under_way_ends_before_its_next_model_call(skerry, model, marker):
    model.script(marker, ADD, Say("Two."))
    set_budget(skerry, maxTokens=1)

    run = skerry.finished(skerry.submit(marker)["runId"])

    assert (run["status"], run["errorCode"], len(model.requests(marker))) == ("error", "budget_exhausted", 1)


def test_a_budget_that_is_set_during_a_run_holds_for_its_next_call(embedded, model, marker):
    model.script(marker, Say("Adding.", calls=ADD.calls, hold=(hold := threading.Event())), Say("Two."))
    run_id = embedded.submit(marker)["runId"]
    eventually(lambda: model.requests(marker))

    set_budget(embedded, maxTokens=0)
    hold.set()

    assert embedded.finished(run_id)["errorCode"] == "budget_exhausted"


def test_with_no_subject_each_user_has_an_allowance_of_their_own(embedded):
    budget = set_budget(embedded, "user", maxTokens=1)
    ada, bob = signed_in(embedded, "ada"), as_user(embedded, "bob")
    run = ada.ask("hi")

    assert refusal(ada.post_run("hi")) == EXHAUSTED
    assert (spent(embedded, budget, subject="ada")["tokens"], spent(embedded, budget, subject="bob")["tokens"]) == (
        tokens(run),
        0,
    )
    assert (bob.ask("hi")["status"], embedded.ask("hi")["status"]) == ("completed", "completed")


def test_the_list_names_those_who_have_used_most(embedded):
    set_budget(embedded, "user", maxTokens=10**6)
    for user_id in ("ada", "bob", "bob"):
        as_user(embedded, user_id).ask("hi")

    [budget] = ok(embedded.api.get("/budgets"))["budgets"]

    assert [each["subject"] for each in budget["subjects"]] == ["bob", "ada"]


def test_a_groups_users_share_its_budget(embedded):
    set_budget(embedded, "group", subject="acme", maxTokens=1)
    as_user(embedded, "ada", "acme").ask("hi")

    assert refusal(as_user(embedded, "bob", "acme").post_run("hi")) == EXHAUSTED
    assert as_user(embedded, "cy", "other").ask("hi")["status"] == "completed"


def test_a_sub_agent_spends_its_users_budget(embedded, model, marker):
    model.script(marker, Say(calls=[Call("sub_agent", {"agentId": "general", "message": "Help."})]), Say("Done."))
    agent, budget = embedded.agent(enabledTools={"sub_agent": True}), set_budget(embedded, "user", maxTokens=10**6)

    run = as_user(embedded, "ada").ask(marker, agentId=agent)

    assert spent(embedded, budget, subject="ada")["tokens"] == tokens(run)


@pytest.mark.parametrize("per", ["user", "agent"])
def test_a_plug_ins_model_call_counts_for_the_runs_user_and_agent(embedded, model, marker, per):
    model.script(marker, Say(calls=[Call("consulting")]), Say("Done."))
    agent, budget = embedded.agent(enabledTools={"consulting": True}), set_budget(embedded, per, maxTokens=10**6)
    thread = ok(as_user(embedded, "ada").api.post("/threads", json={}), 201)["thread"]["id"]

    run = embedded.ask(marker, agentId=agent, threadId=thread)

    consulted = embedded.wait_for_event(run["runId"], "TOOL_CALL_COMPLETED")["result"]
    assert spent(embedded, budget, subject={"user": "ada", "agent": agent}[per])["tokens"] == tokens(run) + consulted


def test_a_plug_in_calls_no_model_past_a_budget(embedded, model, marker):
    model.script(marker, Say(calls=[Call("consulting")]))
    agent = embedded.agent(enabledTools={"consulting": True})
    set_budget(embedded, maxTokens=1)

    run_id = embedded.submit(marker, agentId=agent)["runId"]

    assert "used up" in embedded.wait_for_event(run_id, "TOOL_CALL_FAILED")["error"]


def test_among_many_budgets_the_one_that_names_a_user_is_found(embedded):
    for number in range(25):
        set_budget(embedded, "user", subject=f"user{number}", maxTokens=0)

    assert refusal(as_user(embedded, "user24").post_run("hi")) == EXHAUSTED
    assert as_user(embedded, "ada").ask("hi")["status"] == "completed"


@pytest.mark.parametrize("method", ["PATCH", "DELETE"])
def test_raising_or_deleting_a_budget_lets_runs_start_again(embedded, method):
    budget = set_budget(embedded, maxTokens=1)
    embedded.ask("hi")

    embedded.api.request(method, f"/budgets/{budget}", json={"maxTokens": 10**6}).raise_for_status()

    assert embedded.ask("hi")["status"] == "completed"


def test_a_call_that_the_provider_refuses_costs_nothing(embedded, model, marker):
    model.script(marker, Fail(400))
    budget = set_budget(embedded, maxTokens=10**6)

    embedded.finished(embedded.submit(marker)["runId"])

    assert spent(embedded, budget)["tokens"] == 0


def test_a_call_that_is_cancelled_still_costs_its_prompt(embedded, model, marker):
    model.script(marker, Say("Never ends.", hold=(hold := threading.Event())))
    budget, run_id = set_budget(embedded, maxTokens=10**6), embedded.submit(marker + " word" * 1000)["runId"]
    eventually(lambda: model.requests(marker))

    ok(embedded.api.post(f"/runs/{run_id}/cancel"))

    assert eventually(lambda: spent(embedded, budget)["tokens"]) > 1000
    hold.set()


def test_an_alert_comes_once_at_80_percent_and_once_at_100(embedded):
    agent = embedded.agent(systemPrompt="Be brief.")
    budget = set_budget(embedded, maxTokens=10 * tokens(embedded.ask("hi", agentId=agent)))
    seen = []
    for _ in range(9):
        embedded.ask("hi", agentId=agent)
        seen.append(sorted(alerts(embedded)))
    embedded.post_run("hi")

    assert seen == [[]] * 6 + [["budget_warning"]] * 2 + [["budget_exhausted", "budget_warning"]]
    assert [(alert["budgetId"], alert["count"]) for alert in alerts(embedded).values()] == [(budget, 1)] * 2


def test_a_cost_budget_counts_at_the_models_price(embedded):
    name, budget = priced_model(embedded), set_budget(embedded, maxCost=1)

    usage = embedded.ask("hi", model=name)["usage"]

    assert spent(embedded, budget)["cost"] == usage["inputTokens"] + 2 * usage["outputTokens"]
    assert refusal(embedded.post_run("hi", model=name)) == EXHAUSTED


def test_a_cost_budget_refuses_a_model_with_no_price(embedded, model, marker):
    set_budget(embedded, maxCost=100)

    run = embedded.finished(embedded.submit(marker, model="openai-compatible/unpriced")["runId"])

    assert (run["errorCode"], model.requests(marker)) == ("model_has_no_price", [])
    assert "openai-compatible/unpriced" in run["error"]


def test_a_cost_budget_passes_over_a_model_with_no_price_for_a_fallback_that_has_one(embedded):
    agent = embedded.agent(model="openai-compatible/unpriced", fallbackModels=[name := priced_model(embedded)])
    set_budget(embedded, maxCost=10**6)

    assert embedded.run(embedded.ask("hi", agentId=agent)["runId"])["model"] == name


def test_a_visitor_past_a_budget_is_told_so_and_no_model_is_called(embedded, model, marker):
    agent = new_assistant(embedded, public=True, flows=SHOP["flows"])
    set_budget(embedded, maxTokens=0)

    assert (Visitor(embedded, agent).say(marker)["code"], model.requests(marker)) == ("budget_exhausted", [])


def test_a_users_export_has_the_budgets_that_name_them(embedded):
    budget = set_budget(embedded, "user", subject="ada", maxTokens=10**6)
    set_budget(embedded, "user", subject="bob", maxTokens=10**6)
    as_user(embedded, "ada").ask("hi")

    assert [each["id"] for each in ok(embedded.api.get("/users/ada/export"))["budgets"]] == [budget]


def test_erasing_a_user_leaves_no_budget_meter_or_alert_that_names_them(embedded, shared_servers):
    user_id = unique("ada")
    set_budget(embedded, "user", subject=user_id, maxTokens=1)
    as_user(embedded, user_id).ask("hi")
    ok(embedded.api.delete(f"/alerts/{alerts(embedded)['budget_warning']['id']}"), 204)

    ok(embedded.api.delete(f"/users/{user_id}"), 204)

    naming = "SELECT partition, sort FROM items WHERE instr(partition || sort || CAST(value AS TEXT), ?)"
    left = [
        row for name in (user_id, digest(user_id)) for row in sql(shared_servers("embedded").data_dir, naming, name)
    ]
    assert [row for row in left if "budget" in str(row) or "alert" in str(row)] == []
    assert (ok(embedded.api.get("/budgets"))["budgets"], alerts(embedded)) == ([], {})


def test_erasing_a_user_gives_nothing_back_to_their_group(embedded):
    set_budget(embedded, "group", maxTokens=1)
    as_user(embedded, "ada", "acme").ask("hi")

    ok(embedded.api.delete("/users/ada"), 204)

    assert refusal(as_user(embedded, "bob", "acme").post_run("hi")) == EXHAUSTED


def test_erasing_a_profile_erases_its_budgets_and_meters(embedded, shared_servers):
    set_budget(embedded, maxTokens=1)
    embedded.ask("hi")
    server, profile = shared_servers("embedded"), embedded.api.headers["X-Profile-Id"]
    stored = (server.data_dir, "SELECT sort FROM items WHERE partition LIKE ?", f"{profile}#budgets%")
    assert sql(*stored)

    ok(server.app.delete(f"/app/profiles/{profile}"), 204)

    assert sql(*stored) == []


def test_a_budget_is_among_what_depends_on_its_agent(embedded):
    budget = set_budget(embedded, "agent", subject=(agent := embedded.agent()), maxTokens=1)

    dependents = ok(embedded.api.get("/dependents", params={"kind": "agent", "id": agent}))["dependents"]

    assert budget in [each["id"] for each in dependents]
