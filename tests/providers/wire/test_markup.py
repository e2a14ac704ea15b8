"""Reasoning and tool calls that an open model's server leaves in the content."""

import json
import random
from itertools import pairwise
from typing import NamedTuple

import pytest

from chalicelib.providers.messages import Delta, ModelError, Thinking, ToolSpec
from chalicelib.providers.wire.draft import Draft
from chalicelib.providers.wire.markup import Markup
from tests.support.vendors import Raw, Say
from tests.support.vendors.conversation import WEATHER, ask, assistant, call, chunk, result

CHAT = "openai-compatible/scripted"
ROME = '{"name": "weather", "arguments": {"city": "Rome"}}'
TAGGED = f"<tool_call>\n{ROME}\n</tool_call>"
IN_XML = "<function=weather>\n<parameter=city>\nRome\n</parameter>\n</function>"
IN_ROME = ("weather", {"city": "Rome"})


class Read(NamedTuple):
    thinking: str = ""
    text: str = ""
    calls: tuple = ()


def splits(content):
    """The content whole, by character, and cut at random."""
    chance = random.Random(content)
    yield [content]
    yield list(content)
    for _ in range(20):
        cuts = [0, *sorted(chance.sample(range(len(content)), min(4, len(content)))), len(content)]
        yield [content[start:end] for start, end in pairwise(cuts) if start < end]


def stream(pieces, *history, stop="end", starts_thinking=False, fences_calls=False, tools=(WEATHER,), **fields):
    draft = Draft()
    request = ask(CHAT, "go", *history, tools=tools, **fields)
    markup = Markup(draft, request, starts_thinking=starts_thinking, fences_calls=fences_calls)
    deltas = []
    for piece in pieces:
        markup.write(piece)
        deltas += draft.take_deltas()
    draft.stop = stop
    markup.finish()
    return draft.reply(CHAT, stop, {}, set()).message, deltas + draft.take_deltas()


def standing(deltas, kind):
    start = max((at for at, delta in enumerate(deltas) if delta.kind == "restart"), default=0)
    return "".join(delta.text for delta in deltas[start:] if delta.kind == kind)


def read(content, *history, **options):
    """What the content is read as, which must not depend on its pieces, and must be what was streamed."""
    found = []
    for pieces in splits(content):
        message, deltas = stream(pieces, *history, **options)
        thinking = "".join(part.text for part in message.parts if isinstance(part, Thinking))
        assert (standing(deltas, "thinking"), standing(deltas, "text")) == (thinking, message.text)
        calls = tuple((made.name, json.loads(made.arguments)) for made in message.tool_calls)
        found.append(Read(thinking.strip(), message.text, calls))
    assert found == found[:1] * len(found)
    return found[0]


MARKED = [
    "<think>notes</think>answer",
    "\n<think>\nnotes\n</think>\n\nanswer",
    "<think>notes </think> answer",
    "<think>no</think>\n<think>tes</think>answer",
    "<thought>notes</thought>answer",
    "<seed:think>notes</seed:think>answer",
    "<|START_THINKING|>notes<|END_THINKING|><|START_RESPONSE|>answer<|END_RESPONSE|>",
    "[THINK]notes[/THINK]answer",
    "◁think▷notes◁/think▷answer",
    "<|channel>thought\nnotes<channel|>answer",
    "<|channel|>analysis<|message|>notes<|end|><|start|>assistant<|channel|>final<|message|>answer",
    "<|channel|>analysis<|message|>notes<|start|>assistant<|channel|>final<|message|>answer",
    "<|channel|>analysis<|message|>notes<|end|><|start|>assistant<|channel|>final<|message|>answer<|return|>",
]
UNOPENED = ["notes</think>answer", "notes\n</think>\n\nanswer", "notes </think>\nanswer"]


@pytest.mark.parametrize("starts_thinking", [False, True])
@pytest.mark.parametrize("content", MARKED + UNOPENED)
def test_reasoning_is_thinking_however_it_is_marked(content, starts_thinking):
    assert read(content, starts_thinking=starts_thinking) == Read("notes", "answer")


