"""Data folders that earlier versions wrote still open, whole. `long_ago.py` says why today's date does not matter."""

import hmac
import json
import shutil
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from chalicelib.platform.format import FORMAT_VERSION
from tests.stored import detour
from tests.stored.make import chat, in_profile
from tests.support import knowledge
from tests.support.asking import answer, pending, tool_results
from tests.support.assistants import REFUND_TEXT, Visitor, answers, public, signed
from tests.support.oauth import OAuthVendors
from tests.support.personal_data import EMAIL
from tests.support.receiver import Reply
from tests.support.server import Server, eventually, ok, text_of
from tests.support.syncing import edit_skill, listed, sync
from tests.support.users import as_user
from tests.support.vendors import Call, ModelServer, Say
from tests.support.vendors.listings import vector


@pytest.fixture(scope="module", params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return Path(__file__).with_name(f"format-{request.param}")


@pytest.fixture(scope="module")
def kept(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture(scope="module")
def model(kept):
    """One for each folder, ready for the overdue replay of its cases."""
    with ModelServer() as model:
        model.script(kept["cases"]["cases"][0]["message"], answers())
        yield model


@pytest.fixture(scope="module")
def vendors(kept):
    """The OAuth vendors, who remember the tokens that they gave. Requests for the stored address come here too."""
    with OAuthVendors() as vendors:
        vendors.access_tokens |= kept["tokens"]["access"]
        vendors.refresh_tokens |= kept["tokens"]["refresh"]
        vendors.script("/mcp", Reply(404))
        yield vendors


@pytest.fixture(scope="module")
def opened(folder, kept, model, vendors, tmp_path_factory):
    """The server, and its replies before any test has changed them."""
    home = tmp_path_factory.mktemp("stored")
    shutil.copytree(folder / "data", home / "data")
    with Server(home, detour.environment(model, vendors) | {"SKERRY_POE_API_KEY": ""}) as server:
        yield server, {path: server.app.get(path) for path in kept["replies"]}
    assert "Traceback" not in server.log(), server.log()


@pytest.fixture
def server(opened):
    return opened[0]


@pytest.fixture
def work(server, kept):
    """The profile that was left with work to do."""
    client = in_profile(server, kept["profileId"])
    yield client
    client.disconnect()


def only_as_much_as(expected, actual):
    """A later version may add fields."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {name: only_as_much_as(expected[name], value) for name, value in actual.items() if name in expected}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return list(map(only_as_much_as, expected, actual))
    return actual


def test_every_resource_reads_as_it_did(opened, kept):
    server, replies = opened
    for path, expected in kept["replies"].items():
        assert only_as_much_as(expected, ok(replies[path])) == expected, path
    assert ok(replies["/v1/agents/help/preflight/report"])["report"]["overall"]["agreed"] == 1
    assert server.events(kept["runId"]) == kept["events"]
    assert server.api.get(f"/attachments/{kept['fileId']}/content").text == "Buy milk."


def test_a_thread_goes_on_and_knows_a_retry(server, kept):
    retry = server.ask("Plan it.", **kept["request"], input={"messageId": "once", "attachments": [kept["fileId"]]})
    assert retry["runId"] == kept["runId"]
    assert server.ask("Go on.", **kept["request"])["content"] == "echo: Go on."


def test_a_parked_run_is_approved_and_completes(work, kept):
    run_id, approval = kept["parked"]["runId"], kept["parked"]["approval"]
    assert only_as_much_as([approval], pending(work, run_id)) == [approval]
    ok(answer(work, run_id, approval, "allow"))
    run = work.finished(run_id)
    assert run["status"] == "completed"
    assert list(map(json.loads, tool_results(work, run["threadId"]))) == [{"got": {"seconds": 0}}]


def test_an_interrupted_run_finishes_and_then_the_one_behind_it(work, kept):
    runs = kept["unfinished"]
    assert work.finished(runs["queued"])["status"] == "completed"
    said = [message["content"] for message in work.messages(runs["threadId"])]
    assert said == ["Cut short.", "echo: Cut short.", "Next in line.", "echo: Next in line."]
    events = work.events(runs["cut"])
    assert "STEP_RESTARTED" in [event["type"] for event in events] and text_of(events) == "echo: Cut short."


def test_a_missed_schedule_fires_and_moves_on(work, kept):
    before = kept["schedule"]
    fired = eventually(
        lambda: [run for run in ok(work.api.get("/runs"))["runs"] if run.get("triggerId") == before["id"]]
    )
    assert work.finished(fired[0]["runId"])["content"] == "echo: Good morning."
    after = ok(work.api.get(f"/triggers/{before['id']}"))["trigger"]
    assert after["enabled"] and after["nextRunAt"] > before["nextRunAt"]


def test_a_pending_callback_arrives_signed(server, kept, vendors):
    request = vendors.wait_for("/callback")[0]
    run = Webhook(kept["callback"]["secret"]).verify(request.body, request.headers)["run"]
    assert (run["runId"], run["content"]) == (kept["callback"]["runId"], "echo: Call me back.")


def test_preflight_cases_are_replayed_for_the_missed_night(work, kept):
    assert only_as_much_as(kept["cases"], ok(work.api.get("/agents/watched/preflight/cases"))) == kept["cases"]
    [alert] = eventually(lambda: ok(work.api.get("/alerts"))["alerts"])
    assert [(change["expected"], change["actual"]) for change in alert["details"]] == [("refund", None)]


def test_connectors_present_their_tokens(server, kept, vendors):
    """Google's access token has expired, so it takes the refresh token. Notion's never does."""
    for connector in kept["connectors"]:
        assert ok(server.api.post(f"/connectors/{connector}/test"))["health"]["status"] == "healthy"
    assert (len(vendors.refreshes("google")), vendors.refreshes("notion")) == (1, [])


def test_saved_keys_are_decrypted(server, vendors):
    assert server.ask("With the saved key.", model="poe/any")["status"] == "completed"
    server.api.post("/mcp-servers/far/call", json={"method": "tools/list"})
    assert vendors.requests("/mcp")[0].headers["authorization"] == "Bearer a-stored-token"


def test_a_function_runs(server):
    assert ok(server.api.post("/tools/double/invoke", json={"input": {"n": 4}}))["result"] == 8


def test_a_packaged_skill_is_read(server, model, marker):
    model.script(marker, Say(calls=[Call("use_skill", {"skill": "Haiku"})]), Say("Done."))
    [result] = tool_results(server, server.ask(marker, agentId="poet")["threadId"])
    assert json.loads(result)["prompt"] == "Use 17 syllables."


def test_a_long_result_is_read_to_its_end(server, kept, model, marker):
    model.script(marker, Say(calls=[Call("read_result", {"resultId": "call_long", "offset": 19_998})]), Say("Done."))
    server.ask(marker, **kept["long"])
    assert json.loads(tool_results(server, kept["long"]["threadId"])[-1])["content"] == "xxThe end."


def test_knowledge_is_found_by_its_words_and_by_its_stored_vectors(server, kept, model, marker):
    assert knowledge.found(server, kept["base"], "vinegar")[0] == "kettle.md"
    for name, text in {
        "kettle.md": "Descale the kettle with vinegar.",
        "bicycle.md": "Oil a chain every month.",
    }.items():
        model.script(marker, {"data": [{"embedding": vector(text)}]})
        assert knowledge.found(server, kept["base"], marker)[0] == name
        assert not [seen for seen in model.everything() if seen.protocol == "embeddings" and text in str(seen.body)]


def test_an_older_index_is_rebuilt_while_it_is_searched(server, kept):
    def is_rebuilt():
        assert knowledge.found(server, kept["base"], "vinegar")[0] == "kettle.md"
        return not ok(server.api.get(f"/knowledge/bases/{kept['base']}"))["base"]["index"]["outdatedPassages"]

    eventually(is_rebuilt)
    assert knowledge.search(server, kept["base"], "vinegar")["retrieval"] == "hybrid"


def test_presigned_uploads_become_attachments(server, kept):
    uploads, thread = kept["uploads"], ok(server.api.post("/threads", json={}), 201)["thread"]["id"]
    ok(server.app.put(uploads["path"], content="Later"), 204)
    for upload, text in ((uploads["sent"], "Early"), (uploads["unsent"], "Later")):
        body = {"threadId": thread, "fileName": "note.txt", "uploadId": upload}
        file = ok(server.api.post("/attachments", json=body), 201)["attachment"]
        assert server.api.get(f"/attachments/{file['id']}/content").text == text


def test_a_chat_conversation_stays_on_its_thread(server, kept, vendors):
    secret, earlier = kept["chat"]["secret"], kept["chat"]["run"]
    assert chat(server, secret, id="m1", text="Hello from the chat.")["runId"] == earlier["runId"]
    assert chat(server, secret, id="m2", text="Again.")["threadId"] == earlier["threadId"]
    eventually(lambda: "echo: Again." in [request.json()["text"] for request in vendors.requests("/answers")])


def test_an_assistant_knows_its_visitors(server, kept):
    visitor = kept["visitor"]
    history = ok(public(server, "help", "GET", "/messages", headers=visitor["headers"]))["messages"]
    assert history and only_as_much_as(visitor["history"], history) == visitor["history"]
    assert Visitor(server, "help", identity=signed("customer-1")).say("A refund, please")["content"] == REFUND_TEXT


def test_a_webhook_takes_its_signature(server, kept):
    signature = hmac.new(kept["webhook"]["webhookSecret"].encode(), b"ping", "sha256").hexdigest()
    hooked = server.app.post(kept["webhook"]["webhookPath"], content="ping", headers={"X-Webhook-Signature": signature})
    assert server.finished(ok(hooked, 202)["runId"])["content"] == "echo: ping"


since_format_4 = pytest.mark.parametrize("folder", range(4, FORMAT_VERSION + 1), indirect=True)


@pytest.fixture
def profiles(server, kept):
    clients = [in_profile(server, profile) for profile in kept["people"]["profiles"]]
    yield clients
    for client in clients:
        client.disconnect()


@since_format_4
def test_packed_events_resume_at_each_seq(profiles, kept):
    events = kept["people"]["packed"]
    for event in events[:-1]:
        assert profiles[0].events(event["runId"], event["seq"]) == events[event["seq"] :]


@since_format_4
def test_a_user_keeps_their_memory_and_their_threads_placeholders(profiles, kept, model, marker):
    model.script(marker, Say("To [EMAIL_1]."))
    ada = as_user(profiles[0], "ada", "acme")
    assert ada.ask(f"{marker} or bob@example.org", **kept["people"]["masked"])["content"] == f"To {EMAIL}."
    ada.disconnect()
    seen = model.requests(marker)[-1]
    assert "Drinks tea." in seen.system and seen.messages[-1].text.endswith("[EMAIL_2]")


@since_format_4
def test_a_key_opens_its_profile_which_has_its_budget(server, kept):
    reply = server.api.get("/budgets", headers={"Authorization": f"Bearer {kept['people']['key']}"})
    assert [budget["maxTokens"] for budget in ok(reply)["budgets"]] == [10**6]


@since_format_4
def test_an_edit_is_synced_with_no_conflict(profiles, kept):
    shop, laptop = profiles
    edit_skill(laptop, kept["people"]["skill"], "Be briefer.")
    sync(shop, laptop, threads=False)
    assert [skill["prompt"] for skill in listed(shop, "skills") if skill["displayName"].startswith("Brief")] == [
        "Be briefer."
    ]


@since_format_4
def test_a_package_of_the_hub_is_removed_whole(profiles):
    def marked():
        return [each for route in ("agents", "functions") for each in listed(shop, route) if each.get("hubPackageId")]

    shop = profiles[0]
    assert len(marked()) == 2
    assert shop.api.delete("/hub/packages/release-notes").is_success and marked() == []
