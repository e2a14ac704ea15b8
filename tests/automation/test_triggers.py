from datetime import datetime

import pytest

from tests.support.server import ok
from tests.support.vendors import Call, Fail, Say

MANUAL = {"name": "RunSpec", "prompt": "Brief me", "modeId": "general", "schedule": {"type": "manual"}}


def create(client, **fields):
    return ok(client.api.post("/triggers", json=MANUAL | fields), 201)["trigger"]


def test_a_trigger_is_stored_changed_fired_and_deleted(skerry):
    trigger = create(skerry, schedule={"type": "daysOfWeek", "days": ["Mon", "friday"], "time": "8:00"})
    path = f"/triggers/{trigger['id']}"
    assert trigger["schedule"] == {"type": "daysOfWeek", "days": ["mon", "fri"], "time": "08:00"}
    assert trigger["kind"] == "schedule" and trigger["enabled"] and trigger["nextRunAt"].endswith("T08:00:00.000Z")
    assert ok(skerry.api.get("/triggers")) == {"triggers": [trigger]}

    changed = ok(skerry.api.patch(path, json={"schedule": {"type": "monthly", "dayOfMonth": 3}}))["trigger"]
    assert changed["schedule"] == {"type": "monthly", "dayOfMonth": 3, "time": "08:00"}
    assert changed["nextRunAt"].endswith("-03T08:00:00.000Z")

    fired = ok(skerry.api.post(f"{path}/fire"), 202)
    run = skerry.finished(fired["runId"])
    assert (run["content"], run["triggerId"]) == ("echo: Brief me", trigger["id"])
    assert ok(skerry.api.get(f"/threads/{fired['threadId']}"))["thread"]["scheduledTaskId"] == trigger["id"]
    assert ok(skerry.api.get(path))["trigger"] == changed | {"lastRunId": run["runId"], "lastRunAt": run["createdAt"]}

    ok(skerry.api.delete(path), 204)
    ok(skerry.api.post(f"{path}/fire"), 404)


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"schedule": None}, "schedule"),
        ({"schedule": {"type": "hourly"}}, "schedule.type"),
        ({"schedule": {"type": "interval", "minutes": 14}}, "schedule.minutes"),
        ({"schedule": {"type": "interval", "minutes": 1441}}, "schedule.minutes"),
        ({"schedule": {"type": "daily"}}, "schedule.time"),
        ({"schedule": {"type": "daily", "time": "24:00"}}, "schedule.time"),
        ({"schedule": {"type": "daily", "time": "8:00", "timezone": "Mars/Base"}}, "schedule.timezone"),
        ({"schedule": {"type": "weekly", "time": "8:00", "day": "monkey"}}, "schedule.day"),
        ({"schedule": {"type": "daysOfWeek", "time": "8:00", "days": []}}, "schedule.days"),
        ({"schedule": {"type": "monthly", "time": "8:00"}}, "schedule.dayOfMonth"),
        ({"schedule": {"type": "monthly", "time": "8:00", "dayOfMonth": 32}}, "schedule.dayOfMonth"),
        *(
            ({"schedule": {"type": "cron", "expression": text}}, "schedule.expression")
            for text in [
                "* * * * * *",
                "61 * * * *",
                "0 0 30 2 *",
                "0 0 */31 2 1#5",
                "0 0 * * 1#2,3/0",
                "0 0 * * 1#2/2",
            ]
        ),
        ({"prompt": " "}, "prompt"),
        ({"modeId": None}, "modeId"),
        ({"kind": "messaging"}, "messagingAdapterId"),
        ({"kind": "webhook", "schedule": {"type": "daily", "time": "8:00"}}, "schedule"),
        ({"callbackUrl": "ftp://localhost"}, "callbackUrl"),
        ({"graph": {"nodes": []}}, "graph"),
        ({"graph": {"nodes": []}, "prompt": None, "modeId": None}, "graph"),
    ],
)
def test_a_bad_trigger_is_refused_by_the_name_of_its_field(embedded, fields, path):
    refusal = ok(embedded.api.post("/triggers", json=MANUAL | fields), 400)
    assert refusal["details"][0]["path"] == path and refusal["error"].startswith(f"{path}: ")
    assert ok(embedded.api.get("/triggers"))["triggers"] == []