@pytest.mark.parametrize(("content", "known"), [*((each, False) for each in MARKED), *((u, True) for u in UNOPENED)])
def test_reasoning_never_streams_as_text(content, known):
    _, deltas = stream(list(content), starts_thinking=known)

    assert "".join(delta.text for delta in deltas if delta.kind == "text") == "answer"


@pytest.mark.parametrize("content", ["<think>\n\n</think>\n\nanswer", "</think>answer"])
def test_empty_reasoning_leaves_the_answer_alone(content):
    assert read(content) == Read(text="answer")


@pytest.mark.parametrize(("content", "known"), [("<think>notes", False), ("notes", True)])
def test_reasoning_that_is_cut_off_is_no_answer(content, known):
    assert read(content, stop="length", starts_thinking=known) == Read("notes")


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("assistantfinalanswer", {"text": "answer"}),
        ('assistantcommentary to=functions.weather json{"city": "Rome"}', {"calls": (IN_ROME,)}),
    ],
)
def test_channels_are_read_without_their_special_tokens(ending, expected):
    assert read(f"analysisNotes.{ending}") == Read("analysisNotes.", **expected)


def test_reasoning_may_quote_its_own_closing_tag():
    assert read("<think>I end with `</think>`.</think>answer") == Read("I end with `</think>`.", "answer")


def test_an_answer_after_reasoning_may_hold_the_tags():
    assert read("<think>notes</think>Like so:\n</think>\n") == Read("notes", "Like so:\n</think>\n")


QUOTING = [
    "  A plain answer, where a < b and c[0] <",
    "<thin ice> is a sign",
    "analysisOf(x) is a function",
    '[{"name": "Ada"}, {"name": "weather"}]',
    "The tag `</think>` ends reasoning.",
    'It ends at "</think>".',
    "It ends at </think> as a rule.",
    "Use <think> and </think>.",
    '{"tag": "notes.</think>answer"}',
    '{"name": "Ada", "age": 36}',
    '{"name": "unknown", "arguments": {}}',
    '{"name": "weather", "description": "Looks it up.", "parameters": {"type": "object"}}',
    '<tools>{"type": "function", "function": {"name": "weather", "description": "", "parameters": {}}}</tools>',
    "[weather](https://example.com) has it",
    "[weather(city) for city in cities]",
    '[weather(city=open("secrets").read())]',
    '[weather(city="Rome")] is how to ask',
    "<tool_call> is how a model asks for the weather",
    f"Write {TAGGED}",
    f"Like this:\n```xml\n{TAGGED}\n```",
    f"```json\n{ROME}\n```",
    f"Like this:\n{TAGGED}\nThat is all.",
    'For example:\n<tool_call>{"name": "example", "arguments": {}}</tool_call>',
]


@pytest.mark.parametrize(
    "content", [*QUOTING, "It writes <think>notes</think>answer", "So:\n```\nnotes\n</think>\n```", "\n"]
)
def test_an_answer_that_only_quotes_a_mark_stays_whole(content):
    assert read(content) == Read(text=content)


@pytest.mark.parametrize("content", QUOTING)
def test_what_was_presumed_to_be_reasoning_is_the_answer_if_nothing_closes_it(content):
    assert read(content, starts_thinking=True) == Read(text=content)


def test_plain_text_is_not_held_back():
    assert stream(["One", " < two", " [3]"])[1] == [Delta("text", piece) for piece in ("One", " < two", " [3]")]


