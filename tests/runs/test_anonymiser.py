"""The anonymiser through the real server: whatever the path, the model that records its requests sees no value."""

import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from chalicelib.resources.anonymization import PLACEHOLDERS_PREFIX, Anonymization
from chalicelib.runs.agent.summaries import _pieces
from tests.automation.test_evals import evaluate
from tests.automation.test_workflow import execute, node
from tests.runs.test_branching import fork
from tests.runs.test_recordings import recording_of, replay
from tests.runs.test_summaries import SMALL, Talk
from tests.support.asking import answer, pending, tool_results
from tests.support.assistants import CLASSIFIER, SHOP, Visitor, answers, new_assistant
from tests.support.documents import PNG, attach, pdf
from tests.support.knowledge import add, found, new_base
from tests.support.personal_data import ALL, ALL_MASKED, EMAIL, KINDS, NAME, PHONE, SETTING, traces_in
from tests.support.server import eventually, ok, text_of, unique
from tests.support.vendors import Call, Fail, Say
from tests.support.vendors.conversation import NOW, ONE_FOR_EACH_PROTOCOL

HOSTED = "openai-compatible/scripted-embedding"


@pytest.fixture
def sent(model):
    """Gives the bodies of what models and embedders have been sent in this test. In the end, none may hold a value."""
    before = len(model.everything())

    def sent(protocol=None):
        requests = [seen for seen in model.everything()[before:] if protocol in (None, seen.protocol)]
        return "\n".join(json.dumps(seen.body, ensure_ascii=False) for seen in requests)

    yield sent
    assert traces_in(sent()) == []


def masking(client, **settings):
    return client.agent(anonymize=SETTING, **settings)


def thread_of(client, thread_id):
    return ok(client.api.get(f"/threads/{thread_id}"))["thread"]


def test_a_prompt_is_masked_and_the_answer_and_its_deltas_are_put_back(skerry, sent):
    agent = masking(skerry, systemPrompt="You work for {{boss}}.", variables={"boss": NAME})
    events = skerry.stream(ALL, agentId=agent)
    assert text_of(events) == events[-1]["content"] == f"echo: {ALL}"
    assert ALL_MASKED in sent()
    assert "You work for [TERM_1]." in sent()
    thread = thread_of(skerry, events[0]["threadId"])
    assert [message["content"] for message in skerry.messages(thread["id"])] == [ALL, f"echo: {ALL}"]
    listed = {(each["placeholder"], each["kind"]) for each in thread["anonymizerSnapshot"]["placeholders"]}
    assert listed == set(zip(ALL_MASKED.split(", "), KINDS.values(), strict=True))
    assert traces_in(json.dumps(thread["anonymizerSnapshot"])) == []


def test_a_typed_placeholder_is_not_taken_for_a_real_one(embedded, sent):
    text = f"[EMAIL_1] is not {EMAIL}, nor is [LITERAL_1]"
    assert embedded.ask(text, agentId=masking(embedded))["content"] == f"echo: {text}"
    assert "[LITERAL_1] is not [EMAIL_1], nor is [LITERAL_2]" in sent()


@pytest.mark.parametrize("name", ONE_FOR_EACH_PROTOCOL)
def test_tools_get_values_and_the_history_with_its_thinking_stays_as_it_was(embedded, model, marker, sent, name):
    calls = [Call("slow", {"note": ALL_MASKED})]
    model.script(
        marker, Say(thinking="I pass [EMAIL_1] on.", calls=calls), Fail(503, headers=NOW), Say("Told [TERM_1].")
    )
    agent = masking(embedded, model=name, reasoning="low", enabledTools={"slow": True})
    run = embedded.ask(f"{marker} {ALL}", agentId=agent)
    embedded.ask(f"{marker} new@example.org", agentId=agent, threadId=run["threadId"])
    assert run["content"] == f"Told {NAME}."
    assert json.loads(tool_results(embedded, run["threadId"])[0]) == {"got": {"note": ALL}}
    _, failed, retried, later = requests = model.requests(marker)
    assert [seen.rejection for seen in requests] == [None] * 4
    assert failed.messages == retried.messages == later.messages[:3]
    assert ALL_MASKED in retried.messages[-1].text
    assert later.prompt == f"{marker} [EMAIL_2]"


def test_an_approval_shows_the_real_value(embedded, model, marker, sent):
    model.script(marker, Say(calls=[Call("risky", {"to": "[EMAIL_1]"})]), Say("Sent."))
    run_id = embedded.submit(f"{marker} {EMAIL}", agentId=masking(embedded, enabledTools={"risky": True}))["runId"]
    [request] = pending(embedded, run_id)
    assert request["input"] == {"to": EMAIL}
    ok(answer(embedded, run_id, request, "allow"))
    assert embedded.finished(run_id)["content"] == "Sent."


