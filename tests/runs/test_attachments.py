import json

import pytest

from tests.support.assistants import new_assistant
from tests.support.documents import PNG, attach, data_url, pdf
from tests.support.server import ok, unique
from tests.support.vendors import Call, Fail, Say

LONG = "".join(f"line {number}\n" for number in range(10_000))


def ask_about(client, message, *files, **fields):
    fields = {"threadId": files[0]["threadId"], "input": {"attachments": [file["id"] for file in files]}} | fields
    return client.ask(message, **fields)


def invoke(client, name, given, **fields):
    return client.api.post(f"/tools/{name}/invoke", json={"input": given, **fields})


@pytest.mark.parametrize(
    ("provider", "media"),
    [
        ("anthropic", ["image/png", "application/pdf"]),
        ("openai", ["image/png", "application/pdf"]),
        ("ollama", ["image/png"]),
        ("mlx", []),
    ],
)
def test_each_provider_gets_files_in_the_form_that_it_takes(embedded, model, marker, provider, media):
    image = attach(embedded, PNG, "photo.jpg", contentType="image/jpeg")
    files = image, attach(embedded, pdf("Revenue rose"), "q3.pdf"), attach(embedded, b"Buy milk")
    ask_about(embedded, marker, *files, model=f"{provider}/any")
    seen = model.requests(marker)[-1].messages[-1]
    assert seen.media == media and "Buy milk" in seen.text and all(file["id"] in seen.text for file in files)
    assert ("Revenue rose" in seen.text) == ("application/pdf" not in media)
    assert (image["extractedContent"] in seen.text) == (not media)


def test_a_picture_sent_inside_a_message_costs_no_ocr(embedded, model, marker):
    picture = {"type": "image_url", "image_url": {"url": data_url(PNG, "image/png")}}
    message = {"role": "user", "content": [{"type": "text", "text": marker}, picture]}
    before = len(model.requests("Transcribe"))
    ok(embedded.api.post("/openai/chat/completions", json={"model": "general", "messages": [message]}))
    assert model.requests(marker)[-1].messages[-1].media == ["image/png"]
    assert len(model.requests("Transcribe")) == before


def test_a_fallback_model_that_takes_no_pdf_gets_its_text(embedded, model, marker):
    agent = embedded.agent(model="anthropic/missing", fallbackModels=["ollama/any"])
    ask_about(embedded, marker, attach(embedded, pdf("Revenue rose"), "q3.pdf"), agentId=agent)
    assert "Revenue rose" in model.requests(marker)[-1].prompt


@pytest.mark.parametrize(
    ("data", "told"), [(pdf("x", encrypted=True), "encrypted"), (pdf(*["Page"] * 101), "Page")], ids=["locked", "long"]
)
def test_a_pdf_that_vendors_would_refuse_goes_as_text(embedded, model, marker, data, told):
    ask_about(embedded, marker, attach(embedded, data, "a.pdf"), model="anthropic/any")
    seen = model.requests(marker)[-1].messages[-1]
    assert seen.media == [] and told in seen.text


def test_later_turns_see_a_file_until_it_is_deleted(skerry, model, marker):
    file = attach(skerry, b"The code is 7731")
    model.script(marker, Say("Noted."))
    ask_about(skerry, marker, file)
    skerry.ask(marker, threadId=file["threadId"])
    assert "7731" in model.requests(marker)[-1].messages[0].text
    first = skerry.messages(file["threadId"])[0]
    assert (first["content"], first["attachments"]) == (marker, [file["id"]])

    ok(skerry.api.delete(f"/attachments/{file['id']}"), 204)
    skerry.ask(marker, threadId=file["threadId"])
    seen = model.requests(marker)[-1].messages[0].text
    assert "7731" not in seen and "has been deleted" in seen


def test_a_run_is_refused_a_file_that_its_profile_does_not_have(embedded):
    theirs = attach(embedded.new_profile(), b"x")["id"]
    assert theirs in ok(embedded.post_run("hi", input={"attachments": [theirs]}), 404)["error"]


