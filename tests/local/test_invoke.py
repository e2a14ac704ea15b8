import json

from tests.support.server import ROOT, ok

EVENTS = ROOT / "events"


def test_a_running_server_carries_out_what_an_event_starts(shared_servers):
    server = shared_servers("embedded")
    reply = json.loads(server.cli("invoke", EVENTS / "api-run.json").stdout)
    assert reply["statusCode"] == 202
    assert server.finished(json.loads(reply["body"])["runId"])["status"] == "completed"


def test_with_no_server_the_command_does_the_work(own_server, model, marker, tmp_path):
    server = own_server()
    server.stop()
    body = {"agentId": "general", "mode": "sync", "input": {"message": "{{message}}"}}
    event = json.loads((EVENTS / "api-run.json").read_text()) | {"body": json.dumps(body)}
    (tmp_path / "sync.json").write_text(json.dumps(event))
    reply = json.loads(server.cli("invoke", tmp_path / "sync.json", "--set", f"message={marker}").stdout)
    assert json.loads(reply["body"])["status"] == "completed" and len(model.requests(marker)) == 1
    assert len(ok(server.start().api.get("/runs"))["runs"]) == 1


def test_a_poison_message_fails_with_its_cause(shared_servers):
    result = shared_servers("embedded").cli("invoke", EVENTS / "sqs-poison-message.json")
    assert (result.returncode, result.stderr) == (1, "skerry: The message is not a job.\n")