def test_structured_output_has_the_values(embedded, model, marker, sent):
    schema = {"type": "object", "properties": {"who": {"enum": [NAME]}, "to": {"type": "string", "pattern": "@"}}}
    model.script(marker, Say('{"who": "[TERM_1]", "to": "[EMAIL_1]"}'))
    run = embedded.ask(f"{marker} {EMAIL}", agentId=masking(embedded), outputSchema=schema)
    assert run["output"] == {"who": NAME, "to": EMAIL}


def test_a_history_from_before_the_switch_is_masked(embedded, model, marker):
    model.script(marker, Say(f"Noted: {ALL}", thinking=f"They said {ALL}"))
    agent = embedded.agent(model="anthropic/scripted", reasoning="low")
    thread_id = embedded.ask(f"{marker} {ALL}", agentId=agent)["threadId"]
    assert "anonymizerSnapshot" not in thread_of(embedded, thread_id)
    ok(embedded.api.patch(f"/agents/{agent}", json={"defaultSettings": {"anonymize": SETTING}}))
    embedded.ask(marker, agentId=agent, threadId=thread_id)
    assert traces_in(json.dumps(model.requests(marker)[-1].body)) == []


def test_a_thread_and_its_fork_stay_masked_for_the_next_agent(embedded, model, marker, sent):
    thread_id = embedded.ask(ALL, agentId=(first := masking(embedded)))["threadId"]
    ok(embedded.api.delete(f"/agents/{first}"), 204)
    for each in (thread_id, fork(embedded, thread_id)["id"]):
        assert embedded.ask(f"{marker} {NAME}", agentId="general", threadId=each)["content"].endswith(NAME)
    assert [seen.messages[0].text for seen in model.requests(marker)] == [ALL_MASKED] * 2
    assert "Heron" not in json.dumps([thread_of(embedded, thread_id), ok(embedded.api.get("/threads"))])


def test_an_agent_that_is_switched_off_stops_masking_its_threads(embedded, model, marker):
    on = {"agentId": masking(embedded)}
    on["threadId"] = embedded.ask(EMAIL, **on)["threadId"]
    ok(embedded.api.patch(f"/agents/{on['agentId']}", json={"defaultSettings": {"anonymize": False}}))
    embedded.ask(marker, **on)
    assert model.requests(marker)[0].messages[0].text == EMAIL


def test_a_picture_is_read_only_once_an_agent_that_does_not_anonymise_has_it(own_server, model, marker, sent):
    server = own_server({"SKERRY_VISION_MODEL": "anthropic/scripted"})
    agent = masking(server, model="anthropic/scripted")
    private, other = attach(server, PNG, "passport.png"), attach(server, PNG, "view.png")
    assert "until a run" in ok(server.api.get(f"/attachments/{private['id']}"))["attachment"]["extractionError"]
    server.ask(marker, agentId=agent, threadId=private["threadId"], input={"attachments": [private["id"]]})
    assert "Transcribe" not in sent()
    assert model.requests(marker)[-1].messages[-1].media == []
    reader = server.agent(enabledTools={"read_attachment": True})
    model.script(
        reading := unique(), Say(calls=[Call("read_attachment", {"attachment_id": other["id"]})]), Say("Read.")
    )
    server.ask(reading, agentId=reader, threadId=other["threadId"])
    assert "Transcribe" in sent()


def test_a_transcript_is_not_cut_inside_a_value():
    lines = [f"{'x' * number} {PHONE} " * 40 for number in range(1, 80)]
    text = "|".join(_pieces(lines, 500, Anonymization()))
    assert PHONE in text
    assert not any(map(str.isdigit, text.replace(PHONE, "")))


def test_a_classifiers_message_is_not_cut_inside_a_value(embedded, model, marker, sent):
    model.script(marker, answers())
    agent = new_assistant(embedded, {"anonymize": SETTING}, **SHOP | {"classifierModel": CLASSIFIER})
    embedded.ask(marker.ljust(4000 - len("ada.quill@ex")) + EMAIL, agentId=agent)
    assert model.requests(marker)[0].prompt.strip() == marker


