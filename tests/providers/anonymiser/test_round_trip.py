"""Masking and unmasking give back the same text."""

import asyncio
import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chalicelib.platform.errors import NotFound
from chalicelib.providers.anonymiser.masking import Masker, mask_call
from chalicelib.providers.anonymiser.placeholders import Placeholders
from chalicelib.providers.anonymiser.restoring import Restorer, restored
from chalicelib.providers.anonymiser.scanning import scanner_for
from chalicelib.providers.messages import Delta, Message, Reply, Signature, Text, Thinking, ToolResult, ToolSpec
from chalicelib.resources.anonymization import MOST_LISTED, Anonymization
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, StoredThread
from chalicelib.resources.usage import Usage
from tests.support.personal_data import CARD, EMAIL, KINDS, NAME, SETTING, traces_in
from tests.support.vendors.conversation import ask, assistant, call

ON = Anonymization(**SETTING)
LOOKALIKES = ["[EMAIL_1]", "[LITERAL_1]", "[TERM_01]", "[[CARD_1]]", "[PHONE_", "1]", "[", "]", "\\", '"', "\\n", "@"]
NOISE = st.text(max_size=8) | st.sampled_from(LOOKALIKES) | st.text("0123456789 +-()", max_size=14)
ANY_TEXT = st.lists(NOISE | st.sampled_from(list(KINDS)), max_size=10).map("".join)
SET_APART = st.builds(
    "{}{}{}".format, *[st.sampled_from(part) for part in ([", ", "\n", ": "], list(KINDS), [", ", ".\n"])]
)
PLANTED = st.lists(NOISE | SET_APART, max_size=10).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)


def new_masker(setting=ON):
    return Masker(scanner_for(setting))


def reply_of(*parts):
    return Reply(model="m", message=assistant("", *parts), usage=Usage())


@seeded
@given(ANY_TEXT, st.sets(st.integers(0, 120)))
def test_any_text_comes_back_the_same_however_it_is_cut_into_deltas(text, cuts):
    masker, shown = new_masker(), []
    masked = masker.text(text)
    restorer = Restorer(masker.used, 0, False, shown.append)
    for start, end in pairwise([0, *sorted(cuts), None]):
        restorer.stream(Delta("text", masked[start:end]))
    reply = restorer.finish(reply_of(Text(text=masked)))
    assert "".join(delta.text for delta in shown) == text
    assert reply.message.text == text
    assert restored(masker.message(reply.message).text, masker.used) == text


@seeded
@given(ANY_TEXT)
def test_any_text_comes_back_the_same_in_a_tools_input(text):
    masker = new_masker()
    written = json.dumps({"text": masker.text(text)})
    reply = Restorer(masker.used, 0, False, None).finish(reply_of(call("c", arguments=written)))
    assert json.loads(reply.message.tool_calls[0].arguments) == {"text": text}


@seeded
@given(PLANTED, st.booleans())
def test_no_planted_value_is_left_in_a_text_or_in_json(text, as_ascii):
    assert traces_in(new_masker().text(text)) == []
    assert traces_in(new_masker().text(json.dumps({"text": text}, ensure_ascii=as_ascii), in_json=True)) == []


def test_a_restart_drops_the_half_placeholder_before_it():
    shown = []
    restorer = Restorer({"[EMAIL_1]": EMAIL}, 0, False, shown.append)
    for delta in (Delta("text", "To [EMA"), Delta("restart"), Delta("text", "[EMAIL"), Delta("text", "_1]")):
        restorer.stream(delta)
    assert shown == [Delta("text", "To "), Delta("restart"), Delta("text", EMAIL)]


def test_a_card_that_was_a_json_number_leaves_valid_json():
    arguments = json.dumps({"card": int(CARD.replace(" ", ""))})
    [masked] = new_masker().message(assistant("", call("c", arguments=arguments))).tool_calls
    assert json.loads(masked.arguments) == {"card": "[CARD_1]"}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "integer"}, 2025550143),
        ({"anyOf": [{"$ref": "#/$defs/Id"}, {"type": "null"}]}, 2025550143),
        ({"type": ["integer", "string"]}, "2025550143"),
        ({}, "2025550143"),
    ],
)
def test_a_masked_number_reaches_a_tool_as_the_type_that_it_takes(schema, value):
    whole = {"$defs": {"Id": {"type": "number"}}, "properties": {"orders": {"items": schema}}}
    asked, masker = call("c", arguments='{"orders": ["[PHONE_1]"]}'), new_masker()
    masker.text("Where is order 2025550143?")
    reply = Restorer(masker.used, 0, False, None, {asked.name: whole}).finish(reply_of(asked))
    assert json.loads(reply.message.tool_calls[0].arguments) == {"orders": [value]}
    assert json.loads(masker.message(reply.message).tool_calls[0].arguments) == {"orders": ["[PHONE_1]"]}


