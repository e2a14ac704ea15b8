import re
import threading

from playwright.sync_api import expect

from tests.support import asking
from tests.support.console import field, fill, go, portrait, press, row, submit
from tests.support.server import ok, unique
from tests.support.vendors import Call, Fail, Say


def test_runs_are_filtered_and_one_shows_its_steps(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("calculator", {"expression": "6 * 7"})]), Say("It is **42**."))
    model.script(failing := unique("marker"), Fail(400, "No such luck"))
    answer = embedded.ask(marker, agentId=embedded.agent(enabledTools={"calculator": True}))
    embedded.finished(embedded.submit(failing)["runId"])
    go(page, "runs")
    expect(row(page, "No such luck")).to_be_visible()
    portrait(page, "runs")
    fill(page, {"Status": "Completed", "Period": "Last hour"})
    expect(row(page, "It is 42.")).to_be_visible()
    expect(row(page, "No such luck")).to_have_count(0)

    row(page, "It is").get_by_role("link").click()
    page.get_by_role("region", name="Steps").get_by_text("calculator").click()
    expect(page.get_by_role("group", name="Result")).to_contain_text('"value": 42')
    expect(page.get_by_role("link", name="Open the thread")).to_have_attribute("href", f"#/chat/{answer['threadId']}")
    portrait(page, "run")


def test_a_runs_steps_and_its_wait_for_approval_lie_in_order_on_one_time_axis(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky", {"seconds": 0.2})]), Say("Done."))
    run_id = embedded.submit(marker, agentId=embedded.agent(enabledTools={"risky": True}))["runId"]
    go(page, f"runs/{run_id}")
    steps = page.get_by_role("region", name="Steps")
    expect(steps.locator(".track > .wait")).to_be_visible()
    ok(asking.answer(embedded, run_id, asking.pending(embedded, run_id)[0], "allow"))
    expect(steps.locator(".track > i")).to_have_count(4)
    expect(steps).to_contain_text("for approval")
    starts = steps.locator(".track > i").evaluate_all("bars => bars.map(bar => bar.getBoundingClientRect().x)")
    assert starts == sorted(set(starts))
    portrait(page, "run-timeline")


def test_a_run_shows_what_was_asked_and_which_trigger_began_it(page, embedded):
    fields = {"name": "Morning", "modeId": "general", "prompt": "Brief me", "schedule": {"type": "manual"}}
    trigger = ok(embedded.api.post("/triggers", json=fields), 201)["trigger"]
    embedded.finished(ok(embedded.api.post(f"/triggers/{trigger['id']}/fire"), 202)["runId"])
    go(page, "runs")
    row(page, "Trigger: Morning").get_by_role("link", name="Brief me").click()
    expect(page.get_by_role("region", name="Asked")).to_contain_text("Brief me")
    expect(page.get_by_text("Morning (its runs)")).to_be_visible()


def test_the_way_back_from_a_run_keeps_the_filter(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]))
    embedded.ask("Finished")
    embedded.submit(marker, agentId=embedded.agent(enabledTools={"risky": True}))
    go(page, "runs")
    fill(page, {"Status": "Awaiting approval"})
    row(page, marker).get_by_role("link").click()
    expect(page.get_by_role("region", name="Approve risky")).to_be_visible()
    portrait(page, "run-approval")
    page.get_by_role("main").get_by_role("link", name="Runs").click()
    page.reload()
    expect(field(page, "Status")).to_have_value("awaiting_approval")
    expect(page.get_by_role("table").get_by_role("link")).to_have_text([marker])


def test_a_failed_run_shows_what_the_model_was_sent(page, embedded, model, marker):
    model.script(marker, Fail(400))
    run_id = embedded.submit(marker, agentId=embedded.agent(systemPrompt="Be brief."))["runId"]
    go(page, f"runs/{run_id}")
    press(page, "Show the request that failed")
    expect(page.get_by_role("group", name="System prompt")).to_contain_text("Be brief.")
    expect(page.get_by_role("group", name="User")).to_contain_text(marker)
    portrait(page, "run-request")


def test_a_waiting_run_is_approved_then_cancelled(page, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]), Say("Still going", hold=(release := threading.Event())))
    run_id = embedded.submit(marker, agentId=embedded.agent(enabledTools={"risky": True}))["runId"]
    go(page, f"runs/{run_id}")
    press(page, "Allow once")
    embedded.wait_for_event(run_id, "TOOL_CALL_COMPLETED")
    press(page, "Cancel run")
    expect(page.get_by_text("Cancelled", exact=True)).to_be_visible()
    release.set()
    assert embedded.run(run_id)["status"] == "cancelled"


def test_a_workflow_is_drawn_as_its_graph_while_it_runs(page, embedded, model):
    prompts = {name: unique("marker") for name in ("verdict", "plan", "pros", "cons", "summary")}
    parents = {"pros": ["plan"], "cons": ["plan"], "verdict": ["pros", "cons"], "summary": ["pros"]}
    model.script(prompts["pros"], Say("It is healthy.", hold=(release := threading.Event())))
    model.script(prompts["cons"], Fail(400))
    nodes = [{"id": n, "agentId": "general", "prompt": p, "dependsOn": parents.get(n, [])} for n, p in prompts.items()]
    run_id = ok(embedded.api.post("/workflows/execute", json={"graph": {"nodes": nodes}, "mode": "async"}), 202)[
        "runId"
    ]

    def node(name):
        return page.get_by_role("button", name=re.compile(f"^{name} "))

    go(page, f"runs/{run_id}")
    for name, status in {"plan": "Completed", "pros": "Running", "cons": "Error", "summary": "Waiting"}.items():
        expect(node(name)).to_contain_text(status)
    release.set()
    expect(node("summary")).to_contain_text("Completed")
    expect(node("verdict")).to_contain_text("Skipped")
    expect(page.get_by_role("region", name="Graph").locator("path")).to_have_count(5)
    plan, pros, cons, verdict = (node(name).bounding_box()["x"] for name in ("plan", "pros", "cons", "verdict"))
    assert plan < pros == cons < verdict
    node("pros").click()
    expect(page.get_by_role("group", name="Output")).to_contain_text("It is healthy.")
    portrait(page, "run-workflow")


def test_usage_is_charted_and_costs_follow_the_prices(page, embedded, model, marker):
    name = f"openai-compatible/{unique('v1.')}"
    model.script(marker, Say("one two three"))
    usage = embedded.ask(marker, model=name)["usage"]
    go(page, "usage")
    expect(page.get_by_role("img", name=f"{usage['inputTokens']} in, 3 out")).to_be_visible()
    page.get_by_role("link", name="Set prices").click()
    press(page, name)
    submit(page, {"Input": "0", "Output": "2000000"})
    portrait(page, "settings-prices")
    go(page, "usage")
    fill(page, {"Group by": "Model"})
    expect(row(page, name).get_by_role("cell").last).to_have_text("6.00")
    embedded.ask("hi", model=(unpriced := f"openai-compatible/{unique('v2.')}"))
    expect(page.get_by_role("note")).to_contain_text(f"leave out what has no price: {unpriced}")
    expect(page.get_by_role("definition").last).to_have_text("6.00")
    portrait(page, "usage")
