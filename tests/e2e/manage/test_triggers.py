"""Triggers and alerts, beside the plain paths."""

import subprocess

from playwright.sync_api import expect

from tests.support.accessibility import assert_touchable
from tests.support.browser import PHONE, console, screenshot
from tests.support.console import field, fill, go, portrait, press, row, submit
from tests.support.environment import clean_environment
from tests.support.server import ok, unique
from tests.support.vendors import Fail, Say

NODES = [
    {"id": "a", "agentId": "general", "prompt": "Begin.", "dependsOn": []},
    {"id": "ab", "agentId": "general", "prompt": "Check {{ outputs.a }}", "dependsOn": ["a"]},
    {"id": "end", "agentId": "general", "prompt": "End {{outputs.a}}", "dependsOn": ["ab"]},
]


def new_trigger(server, **fields):
    target = {} if "graph" in fields else {"modeId": "general", "prompt": "Hello."}
    cause = {} if "kind" in fields else {"schedule": {"type": "manual"}}
    return ok(server.api.post("/triggers", json={"name": "Digest", **target, **cause, **fields}), 201)["trigger"]


def only_trigger(server):
    (trigger,) = ok(server.api.get("/triggers"))["triggers"]
    return trigger


def edit_workflow(page, server):
    go(page, f"triggers?edit={new_trigger(server, graph={'nodes': NODES})['id']}")


def test_one_agent_and_back_keeps_a_workflows_nodes(page, embedded):
    edit_workflow(page, embedded)
    field(page, "One agent").check()
    expect(page.get_by_role("note")).to_contain_text("the workflow's 3 nodes are gone")
    field(page, "A workflow").check()
    submit(page, {"Name": "Renamed"})
    assert only_trigger(embedded)["graph"]["nodes"] == NODES


def test_a_workflow_that_is_saved_as_one_agent_has_no_graph(page, embedded):
    edit_workflow(page, embedded)
    field(page, "One agent").check()
    submit(page, {})
    trigger = only_trigger(embedded)
    assert (trigger.get("graph"), trigger["prompt"]) == (None, "Begin.")


def test_the_other_nodes_follow_a_rename_that_passes_through_nothing_and_anothers_id(page, embedded):
    edit_workflow(page, embedded)
    press(page, "a")
    field(page, "Id").fill("")
    field(page, "Id").press_sequentially("abc")
    portrait(page, "trigger-workflow")
    submit(page, {})
    nodes = only_trigger(embedded)["graph"]["nodes"]
    assert [(node["id"], node["dependsOn"], node["prompt"]) for node in nodes] == [
        ("abc", [], "Begin."),
        ("ab", ["abc"], "Check {{outputs.abc}}"),
        ("end", ["ab"], "End {{outputs.abc}}"),
    ]


def test_removing_a_node_keeps_the_order_of_the_rest(page, embedded):
    edit_workflow(page, embedded)
    press(page, "Remove node 2")
    submit(page, {})
    assert [node["dependsOn"] for node in only_trigger(embedded)["graph"]["nodes"]] == [[], ["a"]]


def test_a_schedule_names_its_zone_and_a_new_one_is_in_the_browsers(browser, embedded):
    new_trigger(embedded, name="Old", schedule={"type": "daily", "time": "07:00"})
    with console(browser, embedded, embedded.api.headers["X-Profile-Id"], timezone_id="Asia/Tokyo") as page:
        go(page, "triggers")
        expect(row(page, "Old")).to_contain_text("Every day at 07:00 (UTC)")
        press(page, "New trigger")
        submit(page, {"Name": "New", "Prompt": "Hello."})
        expect(row(page, "Every day at 09:00 (Asia/Tokyo)")).to_be_visible()


def test_a_failed_run_shows_in_the_open_lists_of_triggers_and_alerts(page, embedded, model, marker):
    model.script(marker, Fail(400), Fail(400))
    fire = f"/triggers/{new_trigger(embedded, prompt=marker)['id']}/fire"
    go(page, "triggers")
    expect(row(page, "Digest")).to_be_visible()
    ok(embedded.api.post(fire, json={}), 202)
    expect(row(page, "Digest")).to_contain_text("Error")
    go(page, "alerts")
    expect(page.get_by_role("article")).to_contain_text("Digest")
    ok(embedded.api.post(fire, json={}), 202)
    expect(page.get_by_role("article")).to_contain_text("2 times in all")
    portrait(page, "alerts")
    page.get_by_role("link", name="Open the trigger").click()
    expect(field(page, "Prompt")).to_have_value(marker)


def test_a_phone_shows_the_count_of_alerts_with_its_menu_closed(browser, embedded, model, marker):
    model.script(marker, Fail(400))
    ok(embedded.api.post(f"/triggers/{new_trigger(embedded, prompt=marker)['id']}/fire", json={}), 202)
    with console(browser, embedded, embedded.api.headers["X-Profile-Id"], **PHONE) as page:
        page.get_by_role("link", name="1 alert", exact=True).click()
        expect(page.get_by_role("article")).to_contain_text("Digest")
        assert_touchable(page)
        screenshot(page, "alerts-count-phone")


def test_a_trigger_says_that_its_agent_or_adapter_is_gone(page, embedded):
    agent, adapter = embedded.agent(), unique("bridge")
    bridge = {"id": adapter, "type": "slack", "signingSecret": "signing", "botToken": "token"}
    ok(embedded.api.post("/messaging-adapters", json=bridge), 201)
    new_trigger(embedded, modeId=agent, kind="messaging", messagingAdapterId=adapter)
    go(page, "triggers")
    press(page, f"Delete {adapter}")
    expect(page.get_by_role("region", name="Used by")).to_contain_text("Digest")
    press(page.get_by_role("dialog"), "Delete")
    expect(row(page, "Digest")).to_contain_text(f"Its adapter {adapter} is gone.")
    ok(embedded.api.delete(f"/agents/{agent}"), 204)
    expect(row(page, "Digest")).to_contain_text(f"Its agent {agent} is gone.")
    portrait(page, "triggers-broken")


def test_a_webhooks_example_call_works_and_its_url_can_be_seen_again(page, embedded, model, marker, tmp_path):
    model.script(marker, Say("Seen."))
    go(page, "triggers")
    press(page, "New trigger")
    fill(page, {"Name": "Builds", "Fires": "On a webhook", "Prompt": marker})
    press(page, "Save")
    example = page.get_by_role("group", name="Example call").locator("code").inner_text()
    reply = subprocess.run(["sh", "-c", example], env=clean_environment(tmp_path), capture_output=True, text=True)
    assert only_trigger(embedded)["lastRunId"] in reply.stdout
    press(page, "Done")
    press(page, "How to call Builds")
    url = embedded.url + only_trigger(embedded)["webhookPath"]
    expect(page.get_by_role("group", name="URL", exact=True)).to_contain_text(url)


def test_firing_a_webhook_by_hand_asks_for_a_sample(page, embedded, model, marker):
    model.script(marker, Say("It broke."))
    new_trigger(embedded, kind="webhook", prompt=marker + " {{webhook.body}}")
    go(page, "triggers")
    press(page, "Fire Digest now")
    submit(page, {"Sample body": "build 7 failed"}, "Fire")
    expect(page.get_by_role("region", name="Answer")).to_contain_text("It broke.")
    thread = embedded.run(only_trigger(embedded)["lastRunId"])["threadId"]
    assert "build 7 failed" in embedded.messages(thread)[0]["content"]