@pytest.mark.parametrize("whose", ["agent", "base"])
def test_a_passage_is_not_cut_inside_a_value(embedded, model, marker, sent, whose):
    base = new_base(embedded, **({"embeddings": HOSTED, "anonymize": SETTING} if whose == "base" else {}))
    add(embedded, base, "Calls.md", f"call {PHONE} for {NAME} " * 150)
    model.script(marker, Say(calls=[Call("search_knowledge", {"query": "call"})]), Say("Found."))
    if whose == "agent":
        embedded.ask(marker, agentId=masking(embedded, knowledgeBaseIds=[base]))
    assert "call [PHONE_1] for [TERM_1]" in sent()
    assert [piece for piece in ("+44", " 7946", "0958 ", "Zoë") if piece in sent()] == []


def test_a_files_text_is_masked_and_a_picture_is_withheld(embedded, model, marker, sent):
    agent = masking(embedded, model="anthropic/scripted")
    thread_id = ok(embedded.api.post("/threads", json={"modeId": agent}), 201)["thread"]["id"]
    contents = {f"{NAME}.txt": ALL.encode(), "letter.pdf": pdf(f"Call {PHONE}"), "passport.png": PNG}
    files = [attach(embedded, data, name, threadId=thread_id) for name, data in contents.items()]
    embedded.ask(marker, agentId=agent, threadId=thread_id, input={"attachments": [file["id"] for file in files]})
    seen = model.requests(marker)[-1].messages[-1]
    assert seen.media == []
    for told in (ALL_MASKED, "Call [PHONE_1]", "The file passport.png is withheld"):
        assert told in seen.text
    assert "cannot mask it" in files[-1]["extractionError"]
    assert "Transcribe" not in sent()


def test_a_long_file_and_a_long_result_are_not_cut_inside_a_value(embedded, model, marker, sent):
    text, agent = f"{EMAIL}," * 1500, masking(embedded, enabledTools={"slow": True})
    file = attach(embedded, text.encode())
    read = Call("read_attachment", {"attachment_id": file["id"], "offset": 5, "length": 100})
    calls = [read, Call("slow", {"all": "[EMAIL_1]," * 1500}, id="long")]
    read_on = Call("read_result", {"resultId": "long", "offset": 9000, "length": 1})
    model.script(marker, Say(calls=calls), Say(calls=[read_on]), Say("Read."))
    run = embedded.ask(marker, agentId=agent, threadId=file["threadId"], input={"attachments": [file["id"]]})
    first, long, one = (json.loads(result) for result in tool_results(embedded, run["threadId"]))
    assert (first["offset"], first["content"], one["content"]) == (0, f"{EMAIL}," * 4, EMAIL)
    assert long["content"].endswith(f"{EMAIL},")
    assert f"offset {long['length']}." in long["note"]
    assert "[EMAIL_1],\n[These are the first" in model.requests(marker)[0].prompt


def test_memories_are_kept_with_their_values_and_told_masked(embedded, model, marker, sent):
    agent = masking(embedded, memory=True)
    model.script(marker, Say(calls=[Call("remember", {"text": ALL_MASKED})]), Say("Noted."))
    embedded.ask(f"{marker} {ALL}", agentId=agent)
    assert [memory["text"] for memory in ok(embedded.api.get("/memories"))["memories"]] == [ALL]
    embedded.ask(question := unique(), agentId=agent)
    assert ALL_MASKED in str(model.requests(question)[0].body)


def test_a_summary_is_asked_for_and_read_with_placeholders(embedded, model, marker, sent):
    talk = Talk(embedded, model, marker)
    talk.on["agentId"], talk.summarise = masking(embedded, model=SMALL, summarize=True), Say(f"GIST {ALL_MASKED}")
    talk.on["threadId"] = embedded.ask(ALL, **talk.on)["threadId"]
    talk.until_summarised()
    assert ALL_MASKED in talk.summaries()[0].prompt
    assert f"GIST {ALL_MASKED}" in talk.last_sent()


def test_a_sub_agent_inherits_the_setting(embedded, model, marker, sent):
    task = Call("sub_agent", {"agentId": "general", "message": f"Check {ALL_MASKED}"})
    model.script(marker, Say(calls=[task]), Say("Done."))
    run = embedded.ask(f"{marker} {ALL}", agentId=masking(embedded, enabledTools={"sub_agent": True}))
    [child] = thread_of(embedded, run["threadId"])["subAgentHistories"]
    assert embedded.messages(child["threadId"])[-1]["content"] == f"echo: Check {ALL}"


