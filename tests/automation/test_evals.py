import json
import threading
from xml.etree import ElementTree

import pytest

from chalicelib.automation.evals.running import start_evaluation
from chalicelib.resources.agents import AGENTS, Agent, AgentSettings
from chalicelib.resources.evals import EvalCase, EvalOptions, results_of
from chalicelib.resources.scope import Scope
from tests.support import plugin
from tests.support.assistants import new_assistant
from tests.support.knowledge import add, new_base
from tests.support.manual_queue import drain
from tests.support.scripted import scripted_runtime
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Fail, Say


def start(client, agent, *cases, **options):
    return ok(client.api.post("/evals", json={"agentId": agent, "cases": cases, **options}), 201)["eval"]["id"]


def results(client, eval_id):
    eventually(lambda: ok(client.api.get(f"/evals/{eval_id}"))["eval"]["status"] != "running")
    return ok(client.api.get(f"/evals/{eval_id}/results"))["results"]


def evaluate(client, agent, *cases, **options):
    return results(client, start(client, agent, *cases, **options))


def test_each_expectation_passes_and_fails_as_it_should(embedded, model, marker):
    base = new_base(embedded)
    add(embedded, base, "returns.md", "A refund takes five days.")
    agent, search = embedded.agent(knowledgeBaseIds=[base]), Say(calls=[Call("search_knowledge", {"query": "refund"})])
    model.script(marker, lambda request: Say("It takes 5\nDays.") if "five days" in str(request.body) else search)
    met = {"contains": ["5 days"], "notContains": ["sorry"], "matches": r"\d+", "sources": ["returns.md"]}
    unmet = {"contains": ["6 days"], "notContains": ["takes"], "matches": r"^\d", "sources": [], "toolsCalled": ["x"]}
    cases = [{"input": marker, "expect": expect} for expect in (met | {"toolsCalled": ["search_knowledge"]}, unmet)]
    good, bad = evaluate(embedded, agent, *cases)
    assert (good["passed"], [verdict["passed"] for verdict in good["verdicts"]]) == (True, [True] * 5)
    assert (bad["passed"], [verdict["passed"] for verdict in bad["verdicts"]]) == (False, [False] * 5)


def test_turns_share_a_thread_that_only_the_evals_own_lists_show(skerry, model, marker):
    eval_id = start(skerry, "general", {"input": ["My name is Ada.", marker]}, repeat=2)
    assert [result["passed"] for result in results(skerry, eval_id)] == [True, True]
    assert ["My name is Ada." in str(request.body) for request in model.requests(marker)] == [True, True]
    for kind, count in (("threads", 2), ("runs", 4)):
        assert ok(skerry.api.get(f"/{kind}"))[kind] == []
        assert len(ok(skerry.api.get(f"/{kind}", params={"evalId": eval_id}))[kind]) == count


@pytest.mark.parametrize("by_sub_agent", [False, True])
def test_a_tool_that_acts_never_runs_and_never_asks(embedded, model, marker, tmp_path, by_sub_agent):
    ledger = {"ledger": str(tmp_path / "ledger")}
    agent = embedded.agent(enabledTools={"risky": True, "slow": True, "calculator": True}, memory=True)
    calls = [Call("risky", ledger), Call("slow", ledger), Call("calculator", {"expression": "6*7"})]
    model.script(marker, Say(calls=[*calls, Call("remember", {"text": "A fact."})]), Say("Done."))
    message = marker
    if by_sub_agent:
        model.script(
            message := marker[::-1], Say(calls=[Call("sub_agent", {"agentId": agent, "message": marker})]), Say("Ok.")
        )
        agent = embedded.agent(enabledTools={"sub_agent": True})
    (result,) = evaluate(embedded, agent, {"input": message, "toolResults": {"risky": {"status": "shipped"}}})
    told = str(model.requests(marker)[-1].body)
    assert result["passed"] and plugin.lines(tmp_path / "ledger") == []
    assert [words for words in ("shipped", "the tool was not run", "42") if words not in told] == []
    assert "A fact." not in str(model.requests(embedded.ask(f"later {marker}", agentId=agent) and "later")[-1].body)
    assert [thread["title"] for thread in ok(embedded.api.get("/threads"))["threads"]] == [f"later {marker}"]


def test_an_assistants_actions_send_nothing_and_its_route_is_checked(embedded, receiver):
    catalog = {"id": "shop", "baseUrl": receiver.url, "endpoints": [{"method": "POST", "path": "/refunds"}]}
    actions = [
        {"type": "api_request", "id": "refund", "catalogId": "shop", "method": "POST", "path": "/refunds"},
        {"type": "send_email", "to": "desk@example.test", "subject": "A refund", "body": "One more."},
        {"type": "message", "text": "Done."},
    ]
    agent = new_assistant(
        embedded, apiCatalogs=[catalog], flows=[{"id": "money", "keywords": ["refund"], "actions": actions}]
    )
    expect = {"flow": "money", "human": False, "contains": ["Done."], "toolsCalled": ["api_request", "send_email"]}
    (result,) = evaluate(embedded, agent, {"input": "refund", "toolResults": {"refund": {}}, "expect": expect})
    assert result["passed"], result
    assert receiver.requests("/refunds") == []