@pytest.mark.parametrize("content", [json.dumps({"n": NAME}, indent=2), json.dumps({"body": json.dumps([NAME])})])
def test_a_value_from_json_in_a_result_is_put_back_without_its_escapes(content):
    masker = new_masker()
    masker.message(Message(role="tool", parts=[ToolResult(call_id="c", content=content)]))
    assert masker.used == {"[TERM_1]": NAME}


@pytest.mark.parametrize("keyword", ["example", "$comment", "x-sample", "default"])
@pytest.mark.parametrize("value", [EMAIL, int(CARD.replace(" ", ""))])
def test_a_sample_in_a_schema_is_masked(keyword, value):
    masker = new_masker()
    tool = masker.tool(ToolSpec("pay", "", {"properties": {"to": {keyword: value, "maximum": 2147483648}}}))
    assert tool.input_schema == {"properties": {"to": {keyword: next(iter(masker.used)), "maximum": 2147483648}}}


def test_a_placeholder_inside_a_word_goes_back_as_the_model_wrote_it():
    masker = new_masker()
    masker.text("Project Heron")
    reply = Restorer(masker.used, 0, False, None).finish(reply_of(Text(text="[TERM_1]s Plan")))
    assert reply.message.text == "Project Herons Plan"
    assert masker.message(reply.message).text == "[TERM_1]s Plan"


def test_words_that_were_written_under_another_numbering_are_masked_afresh():
    synced = assistant("", Text(text=f"To {EMAIL}", written="To [EMAIL_1]"))
    masked = new_masker().request(ask("m", "I am other@example.org", synced))
    assert masked.messages[1].text == "To [EMAIL_2]"


@pytest.mark.parametrize("masking", [None, scanner_for(Anonymization()).checksum])
def test_thinking_from_before_the_setting_is_not_sent(masking):
    thought = Thinking(text="About Project Heron", signature=Signature(model="m", data="s", masking=masking))
    masked = new_masker().request(ask("m", "Hi", assistant("Hello", thought), "Again"))
    assert masked.messages[1].parts == [Text(text="Hello")]


@pytest.fixture
async def scope(platform):
    scope = Scope(platform, "default")
    await THREADS.create(scope, StoredThread(id="thr_1"))
    return scope


async def masked_in_thread(scope, text, thread_id="thr_1"):
    request, restorer = await mask_call(scope, thread_id, ON, ask("m", text), None)
    return request.messages[0].text, restorer


async def test_concurrent_calls_agree_on_every_placeholder(scope):
    texts = [f"own{number}@example.org and {EMAIL}" for number in range(12)]
    masked = [text for text, _ in await asyncio.gather(*(masked_in_thread(scope, text) for text in texts))]
    values = (await Placeholders.read(scope, "thr_1")).values
    assert [restored(text, values) for text in masked] == texts
    assert len(values) == 13


async def test_a_model_cannot_guess_a_value_that_its_request_did_not_hold(scope):
    await masked_in_thread(scope, EMAIL)
    _, restorer = await masked_in_thread(scope, "Hello")
    assert restorer.finish(reply_of(Text(text="[EMAIL_1]"))).message.text == "[EMAIL_1]"


async def test_a_long_list_is_stored_whole_and_listed_in_part(scope):
    await masked_in_thread(scope, "\n".join(f"customer{number}@example.org" for number in range(2000)))
    snapshot = (await THREADS.get(scope, "thr_1")).anonymizer_snapshot
    assert (len(snapshot.placeholders), snapshot.total) == (MOST_LISTED, 2000)
    assert (await masked_in_thread(scope, "customer1999@example.org"))[0] == "[EMAIL_2000]"


async def test_nothing_is_stored_for_a_thread_that_is_gone(scope):
    with pytest.raises(NotFound):
        await masked_in_thread(scope, EMAIL, "thr_gone")
    assert (await Placeholders.read(scope, "thr_gone")).values == {}
