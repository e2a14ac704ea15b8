import base64
from email import message_from_bytes

import pytest

from tests.support.receiver import Reply
from tests.support.server import eventually, ok, unique
from tests.support.vendors import Call, Say

MESSAGES, EVENTS = "/gmail/v1/users/me/messages", "/calendar/v3/calendars/primary/events"
HEADERS = [{"name": "Subject", "value": "Tides"}, {"name": "Message-Id", "value": "<1@example.test>"}]
EVENT = {"id": "e1", "summary": "Dive", "start": {"date": "2026-07-01"}, "end": {"date": "2026-07-02"}}
SEND = {"action": "send", "to": ["a@example.test"], "subject": "Re: Tides", "body": "Noon."}


def invoke(client, tool, status=200, **arguments):
    reply = ok(client.api.post(f"/tools/{tool}/invoke", json={"input": arguments}), status)
    return reply["result"] if status == 200 else reply["error"]


@pytest.fixture
def approved(client, model, vendors):
    """Has an agent make a call, checks that nothing left before the approval, and gives the call's last event."""
    vendors.connect(client)

    def call(tool, **arguments):
        model.script(marker := unique("marker"), Say(calls=[Call(tool, arguments)]), Say("Done."))
        sent = len(vendors.requests())
        run_id = client.submit(marker, agentId=client.agent(enabledTools={tool: True}))["runId"]
        (pending,) = eventually(lambda: client.run(run_id).get("pendingApprovals"))
        assert len(vendors.requests()) == sent
        assert client.api.post(
            f"/runs/{run_id}/approvals/{pending['toolCallId']}", json={"decision": "allow"}
        ).is_success
        return [event for event in client.events(run_id) if event["type"].startswith("TOOL_CALL")][-1]

    return call


def part(kind, text, **more):
    return {"mimeType": kind, "body": {"data": base64.urlsafe_b64encode(text.encode()).decode()}, **more}


def test_the_account_must_be_connected_and_plain(client, vendors):
    assert "No Google account is connected" in invoke(client, "gmail", 422, action="search")
    vendors.api(MESSAGES, Reply(json={"resultSizeEstimate": 0}))
    vendors.connect(client)
    vendors.email = "second@example.test"
    vendors.connect(client)
    assert vendors.email in invoke(client, "gmail", 422, action="search")
    assert invoke(client, "gmail", action="search", account="Second@example.test") == {"messages": []}
    token = vendors.requests(MESSAGES)[0].headers["authorization"].removeprefix("Bearer ")
    assert vendors.access_tokens[token] == vendors.email


def test_mail_is_searched_and_read_with_no_approval(client, vendors):
    vendors.connect(client)
    parts = [{"parts": [part("text/html", "<h1>Grüße???</h1>")]}, part("text/plain", "file", filename="notes.txt")]
    message = {
        "id": "m1",
        "snippet": "It&#39;s",
        "labelIds": ["UNREAD"],
        "payload": {"headers": HEADERS, "parts": parts},
    }
    vendors.api(MESSAGES, Reply(json={"messages": [{"id": "m1", "threadId": "t1"}], "nextPageToken": "p2"}))
    vendors.api(f"{MESSAGES}/m1", Reply(json=message))
    found = invoke(client, "gmail", action="search", query="is:unread")
    assert [(hit["subject"], hit["snippet"], hit["unread"]) for hit in found["messages"]] == [("Tides", "It's", True)]
    assert found["nextCursor"] == "p2"
    read = invoke(client, "gmail", action="read", id="m1")
    assert (read["content"], read["attachments"]) == ("# Grüße???", ["notes.txt"])
    assert "needs id" in invoke(client, "gmail", 422, action="read")
    invoke(client, "gmail", 422, action="read", id="../../drafts")