@pytest.mark.parametrize(("parents_setting", "read"), [(False, ALL), (SETTING, ALL_MASKED)], ids=["off", "on"])
def test_a_parent_reads_a_sub_agents_answer_by_its_own_setting(embedded, model, marker, parents_setting, read):
    child = masking(embedded, systemPrompt=ALL)
    model.script(task := unique(), Say(ALL_MASKED))
    model.script(marker, Say(calls=[Call("sub_agent", {"agentId": child, "message": task})]), Say("Done."))
    embedded.ask(marker, agentId=embedded.agent(anonymize=parents_setting, enabledTools={"sub_agent": True}))
    assert json.loads(model.requests(marker)[-1].messages[-1].text)["content"] == read


def test_a_workflows_later_nodes_inherit_the_setting(embedded, sent):
    nodes = node("a", ALL, agent=masking(embedded)), node("b", "{{outputs.a}}", "a"), node("c", "{{outputs.b}}", "b")
    assert f"echo: echo: echo: {ALL}" in json.dumps(execute(embedded, *nodes), ensure_ascii=False)


def test_a_judge_masks_what_its_agent_does(embedded, model, marker, sent):
    model.script(marker, Say(json.dumps({"reason": "It names [TERM_1].", "holds": True})))
    [result] = evaluate(embedded, masking(embedded), {"input": ALL, "expect": {"judge": marker}})
    assert result["verdicts"][0]["detail"] == f"It names {NAME}."


@pytest.mark.parametrize(
    "routing", [{"classifierModel": CLASSIFIER}, {"preflight": "routing"}, {"preflight": "shadow"}]
)
def test_a_classifier_reads_a_visitor_masked(embedded, model, marker, sent, routing):
    model.script(marker, answers())
    agent = new_assistant(embedded, {"anonymize": SETTING}, public=True, **SHOP | routing)
    Visitor(embedded, agent).say(f"{marker} {ALL}")
    assert eventually(lambda: model.requests(marker))[0].prompt == f"{marker} {ALL_MASKED}"


def test_an_assistants_answer_and_a_draft_for_the_desk_are_masked(embedded, model, marker, sent):
    base = new_base(embedded)
    add(embedded, base, "Returns.md", f"For returns, write to {EMAIL} or call {PHONE}.")
    model.script(marker, Say("For returns, write to [EMAIL_1]. [source: Returns.md]"))
    agent = new_assistant(embedded, {"anonymize": SETTING, "knowledgeBaseIds": [base]}, public=True)
    run = Visitor(embedded, agent).say(f"Where do returns go? {marker}")
    assert run["content"] == f"For returns, write to {EMAIL}. [source: Returns.md]"
    [thread] = ok(embedded.api.get("/threads"))["threads"]
    assert EMAIL in ok(embedded.api.post(f"/threads/{thread['id']}/draft"))["draft"]["text"]


def test_a_hosted_embedder_gets_an_agents_search_masked(embedded, model, marker, sent):
    add(embedded, base := new_base(embedded, embeddings=HOSTED), "Returns.md", "A refund takes five days.")
    model.script(marker, Say(calls=[Call("search_knowledge", {"query": ALL_MASKED})]), Say("Nothing."))
    embedded.ask(f"{marker} {ALL}", agentId=masking(embedded, knowledgeBaseIds=[base]))
    assert ALL_MASKED in sent("embeddings")


def test_a_base_that_anonymises_masks_its_passages_and_searches_and_shows_no_scan(embedded, sent):
    base = new_base(embedded, embeddings=HOSTED, anonymize=SETTING)
    add(embedded, base, "Customers.md", ALL)
    assert ALL_MASKED in sent("embeddings")
    assert found(embedded, base, EMAIL) == ["Customers.md"]
    assert "cannot mask it" in add(embedded, base, "scan.png", PNG)["error"]


def test_the_embeddings_router_and_the_insights_are_masked(own_server, sent):
    server = own_server({"SKERRY_EMBEDDINGS": HOSTED})
    flow = SHOP["flows"][0] | {"examples": [f"I want {NAME} to pay me back"]}
    agent = new_assistant(server, {"anonymize": SETTING}, public=True, **SHOP | {"flows": [flow]})
    visitor = Visitor(server, agent)
    visitor.rate(visitor.say(ALL), "down")
    ok(server.api.get(f"/agents/{agent}/insights"))
    assert "I want [TERM_1] to pay" in sent("embeddings")
    assert sent("embeddings").count(ALL_MASKED) == 2


def test_a_fork_and_an_edit_keep_the_placeholders(embedded, model, marker, sent):
    on = {"agentId": masking(embedded)}
    thread_id = embedded.ask(f"first@example.org {EMAIL}", **on)["threadId"]
    first = embedded.messages(thread_id)[0]["id"]
    copy = fork(embedded, thread_id, beforeMessageId=first)
    embedded.ask(f"{marker} {EMAIL}", threadId=thread_id, replaceFrom=first, **on)
    ok(embedded.api.delete(f"/threads/{thread_id}"), 204)
    ok(embedded.api.post("/threads/trash/empty"))
    assert embedded.ask(f"{marker} {EMAIL}", threadId=copy["id"], **on)["content"] == f"echo: {marker} {EMAIL}"
    assert [seen.prompt for seen in model.requests(marker)] == [f"{marker} [EMAIL_2]"] * 2


