"""Many clients write null for a field that they have no value for."""

from tests.support.server import ok


def test_a_null_in_an_optional_field_counts_as_absent(embedded):
    thread = ok(embedded.api.post("/threads", json={"title": None, "modeId": None}), 201)["thread"]
    assert (thread["title"], thread["modeId"]) == ("New thread", "general")
    file = {"threadId": thread["id"], "fileName": "a.txt", "dataUrl": "data:,a", "type": None, "description": None}
    assert ok(embedded.api.post("/attachments", json=file), 201)["attachment"]["type"] == "user_upload"


def test_a_null_that_is_a_value_stays(embedded):
    settings = {"systemPrompt": None, "outputSchema": {"const": None}}
    body = {"id": "a", "branding": None, "defaultSettings": settings, "settingLevels": {"a": None}}
    agent = ok(embedded.api.post("/agents", json=body), 201)["agent"]
    assert (agent["defaultSettings"]["outputSchema"], agent["settingLevels"]) == ({"const": None}, {"a": None})


def test_a_null_in_a_required_field_or_a_list_is_named(embedded):
    body = {"agentId": None, "input": {"message": "hi", "attachments": [None]}}
    details = ok(embedded.api.post("/runs", json=body), 400)["details"]
    assert [problem["path"] for problem in details] == ["agentId", "input.attachments.0"]
