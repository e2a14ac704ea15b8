import asyncio
import base64
import json
from dataclasses import replace

import pytest

from chalicelib.runs.recordings.differences import Difference
from chalicelib.tools.registry import Registry
from skerry.local.replay import replay_file
from tests.support.assistants import SHOP, message, new_assistant
from tests.support.plugin import lines
from tests.support.receiver import Receiver
from tests.support.server import eventually, ok, unique
from tests.support.vendors import Call, Fail, Say

SUM = Call("calculator", {"expression": "6 * 7"})


def recording_of(client, run):
    client.finished(run["runId"])
    return ok(client.api.get(f"/runs/{run['runId']}/recording"))


def replay(recording):
    return asyncio.run(replay_file(json.dumps(recording).encode()))


@pytest.fixture
def recording(embedded, model, marker):
    model.script(marker, Say(calls=[SUM]), Say("It is 42."))
    agent = embedded.agent(systemPrompt="Be brief.", enabledTools={"calculator": True})
    return recording_of(embedded, embedded.submit(marker, agentId=agent))


def test_a_replay_calls_no_model_and_no_tool_and_holds_no_callback(embedded, model, marker, tmp_path):
    ledger = tmp_path / "ledger"
    calls = [Call("slow", {"ledger": str(ledger)}), Call("broken"), Call("calculator", "{oops"), SUM]
    model.script(marker, Say(calls=calls), Say("Done."))
    agent = embedded.agent(enabledTools=dict.fromkeys(("slow", "broken", "calculator"), True))
    thread = embedded.ask("An earlier turn.")["threadId"]
    with Receiver() as receiver:
        run = embedded.submit(marker, agentId=agent, threadId=thread, callbackUrl=f"{receiver.url}/hush")
        recording = recording_of(embedded, run)
        eventually(lambda: receiver.requests("/hush"))
    assert replay(recording).run.content == "Done."
    assert (len(model.requests(marker)), lines(ledger)) == (2, ["started", "done"])
    assert "hush" not in json.dumps(recording)


def test_a_call_of_an_unknown_tool_replays_beside_tools_that_are_not_built_in(embedded, model, marker):
    function = {"name": "own", "description": "Does nothing.", "language": "javascript", "source": "return 1"}
    ok(embedded.api.post("/functions", json=function), 201)
    model.script(marker, Say(calls=[Call("missing")]), Say("Done."))
    agent = embedded.agent(enabledTools=dict.fromkeys(("own", "calculator", "slow", "broken"), True))
    assert replay(recording_of(embedded, embedded.submit(marker, agentId=agent))).run.content == "Done."


def test_the_first_difference_is_shown(recording):
    recording["steps"]["model/0001"]["reply"]["message"]["parts"][0]["text"] = "It is 41."
    with pytest.raises(Difference, match=r"ends differently.\n  recorded: .*It is 42.*\n  now: .*It is 41"):
        replay(recording)
    recording["steps"]["model/0000/call/000"]["result"] = {"value": 41}
    with pytest.raises(Difference, match=r"(?s)step model/0001 changed in a message.*now: .*41"):
        replay(recording)
    recording["brief"]["agent"]["defaultSettings"]["systemPrompt"] = "Be long."
    with pytest.raises(Difference, match=r"(?s)step model/0000 changed in line 1 of the system prompt.*Be long"):
        replay(recording)


def test_a_change_to_a_built_in_tool_is_a_difference(recording, monkeypatch):
    add = Registry.add
    monkeypatch.setattr(Registry, "add", lambda self, tool: add(self, replace(tool, description="Reworded.")))
    with pytest.raises(Difference, match=r"(?s)changed in the tool calculator.*Reworded"):
        replay(recording)


def test_a_run_that_the_provider_failed_fails_the_same_way(embedded, model, marker):
    model.script(marker, Fail(400))
    assert replay(recording_of(embedded, embedded.submit(marker))).run.status == "error"


def test_a_denied_call_a_sub_agent_and_an_attachment_replay(embedded, model, marker):
    child = unique("child")
    model.script(child, Say("From the child."))
    mail = Call("send_email", {"to": ["a@example.com"], "subject": "Hi", "body": "Hello"})
    model.script(marker, Say(calls=[mail, Call("sub_agent", {"agentId": "general", "message": child})]), Say("Done."))
    thread = ok(embedded.api.post("/threads", json={"title": "Files", "modeId": "general"}), 201)["thread"]["id"]
    file = {"threadId": thread, "type": "user_upload", "contentType": "text/plain", "fileName": "note.txt"}
    file["dataUrl"] = f"data:text/plain;base64,{base64.b64encode(b'Tides turn.').decode()}"
    attachment = ok(embedded.api.post("/attachments", json=file), 201)["attachment"]["id"]
    agent = embedded.agent(enabledTools={"sub_agent": True, "send_email": True})
    run = embedded.submit(marker, agentId=agent, threadId=thread, input={"attachments": [attachment]})
    asked = embedded.wait_for_event(run["runId"], "TOOL_APPROVAL_REQUIRED")
    assert ok(embedded.api.get(f"/runs/{run['runId']}/recording"), 409)["code"] == "not_replayable"
    embedded.api.post(f"/runs/{run['runId']}/approvals/{asked['toolCallId']}", json={"decision": "deny"})
    assert replay(recording_of(embedded, run)).run.content == "Done."


def test_an_assistant_replays_and_never_takes_a_step_that_is_not_recorded(embedded, model, marker):
    model.script(marker, Say("We open at nine."))
    agent = new_assistant(embedded, **SHOP | {"defaultActions": [message("Hello."), {"type": "basic_reply"}]})
    recording = recording_of(embedded, embedded.submit(marker, agentId=agent))
    assert replay(recording).run.content.endswith("We open at nine.")
    recording["brief"]["agent"]["assistant"]["defaultActions"].append(message("Anything else?"))
    with pytest.raises(Difference, match="takes the step action/02"):
        replay(recording)


def test_a_workflow_is_refused_by_name(embedded):
    graph = {"nodes": [{"id": "only", "agentId": "general", "prompt": "Hello."}]}
    run = ok(embedded.api.post("/workflows/execute", json={"graph": graph, "mode": "async"}), 202)
    embedded.finished(run["runId"])
    assert "workflow cannot be replayed" in ok(embedded.api.get(f"/runs/{run['runId']}/recording"), 409)["error"]


def test_the_command_exits_by_the_outcome(recording, shared_servers, tmp_path):
    cli, path = shared_servers("embedded").cli, tmp_path / "run.json"
    path.write_text(json.dumps(recording), encoding="utf-16")  # as PowerShell's > saves it
    assert cli("replay", path).returncode == 0
    path.write_text(json.dumps(recording | {"run": recording["run"] | {"content": "Other."}}))
    result = cli("replay", path)
    assert result.returncode == 1 and "Other." in result.stdout