def test_a_runs_request_is_shown_as_it_was_sent_and_its_recording_replays(embedded, sent):
    run = embedded.submit(ALL, agentId=masking(embedded))
    assert replay(recording_of(embedded, run)).run.content == f"echo: {ALL}"
    [step] = ok(embedded.api.get(f"/runs/{run['runId']}/steps"))["steps"]
    request = ok(embedded.api.get(f"/runs/{run['runId']}/request", params={"step": step["id"]}))["request"]
    assert (request["anonymized"], request["exact"], request["messages"][0]["content"]) == (True, True, ALL_MASKED)


def stored_placeholders(server):
    with closing(sqlite3.connect(server.data_dir / "skerry.db")) as database:
        return [str(row) for row in database.execute("SELECT * FROM items") if PLACEHOLDERS_PREFIX in str(row)]


def test_placeholders_outlast_a_kill_and_a_restore_and_go_with_their_thread(own_server, model, marker, sent, tmp_path):
    server, backup, folder = own_server(), tmp_path / "backup.zip", tmp_path / "restored"
    on = {"agentId": masking(server)}
    on["threadId"] = thread_id = server.ask("first@example.org", **on)["threadId"]
    on["replaceFrom"] = server.messages(thread_id)[0]["id"]
    model.script(marker, Say("Cut off", hold=threading.Event()), Say("It is [EMAIL_2]."))
    run_id = server.submit(f"{marker} {EMAIL}", **on)["runId"]
    server.wait_for_event(run_id, "STREAMING_CONTENT")
    server.kill()
    assert server.start().finished(run_id)["content"] == f"It is {EMAIL}."

    assert server.cli("backup", backup).returncode == 0
    assert server.cli("restore", backup, "--data-dir", folder).returncode == 0
    restored = own_server(data_dir=folder)
    assert restored.ask(marker, agentId=on["agentId"], threadId=thread_id)["content"] == f"It is {EMAIL}."
    assert {seen.messages[0].text for seen in model.requests(marker)} == {f"{marker} [EMAIL_2]"}

    assert len(rows := stored_placeholders(restored)) == 2
    assert "example.org" not in "".join(rows)
    ok(restored.api.delete(f"/threads/{thread_id}"), 204)
    ok(restored.api.post("/threads/trash/empty"))
    assert stored_placeholders(restored) == []


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"terms": ["ok", " - "]}, "anonymize.terms.1: a term needs"),
        ({"terms": ["x"] * 1001}, "limit of 1000"),
        ({"regions": ["UK"]}, "anonymize.regions.0: this must be a country's"),
        ({"term": ["Ada"]}, "anonymize.term"),
        (["Ada"], "anonymize: this must be true"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(embedded, setting, said):
    body = {"id": unique("agent"), "defaultSettings": {"anonymize": setting}}
    assert said in ok(embedded.api.post("/agents", json=body), 400)["error"]


def test_a_server_that_masks_nothing_imports_none_of_it():
    source = "import sys, chalicelib.wiring; print([n for n in sys.modules if 'anonymiser' in n or 'stdnum' in n])"
    assert subprocess.run([sys.executable, "-c", source], capture_output=True, text=True).stdout == "[]\n"


def test_a_clients_own_history_tools_and_instructions_are_masked(embedded, model, marker, sent):
    arguments = json.dumps({"to": ALL})
    earlier = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": arguments}}
    schema = {"type": "object", "properties": {"order": {"type": "integer", "description": ALL}}}
    model.script(marker, lambda _: Say(calls=[Call("find", {"order": "[PHONE_2]"})]))
    body = {
        "model": masking(embedded),
        "tools": [{"type": "function", "function": {"name": "find", "description": ALL, "parameters": schema}}],
        "messages": [
            {"role": "system", "content": ALL},
            {"role": "user", "content": ALL},
            {"role": "assistant", "tool_calls": [earlier]},
            {"role": "tool", "tool_call_id": "c1", "content": arguments},
            {"role": "user", "content": f"{marker} Where is order 2025550143?"},
        ],
    }
    [call] = ok(embedded.api.post("/openai/chat/completions", json=body))["choices"][0]["message"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"order": 2025550143}