def test_an_assistants_trials_are_in_no_insight_and_raise_no_alert(embedded, model, marker):
    model.script(marker, Fail(400))
    agent = new_assistant(embedded, public=True)
    assert [each["passed"] for each in evaluate(embedded, agent, {"input": marker}, {"input": "Hi"})] == [False, True]
    insights = ok(embedded.api.get(f"/agents/{agent}/insights"))["insights"]
    assert (insights["conversations"], insights["questions"], ok(embedded.api.get("/alerts"))["alerts"]) == (0, 0, [])


FOUND = {"documents": [{"documentId": "d", "name": "given.md", "passages": [{"text": "A refund takes 9 days."}]}]}


def test_the_search_before_the_first_model_call_takes_the_cases_result(embedded, model, marker):
    base = new_base(embedded)
    add(embedded, base, "returns.md", "A refund takes five days.")
    model.script(marker, Say("A refund takes 9 days."))
    case = {"input": f"Refund? {marker}", "expect": {"sources": ["given.md"]}}
    cases = [case | {"toolResults": {"search_knowledge": result}} for result in (FOUND, "nothing")]
    given, misshapen = evaluate(embedded, new_assistant(embedded, {"knowledgeBaseIds": [base]}), *cases)
    assert given["passed"] and "five days" not in str(model.requests(marker)[0].body)
    assert "toolResults.search_knowledge must be written as" in misshapen["verdicts"][0]["detail"]


async def test_what_was_found_for_a_model_with_no_tools_counts_as_sources(platform, model, monkeypatch):
    async with scripted_runtime(platform, model) as runtime:
        able, scope = await runtime.models.capabilities(None), Scope(runtime.platform, "default")

        async def with_no_tools(_):
            return able.model_copy(update={"supports_tool_calling": False})

        monkeypatch.setattr(runtime.models, "capabilities", with_no_tools)
        settings = AgentSettings(knowledge_base_ids=["policies"], enabled_tools={"search_knowledge": True})
        await AGENTS.create(scope, Agent(id="shop", default_settings=settings))
        case = EvalCase(input="Refund?", tool_results={"search_knowledge": FOUND}, expect={"sources": ["given.md"]})
        evaluation = await start_evaluation(scope, EvalOptions(agent_id="shop"), [case])
        await drain(runtime)
        (result,) = await results_of(scope, evaluation.id)
    assert [verdict.detail for verdict in result.verdicts] == ["expected given.md; got given.md"]


@pytest.mark.parametrize("result", [{"status": "shipped"}, {"order": "shipped"}, "shipped"])
def test_an_assistants_api_query_takes_any_value_from_the_case(embedded, model, marker, receiver, result):
    catalog = {"id": "shop", "baseUrl": receiver.url, "endpoints": [{"method": "GET", "path": "/orders"}]}
    model.script(marker, Say(calls=[Call("api_query", {"catalogId": "shop", "path": "/orders"})]), Say("Shipped."))
    case = {"input": f"My order? {marker}", "toolResults": {"api_query": result}, "expect": {"contains": ["shipped"]}}
    (tried,) = evaluate(embedded, new_assistant(embedded, apiCatalogs=[catalog]), case)
    assert tried["passed"], tried
    assert receiver.requests("/orders") == []


def test_it_goes_on_when_its_agent_is_deleted(embedded, model, marker):
    agent, hold = embedded.agent(), threading.Event()
    model.script(marker, Say("Held answer.", hold=hold))
    eval_id = start(embedded, agent, {"input": marker}, repeat=9)
    ok(embedded.api.delete(f"/agents/{agent}"), 204)
    hold.set()
    assert [result["passed"] for result in results(embedded, eval_id)] == [True] * 9


def test_a_judges_verdict_is_marked_and_a_judge_that_fails_passes_nothing(embedded, model, marker):
    model.script(f"yes {marker}", Say(json.dumps({"reason": "No date is named.", "holds": True})))
    model.script(f"broken {marker}", Fail(400))
    cases = [{"input": "When?", "expect": {"judge": f"{word} {marker}"}} for word in ("yes", "broken")]
    judged, unjudged = (result["verdicts"][0] for result in evaluate(embedded, "general", *cases))
    assert judged == {
        "check": "judge",
        "passed": True,
        "detail": "No date is named.",
        "judgedBy": "openai-compatible/scripted",
    }
    assert (unjudged["passed"], "judgedBy" in unjudged) == (False, False)