def test_a_bad_change_leaves_the_trigger_as_it_was(embedded):
    trigger = create(embedded)
    path = f"/triggers/{trigger['id']}"
    for patch, status in [({"kind": "webhook"}, 400), ({"modeId": "nobody"}, 404), ({"schedule": None}, 400)]:
        ok(embedded.api.patch(path, json=patch), status)
    ok(embedded.api.post(f"{path}/rotate-secret"), 409)
    assert ok(embedded.api.get(path))["trigger"] == trigger


def test_schedules_follow_the_profiles_time_zone_unless_they_name_one(embedded):
    schedule = {"type": "daily", "time": "09:00"}
    create(embedded, schedule=schedule)
    create(embedded, schedule=schedule | {"timezone": "Asia/Dubai"})
    profile = embedded.api.headers["x-profile-id"]
    ok(embedded.app.patch(f"/app/profiles/{profile}", json={"preferences": {"timezone": "Asia/Tokyo"}}))
    triggers = ok(embedded.api.get("/triggers"))["triggers"]
    assert [datetime.fromisoformat(trigger["nextRunAt"]).hour for trigger in triggers] == [0, 5]
    preview = {"schedule": schedule, "after": "2027-01-01T00:00:00Z", "count": 2}
    times = ok(embedded.api.post("/triggers/preview", json=preview))["times"]
    assert times == ["2027-01-02T00:00:00.000Z", "2027-01-03T00:00:00.000Z"]
    ok(embedded.api.post("/triggers/preview", json=preview | {"after": "9999-12-31T00:00:00Z"}), 400)


def test_a_failed_run_raises_one_alert_for_its_trigger(embedded, model, marker):
    model.script(marker, Fail(400, "no such luck"))
    trigger = create(embedded, prompt=marker)
    for _ in range(2):
        run = embedded.finished(ok(embedded.api.post(f"/triggers/{trigger['id']}/fire"), 202)["runId"])
    [alert] = ok(embedded.api.get("/alerts"))["alerts"]
    assert (alert["triggerId"], alert["runId"], alert["count"]) == (trigger["id"], run["runId"], 2)
    assert "no such luck" in alert["message"]


def test_the_callback_gets_the_finished_run(embedded, receiver):
    trigger = create(embedded, callbackUrl=f"{receiver.url}/done")
    fired = ok(embedded.api.post(f"/triggers/{trigger['id']}/fire"), 202)
    assert receiver.wait_for("/done")[0].json()["run"] == embedded.finished(fired["runId"])


@pytest.mark.parametrize("as_workflow", [False, True])
def test_only_approved_tools_run_without_asking(embedded, model, marker, as_workflow):
    letter = {"to": ["someone@example.com"], "subject": "Hello", "body": "Hello"}
    model.script(
        marker, lambda seen: Say("Done") if seen.messages[-1].call_id else Say(calls=[Call("send_email", letter)])
    )
    agent = embedded.agent(enabledTools={"send_email": True})
    fields = {"prompt": marker, "modeId": agent}
    if as_workflow:
        fields = {"prompt": None, "modeId": None, "graph": {"nodes": [{"id": "a", "agentId": agent, "prompt": marker}]}}
    path = f"/triggers/{create(embedded, **fields)['id']}"

    run_id = ok(embedded.api.post(f"{path}/fire"), 202)["runId"]
    call_id = embedded.wait_for_event(run_id, "TOOL_APPROVAL_REQUIRED")["toolCallId"]
    ok(embedded.api.post(f"/runs/{run_id}/approvals/{call_id}", json={"decision": "deny"}))
    assert embedded.finished(run_id)["content"] == "Done"

    ok(embedded.api.patch(path, json={"approvedTools": ["send_email"]}))
    assert embedded.finished(ok(embedded.api.post(f"{path}/fire"), 202)["runId"])["content"] == "Done"