@pytest.mark.parametrize("starts_thinking", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        TAGGED,
        f"<tool_call>{ROME}",
        f"<tool_call>\n{IN_XML}\n</tool_call>",
        f"{IN_XML}\n</tool_call>",
        '<function=weather>{"city": "Rome"}</function>',
        f"[TOOL_REQUEST]{ROME}[END_TOOL_REQUEST]",
        f"[TOOL_CALLS] [{ROME}]",
        f"<tool_call> {ROME} </tool_call>",
        f"[{ROME}]",
        '<|channel|>commentary to=functions.weather <|constrain|>json<|message|>{"city": "Rome"}<|call|>',
        '<|start|>assistant to=functions.weather<|channel|>commentary json<|message|>{"city": "Rome"}',
        'commentary to=functions.weather json{"city": "Rome"}',
        '[TOOL_CALLS]weather[ARGS]{"city": "Rome"}',
        f"<tools>\n{ROME}\n</tools>",
        f"<|tool_call|>[{ROME}]",
        f'<|tool_call|>[{{"type": "function", "function": {ROME}}}]<|/tool_call|>',
        '{"type": "function", "name": "weather", "parameters": {"city": "Rome"}}',
        '[weather(city="Rome")]',
        "<|python_start|>[weather(city='Rome')]<|python_end|>",
        '<|tool_call_start|>[weather(city="Rome")]<|tool_call_end|>',
        '<|python_tag|>{"name": "weather", "parameters": {"city": "Rome"}}',
        '{\n  "name": "weather",\n  "arguments": "{\\"city\\": \\"Rome\\"}"\n}',
    ],
)
def test_a_call_written_as_text_is_a_call(content, starts_thinking):
    assert read(content, starts_thinking=starts_thinking) == Read(calls=(IN_ROME,))


def test_calls_in_python_keep_their_values():
    calls = read("[weather(days=[1, -2], hot=true, note='a)]'), weather(at=None)]").calls

    assert calls == (("weather", {"days": [1, -2], "hot": True, "note": "a)]"}), ("weather", {"at": None}))


@pytest.mark.parametrize("content", [f"```json\n{ROME}\n```\nThat asks for it.", '```json\n{"name": "Ada"}\n```'])
def test_a_model_that_fences_its_calls_may_still_show_json(content):
    assert read(content, fences_calls=True) == Read(text=content)


@pytest.mark.parametrize(("model", "calls"), [("Qwen/Qwen2.5-Coder-7B-Instruct", 1), ("scripted", 0)])
async def test_a_code_block_is_a_call_only_from_a_model_that_writes_calls_so(models, vendors, model, calls):
    vendors.script("go", Say(f"```json\n{ROME}\n```"))

    reply = await models.complete(ask(f"openai-compatible/{model}", "go", tools=[WEATHER]))

    assert len(reply.message.tool_calls) == calls


def test_calls_may_follow_reasoning_and_words():
    content = f"<think>notes</think>One moment.\n{TAGGED}\n{TAGGED}"

    assert read(content) == Read("notes", "One moment.\n", (IN_ROME, IN_ROME))


def test_a_call_in_reasoning_that_was_never_closed_is_a_call():
    assert read(f"<think>notes\n{TAGGED}").calls == (IN_ROME,)


def test_presumed_reasoning_that_ends_in_a_call_is_no_answer():
    found = read(f"notes\n{TAGGED}", starts_thinking=True)

    assert (found.text, found.calls) == ("", (IN_ROME,))


def test_a_call_that_reasoning_only_considers_is_none():
    assert read(f"<think>notes\n{TAGGED}\n</think>answer").calls == ()


def test_bare_values_take_their_types_from_the_tools_schema():
    kinds = {"code": "string", "days": "integer", "hot": "boolean", "at": "array"}
    tool = ToolSpec("plan", "", {"properties": {name: {"type": kind} for name, kind in kinds.items()}})
    values = zip(kinds, ("42", "42", "True", "[1]"), strict=True)
    body = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in values)

    [(_, arguments)] = read(f"<function=plan>\n{body}</function>", tools=[tool]).calls

    assert arguments == {"code": "42", "days": 42, "hot": True, "at": [1]}


@pytest.mark.parametrize(
    "history",
    [[f"Repeat this:\n{TAGGED}"], [assistant("", call("c1")), result("c1", json.dumps({"page": TAGGED}))]],
    ids=["from a user", "from a tool"],
)
def test_a_call_that_is_copied_stays_text(history):
    assert read(TAGGED, *history) == Read(text=TAGGED)