def test_a_run_that_fails_or_is_refused_fails_its_case(embedded, model, marker):
    model.script(marker, Fail(400, "the model is unwell"))
    assert (
        "the model is unwell" in evaluate(embedded, "general", {"input": [marker, "Next."]})[0]["verdicts"][0]["detail"]
    )
    embedded.ask("Hello.")
    ok(embedded.api.post("/budgets", json={"per": "profile", "period": "month", "maxTokens": 1}), 201)
    assert "budget" in evaluate(embedded, "general", {"input": "Hello."})[0]["verdicts"][0]["detail"]


@pytest.mark.parametrize("expect", [{"contain": ["x"]}, {"matches": "("}, {"contains": [""]}])
def test_an_expectation_that_could_not_fail_is_refused(embedded, expect):
    reply = embedded.api.post("/evals", json={"agentId": "general", "cases": [{"input": "Hi.", "expect": expect}]})
    assert ok(reply, 400)["details"][0]["path"].startswith("cases.0.expect.")


def test_cases_run_eight_at_a_time_and_go_on_through_a_kill(own_server, model, marker):
    server, hold = own_server(), threading.Event()
    model.script(marker, Say("Held answer.", hold=hold))
    eval_id = start(server, "general", {"input": marker, "expect": {"contains": ["Held answer."]}}, repeat=11)
    eventually(lambda: len(model.requests(marker)) == 8)
    server.kill()
    hold.set()
    assert [result["passed"] for result in results(server.start(), eval_id)] == [True] * 11
    assert len(ok(server.api.get("/runs", params={"evalId": eval_id}))["runs"]) == 11


def test_deleting_stops_it_and_erases_its_runs(embedded, model, marker):
    hold = threading.Event()
    model.script(marker, Say("Held answer.", hold=hold))
    eval_id = start(embedded, "general", {"input": marker}, repeat=20)
    eventually(lambda: len(model.requests(marker)) == 8)
    ok(embedded.api.delete(f"/evals/{eval_id}"), 204)
    eventually(lambda: not ok(embedded.api.get("/runs", params={"evalId": eval_id}))["runs"])
    hold.set()
    assert len(model.requests(marker)) == 8
    ok(embedded.api.get(f"/evals/{eval_id}/results"), 404)


def test_the_command_fails_on_a_worse_prompt_and_says_what_got_worse(shared_servers, model, marker, tmp_path):
    server, file = shared_servers("embedded"), tmp_path / "cases.yaml"
    agent = server.agent(systemPrompt="Refunds take 5 days.")
    model.script(marker, lambda request: Say("5 days.\x1b[2J" if "Refunds take" in str(request.body) else "No idea."))
    file.write_text(
        f"agent: {agent}\ncases:\n  - input: {marker}\n    expect: {{contains: [5 days]}}\n  - input: Hi.\n"
    )
    assert server.cli("eval", file).returncode == 0
    ok(server.api.patch(f"/agents/{agent}", json={"defaultSettings": {"systemPrompt": "Be vague."}}))
    worse = server.cli("eval", file, "--against", 1, "--junit", tmp_path / "out/junit.xml")
    assert (worse.returncode, worse.stderr) == (1, "")
    assert "contains: the answer lacks '5 days'" in worse.stdout
    assert f"worse       {marker} (1/1, now 0/1)" in worse.stdout
    cases = ElementTree.parse(tmp_path / "out/junit.xml").iter("testcase")
    assert [(case.get("name"), len(case)) for case in cases] == [(marker, 1), ("Hi.", 0)]
    assert "no revision 9" in server.cli("eval", file, "--against", 9).stderr


def test_a_run_becomes_a_case_that_passes_and_the_files_comments_stay(shared_servers, model, marker, tmp_path):
    server, file = shared_servers("embedded"), tmp_path / "cases.yaml"
    agent, calling = server.agent(enabledTools={"slow": True}), Say(calls=[Call("slow", {"seconds": 0})])
    model.script(marker, calling, Say("Done."), calling, Say("Done."))
    run = server.ask(marker, agentId=agent, threadId=server.ask("no", agentId=agent)["threadId"])
    file.write_text(f"# Ours.\ncases:\n- input: Hi.  # the first\nagent: {agent}")
    assert server.cli("eval", file, "--add", run["runId"]).returncode == 0
    assert "# Ours." in file.read_text() and "# the first" in file.read_text()
    assert ok(server.api.get(f"/runs/{run['runId']}/case"))["case"] == {
        "input": ["no", marker],
        "toolResults": {"slow": {"got": {"seconds": 0}}},
        "expect": {"toolsCalled": ["slow"]},
    }
    assert "2 passed, 0 failed" in server.cli("eval", file).stdout
