"""Data folders that earlier versions wrote still open, whole."""

import hmac
import json
import shutil
from pathlib import Path

import pytest

from chalicelib.platform.format import FORMAT_VERSION
from tests.support import knowledge
from tests.support.assistants import REFUND_TEXT, Visitor, signed
from tests.support.server import ok


def only_as_much_as(expected, actual):
    """A later version may add fields."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {name: only_as_much_as(expected[name], value) for name, value in actual.items() if name in expected}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return list(map(only_as_much_as, expected, actual))
    return actual


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_resource_reads_as_it_did_and_still_works(own_server, tmp_path, version):
    folder = Path(__file__).with_name(f"format-{version}")
    kept = json.loads((folder / "expected.json").read_text())
    server = own_server({"SKERRY_POE_API_KEY": ""}, data_dir=shutil.copytree(folder / "data", tmp_path / "data"))

    for path, expected in kept["replies"].items():
        assert only_as_much_as(expected, ok(server.app.get(path))) == expected, path
    assert server.events(kept["runId"]) == kept["events"]
    assert server.api.get(f"/attachments/{kept['fileId']}/content").text == "Buy milk."

    retry = server.ask("Plan it.", **kept["request"], input={"messageId": "once", "attachments": [kept["fileId"]]})
    assert retry["runId"] == kept["runId"]
    assert server.ask("Go on.", **kept["request"])["content"] == "echo: Go on."
    assert server.ask("With the saved key.", model="poe/any")["status"] == "completed"
    assert knowledge.found(server, kept["base"], "vinegar") == ["kettle.md"]
    assert Visitor(server, "help", identity=signed("customer-1")).say("A refund, please")["content"] == REFUND_TEXT
    signature = hmac.new(kept["webhook"]["webhookSecret"].encode(), b"ping", "sha256").hexdigest()
    hooked = server.app.post(kept["webhook"]["webhookPath"], content="ping", headers={"X-Webhook-Signature": signature})
    assert server.finished(ok(hooked, 202)["runId"])["content"] == "echo: ping"