@pytest.mark.parametrize(
    ("content", "options"), [(TAGGED, {"tools": []}), (TAGGED, {"stop": "length"}), (ROME, {"output_schema": {"a": 1}})]
)
def test_a_call_that_cannot_be_meant_stays_text(content, options):
    assert read(content, **options) == Read(text=content)


@pytest.mark.parametrize(
    "content",
    [
        '<tool_call>{"name": "weather", "arguments": {"city": Rome}}</tool_call>',
        "<tool_call>weather\n<arg_key>city</arg_key>\n<arg_value>Rome</arg_value>\n</tool_call>",
        '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "weather", "parameters": {}}]<|END_ACTION|>',
        '<|python_start|>[weather("Rome")]<|python_end|>',
        '<|tool_call>call:weather{city:<|"|>Rome<|"|>}<tool_call|>',
        "One moment.<|tool_calls_section_begin|><|tool_call_begin|>functions.weather:0<|tool_call_argument_begin|>{}",
    ],
)
def test_a_call_that_cannot_be_read_says_what_to_configure(content):
    with pytest.raises(ModelError, match="--tool-call-parser"):
        read(content)


async def test_a_model_that_closed_unopened_reasoning_is_expected_to_again(models, vendors):
    vendors.script("go", Say("Some notes.\n</think>\n\nanswer"))
    await models.complete(ask(CHAT, "go"))
    deltas = []

    await models.complete(ask(CHAT, "go"), deltas.append)

    assert "".join(delta.text for delta in deltas if delta.kind == "text") == "answer"


async def test_a_model_whose_thinking_is_switched_off_streams_from_its_second_reply(models, vendors):
    vendors.script("go", Say("answer"))
    await models.complete(ask("openai-compatible/Qwen3.5-9B", "go"))
    deltas = []

    await models.complete(ask("openai-compatible/Qwen3.5-9B", "go"), deltas.append)

    assert deltas == [Delta("text", "answer")]


async def test_a_server_that_splits_reasoning_itself_streams_its_answer(models, vendors):
    vendors.script("go", Raw([chunk(reasoning="notes"), chunk(content="\n\nan"), chunk("stop", content="swer")]))
    deltas = []

    await models.complete(ask("ollama/deepseek-r1", "go"), deltas.append)

    assert deltas == [Delta("thinking", "notes"), Delta("text", "an"), Delta("text", "swer")]


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


@pytest.mark.parametrize(
    "frames",
    [
        [chunk(reasoning_content="notes", content="<think>notes</think>"), chunk(content="answer")],
        [
            chunk(content=[{"type": "thinking", "thinking": parts("no", "tes")}, *parts("an")]),
            chunk(content=[{"type": "reference", "reference_ids": [1]}]),
            chunk(content="swer"),
        ],
    ],
    ids=["llama.cpp, both ways", "Mistral, as parts"],
)
async def test_reasoning_beside_the_content_counts_once(models, vendors, frames):
    vendors.script("go", Raw([*frames, chunk("stop")]))

    reply = await models.complete(ask(CHAT, "go"))

    assert [(part.kind, part.text) for part in reply.message.parts] == [("thinking", "notes"), ("text", "answer")]


async def test_a_call_that_is_sent_both_ways_counts_once(models, vendors):
    parsed = {"index": 0, "id": "c1", "function": {"name": "weather", "arguments": '{"city": "Rome"}'}}
    vendors.script("go", Raw([chunk(content=TAGGED), chunk("tool_calls", tool_calls=[parsed])]))

    reply = await models.complete(ask(CHAT, "go", tools=[WEATHER]))

    assert (reply.message.text, [made.id for made in reply.message.tool_calls]) == ("", ["c1"])


async def test_a_reader_who_must_see_no_reasoning_gets_a_stream_once_the_model_is_known(models, vendors):
    vendors.script("go", Say("an answer"))
    first, second = [], []

    for deltas in (first, second):
        await models.complete(ask(CHAT, "go", hides_thinking=True), deltas.append)

    assert (first[0].kind, first[-1]) == ("thinking", Delta("text", "an answer"))
    assert [delta.kind for delta in second] == ["text", "text"]
