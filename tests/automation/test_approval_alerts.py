"""A trigger's run that waits for an approval, whichever run of its family asks."""

import pytest

from tests.support.asking import answer, change_settings, pending
from tests.support.server import eventually, ok, unique
from tests.support.vendors import Call, Say


@pytest.fixture(params=["agent", "sub-agent", "node"])
def fire(request, model, marker, tmp_path):
    def fire(client):
        model.script(marker, Say(calls=[Call("risky", {"ledger": str(tmp_path / "ledger")})]), Say("done"))
        asker = client.agent(enabledTools={"risky": True})
        work = {"modeId": asker, "prompt": marker}
        if request.param == "node":
            work = {"graph": {"nodes": [{"id": "a", "agentId": asker, "prompt": marker}]}}
        elif request.param == "sub-agent":
            work = {"modeId": client.agent(enabledTools={"sub_agent": True}), "prompt": unique()}
            model.script(
                work["prompt"], Say(calls=[Call("sub_agent", {"agentId": asker, "message": marker})]), Say("ok")
            )
        body = {"name": "Payroll", "schedule": {"type": "manual"}, **work}
        trigger = ok(client.api.post("/triggers", json=body), 201)["trigger"]
        return ok(client.api.post(f"/triggers/{trigger['id']}/fire"), 202)["runId"]

    return fire


@pytest.fixture
def impatient(embedded):
    usual = ok(embedded.app.get("/app/settings"))["settings"]["approvalTimeoutSeconds"]
    change_settings(embedded, approvalTimeoutSeconds=0.05)
    yield embedded
    change_settings(embedded, approvalTimeoutSeconds=usual)


def alerts(client):
    return [(alert["type"], alert["runId"], alert["count"]) for alert in ok(client.api.get("/alerts"))["alerts"]]


def test_an_alert_stands_until_the_request_is_answered(embedded, fire):
    run_id = fire(embedded)
    [request] = pending(embedded, run_id)
    assert alerts(embedded) == [("approval_waiting", run_id, 1)]
    ok(answer(embedded, run_id, request, "deny"))
    eventually(lambda: not alerts(embedded))


def test_a_cancel_clears_the_alert(embedded, fire):
    pending(embedded, run_id := fire(embedded))
    ok(embedded.api.post(f"/runs/{run_id}/cancel"))
    assert alerts(embedded) == []


def test_an_expiry_leaves_an_alert_though_the_run_completes(impatient, fire):
    assert impatient.finished(run_id := fire(impatient))["status"] == "completed"
    assert alerts(impatient) == [("approval_expired", run_id, 1)]
