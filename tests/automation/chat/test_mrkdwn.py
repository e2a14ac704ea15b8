import random
import re
from types import SimpleNamespace

import pytest

from chalicelib.automation.chat.mrkdwn import UNBREAKABLE, to_mrkdwn, with_whole_fences
from chalicelib.automation.chat.service import Answer


def parts(markdown, length):
    answer = Answer(None, SimpleNamespace(status="completed", content=markdown, thread_id="thr_1"), first=True)
    return list(with_whole_fences(answer.parts(length, to_mrkdwn, UNBREAKABLE)))


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("**bold**, *soft*, ***both*** and ~~gone~~", "*bold*, _soft_, _*both*_ and ~gone~"),
        ("# A **big** title\nText\nmore", "*A big title*\n\nText\nmore"),
        ("[a **b** > c](https://example.com/?a=1&b=|)", "<https://example.com/?a=1&amp;b=%7C|a b &gt; c>"),
        ("![a map](https://example.com/m.png)", "<https://example.com/m.png|a map>"),
        ("<https://example.com/a>", "https://example.com/a"),
        ("* one\n  - inner\n* two\n\n7. seven\n9. nine", "• one\n    • inner\n• two\n\n7. seven\n9. nine"),
        ("> said\n> twice\n\nafter", "> said\n> twice\n\nafter"),
        ("`**a** < b`\n```python\nx = **y\n```", "`**a** &lt; b`\n\n```\nx = **y\n```"),
        ("| Item | Cost |\n|-|-|\n| **Oranges** | 4 |\n\nend", "```\nItem    | Cost\nOranges | 4\n```\n\nend"),
        ("这是**重点**内容", "这是\u200b*重点*\u200b内容"),
    ],
)
def test_markdown_becomes_mrkdwn(markdown, mrkdwn):
    assert to_mrkdwn(markdown) == mrkdwn


@pytest.mark.parametrize(
    "text",
    ["2*3*4 and 2**3**4", "__init__.py, a_b_c", "[Note]: soon", "[all](!channel)", "[Ada](@U1)", "[here](#C1)", "#"],
)
def test_what_only_looks_like_markdown_stays_as_typed(text):
    assert to_mrkdwn(text) == text


def test_no_text_becomes_a_mention():
    pieces = [*"<>[]()|`*_#\n\\ ", "](", "!channel", "@U1", "&lt;", "&#60;", "https://a.example", "```", "![", "- "]
    draw = random.Random(1)
    for _ in range(1500):
        markdown = "".join(draw.choices(pieces, k=draw.randint(1, 14)))
        assert not re.search(r"<(?!https://[^<>]*>)", to_mrkdwn(markdown)), markdown


def test_a_long_answer_is_never_broken_inside_a_link_or_an_entity():
    sent = parts("[a b c d e f](https://example.com) " * 9 + "&" * 50, 48)
    assert [part for part in sent if re.search("[<>&]", UNBREAKABLE.sub("", part))] == []
    assert "".join(sent).count("<https://example.com|a b c d e f>") == 9


def test_code_that_spans_messages_is_code_in_each():
    assert parts("```\n" + "a line of code\n" * 3 + "```", 36) == [
        "```\na line of code\na line of code\n```",
        "```\na line of code\n```",
    ]


def test_an_answer_that_is_cut_says_so_even_if_it_renders_shorter():
    assert "The answer goes on" in parts("**a**    \n" * 100, 40)[-1]