def test_long_text_comes_as_a_window_and_a_later_turn_can_read_on(embedded, model, marker):
    short, long = attach(embedded, b"12345"), attach(embedded, LONG.encode())
    model.script(marker, Say("Long."))
    thread_id = ask_about(embedded, marker, long, short, agentId=(agent := embedded.agent()), threadId=None)["threadId"]
    prompt = model.requests(marker)[-1].prompt
    assert LONG[:31_995] in prompt and "line 9999" not in prompt and "offset 31995" in prompt

    again = unique("again")
    reading = Call("read_attachment", {"attachment_id": long["id"], "offset": 31_995, "length": 20})
    model.script(again, Say(calls=[reading]), Say("Read."))
    embedded.ask(again, agentId=agent, threadId=thread_id)
    expected = {"content": LONG[31_995:32_015], "offset": 31_995, "length": 20, "totalLength": len(LONG)}
    assert json.loads(embedded.messages(thread_id)[-2]["content"]) == expected


@pytest.mark.parametrize("tool", ["read_attachment", "image_analysis"])
def test_a_run_reads_only_its_threads_files_and_those_passed_to_it(embedded, model, marker, tool):
    own, passed, other = (attach(embedded, PNG, "a.png") for _ in range(3))
    calls = [Call(tool, {"attachment_id": file["id"]}, id=file["id"]) for file in (own, passed, other)]
    model.script(marker, Say(calls=calls), Say("Done."))
    ask_about(embedded, marker, passed, threadId=own["threadId"], agentId=embedded.agent(enabledTools={tool: True}))
    failed = {seen["toolCallId"]: seen["isError"] for seen in embedded.messages(own["threadId"]) if "isError" in seen}
    assert failed == {own["id"]: False, passed["id"]: False, other["id"]: True}

    ok(invoke(embedded, tool, {"attachment_id": other["id"]}))
    assert invoke(embedded, tool, {"attachment_id": other["id"]}, threadId=own["threadId"]).is_error
    assert invoke(embedded.new_profile(), tool, {"attachment_id": other["id"]}).is_error


def test_image_analysis_shows_the_stored_image_and_never_answers_without_it(embedded, model, marker):
    question = {"attachment_id": attach(embedded, PNG, "a.png")["id"], "prompt": marker}
    model.script(marker, Say("A dot."), Fail(400, "this model does not support image input"), Say("I see nothing."))
    assert ok(invoke(embedded, "image_analysis", question))["result"]["analysis"] == "A dot."
    assert model.requests(marker)[0].messages[-1].media == ["image/png"]
    assert "does not support image" in invoke(embedded, "image_analysis", question).json()["error"]
    text = {"attachment_id": attach(embedded, b"x")["id"]}
    assert "not a PNG" in invoke(embedded, "image_analysis", text).json()["error"]


def test_an_image_that_no_model_could_read_is_read_once_one_can(own_server):
    server = own_server({"SKERRY_MODEL": "mlx/any"})
    file = attach(server, PNG, "a.png")
    assert "SKERRY_VISION_MODEL" in file["extractionError"]
    ok(server.app.patch("/app/settings", json={"defaultModel": "ollama/any"}))
    text = ok(invoke(server, "read_attachment", {"attachment_id": file["id"]}))["result"]["content"]
    later = ok(server.api.get(f"/attachments/{file['id']}"))["attachment"]
    assert later["extractedContent"] == text and "extractionError" not in later


@pytest.mark.parametrize("provider", ["anthropic", "openai", "openai-compatible"])
def test_a_file_needs_no_text_beside_it(embedded, model, marker, provider):
    file = attach(embedded, marker.encode())
    ask_about(embedded, "", file, model=f"{provider}/any")
    assert marker in model.requests(marker)[0].prompt
    assert embedded.messages(file["threadId"])[0]["attachments"] == [file["id"]]
    embedded.ask("And then?", threadId=file["threadId"], model=f"{provider}/any")


def test_an_assistant_asks_for_text_beside_a_file(embedded):
    given = {"attachments": [attach(embedded, b"notes")["id"]]}
    assert "needs some text" in ok(embedded.post_run("", agentId=new_assistant(embedded), input=given), 400)["error"]
