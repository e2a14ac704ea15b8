import json
from datetime import UTC, datetime, timedelta

from tests.support.assistants import SHOP, answers, new_assistant
from tests.support.server import eventually, ok
from tests.support.vendors import Fail


def put_cases(client, agent, *cases):
    listed = [{"message": text, "expected": expected} for text, expected in cases]
    return client.api.put(f"/agents/{agent}/preflight/cases", json={"cases": listed})


def alerts(client):
    return ok(client.api.get("/alerts"))["alerts"]


def test_cases_are_checked_and_kept_as_given(embedded):
    agent = new_assistant(embedded, **SHOP)
    assert ok(put_cases(embedded, agent, ("x", {"flow": "gone"})), 400)["details"][0]["path"] == "cases.0.expected.flow"
    ok(put_cases(embedded, agent, ("x", {"flow": None})))
    assert ok(embedded.api.get(f"/agents/{agent}/preflight/cases"))["cases"][0]["expected"] == {"flow": None}
    assert ok(put_cases(embedded, "general"), 400)["code"] == "not_an_assistant"


def test_drift_raises_an_alert_that_only_a_clean_replay_clears(skerry, model, marker):
    agent, right = new_assistant(skerry, **SHOP), answers(faq=("hours", 0.9))
    ok(put_cases(skerry, agent, (marker, {"faq": "hours"})))

    def replay(reply):
        model.script(marker, reply)
        result = ok(skerry.api.post(f"/agents/{agent}/preflight/replay"))["replay"]
        return result["failed"], [(c["decision"], c["expected"], c["actual"]) for c in result["changes"]]

    assert (replay(Fail(400)), alerts(skerry)) == ((1, []), [])
    assert replay(answers(flow=("refund", 0.9))) == (0, [("flow", None, "refund"), ("faq", "hours", None)])
    assert replay(Fail(400)) == (1, [])
    (alert,) = alerts(skerry)
    assert f"faq for '{marker}' is none, not hours" in alert["message"] and len(alert["details"]) == 2
    assert (replay(right), alerts(skerry)) == ((0, []), [])


def test_the_latest_replay_is_among_the_evals(embedded, model, marker):
    agent = new_assistant(embedded, **SHOP)
    ok(put_cases(embedded, agent, (marker, {"faq": "hours"})))
    model.script(marker, answers(faq=("hours", 0.9)), answers())
    for _ in range(2):
        ok(embedded.api.post(f"/agents/{agent}/preflight/replay"))
    (latest,) = ok(embedded.api.get("/evals"))["evals"]
    (result,) = ok(embedded.api.get(f"/evals/{latest['id']}/results"))["results"]
    assert latest["status"] == "failed"
    assert result["verdicts"] == [{"check": "faq", "passed": False, "detail": "it is none, not hours"}]


def test_the_job_replays_once_a_night_until_its_assistant_is_gone(own_server, model, marker, tmp_path):
    server = own_server()
    kept, deleted = (new_assistant(server, **SHOP) for _ in range(2))
    model.script(marker, answers())
    for agent in (kept, kept, deleted):
        ok(put_cases(server, agent, (f"{marker} {agent}", {"human": True})))
    ok(server.api.delete(f"/agents/{deleted}"), 204)

    for night in (1, 2):
        moment = datetime.now(UTC) + timedelta(days=night)
        tick = {"source": "aws.events", "detail-type": "Scheduled Event", "time": moment.isoformat(), "detail": {}}
        tick |= {"version": "0", "id": "1", "account": "1", "region": "us-east-1", "resources": []}
        (tmp_path / "tick.json").write_text(json.dumps(tick))
        assert server.cli("invoke", tmp_path / "tick.json").returncode == 0
        eventually(lambda night=night: [alert["count"] for alert in alerts(server)] == [night])

    assert [request.prompt for request in model.requests(marker)] == [f"{marker} {kept}"] * 2