@pytest.mark.parametrize(
    ("html", "content"), [('<div dir="ltr"><br></div>\r\n', ""), ("<p>See the chart.</p>", "See the chart.")]
)
def test_a_mail_whose_plain_text_is_blank_is_still_read(client, vendors, html, content):
    vendors.connect(client)
    parts = [part("text/plain", "\r\n"), part("text/html", html), part("image/png", "", filename="chart.png")]
    vendors.api(f"{MESSAGES}/m1", Reply(json={"id": "m1", "payload": {"headers": HEADERS, "parts": parts}}))
    read = invoke(client, "gmail", action="read", id="m1")
    assert (read["subject"], read["content"], read["attachments"]) == ("Tides", content, ["chart.png"])


@pytest.mark.parametrize(
    ("tool", "action"), [("gmail", "send"), ("calendar", "create"), ("calendar", "update"), ("calendar", "delete")]
)
def test_an_action_that_changes_things_needs_approval(client, tool, action):
    assert "approv" in invoke(client, tool, 403, action=action)


def test_an_answer_joins_its_conversation(approved, vendors):
    vendors.api(f"{MESSAGES}/m1", Reply(json={"id": "m1", "threadId": "t1", "payload": {"headers": HEADERS}}))
    vendors.api(f"{MESSAGES}/send", Reply(json={"id": "m2"}))
    assert approved("gmail", **SEND, id="m1")["result"] == {"sent": True, "id": "m2"}
    (request,) = vendors.requests(f"{MESSAGES}/send")
    letter = message_from_bytes(base64.urlsafe_b64decode(request.json()["raw"]))
    assert (request.json()["threadId"], letter["In-Reply-To"], letter["To"]) == (
        "t1",
        "<1@example.test>",
        "a@example.test",
    )


@pytest.mark.parametrize("reply", [Reply(drop=True), Reply(503)])
def test_a_send_of_unknown_outcome_is_not_repeated(approved, vendors, reply):
    vendors.api(f"{MESSAGES}/send", reply)
    assert "may or may not" in approved("gmail", **SEND)["error"]
    assert len(vendors.requests(f"{MESSAGES}/send")) == 1


def test_events_are_listed_in_the_profiles_time_zone(client, vendors):
    vendors.connect(client)
    profile = client.api.headers["X-Profile-Id"]
    ok(client.app.patch(f"/app/profiles/{profile}", json={"preferences": {"timezone": "Europe/Rome"}}))
    vendors.api(EVENTS, Reply(json={"items": [EVENT]}))
    found = invoke(client, "calendar", action="list", start="2026-07-01", end="2026-07-01T18:00Z")
    assert found["events"] == [{"id": "e1", "title": "Dive", "start": "2026-07-01", "end": "2026-07-02"}]
    query = vendors.requests(EVENTS)[0].query
    assert (query["timeMin"], query["timeMax"]) == ("2026-07-01T00:00:00+02:00", "2026-07-01T18:00:00+00:00")
    assert "start: this must be a date" in invoke(client, "calendar", 422, action="list", start="tomorrow")
    vendors.api(EVENTS, Reply(403, json={"error": {"message": "Request had insufficient authentication scopes."}}))
    assert "insufficient" in invoke(client, "calendar", 422, action="list")


def test_an_event_is_created_changed_and_deleted(approved, vendors):
    vendors.api(EVENTS, Reply(json=EVENT))
    vendors.script(f"{EVENTS}/e1", Reply(json=EVENT), Reply(204))
    created = approved("calendar", action="create", title="Dive", start="2026-07-01", end="2026-07-02")
    assert created["result"]["event"]["id"] == "e1"
    assert vendors.requests(EVENTS)[0].json()["start"]["date"] == "2026-07-01"
    approved("calendar", action="update", id="e1", location="Pier")
    assert approved("calendar", action="delete", id="e1")["result"]["deleted"]
    patch, delete = vendors.requests(f"{EVENTS}/e1")
    assert (patch.method, patch.json(), delete.method) == ("PATCH", {"location": "Pier"}, "DELETE")
