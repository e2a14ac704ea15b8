import json

import pytest

from chalicelib.platform.terminal import LAYOUT, printable, printable_prose


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Zoë 王伟 🙂 C:\\new", "Zoë 王伟 🙂 C:\\new"),
        ("a\x1b[2Jb\x9b\x7f", r"a\u001b[2Jb\u009b\u007f"),
        ("run\u202eme\ufffe", r"run\u202eme\ufffe"),
        ("one\r\n\ttwo", r"one\r\n\ttwo"),
    ],
)
def test_only_what_cannot_be_seen_is_spelled_out(text, shown):
    assert printable(text) == shown
    assert printable(shown) == shown


def test_lines_and_tabs_can_be_kept():
    assert printable("one\r\n\ttwo", LAYOUT) == "one\\r\n\ttwo"


def test_json_keeps_its_meaning():
    value = {"to": "a\x9b\u202e\U000e0041\n"}
    assert json.loads(printable(json.dumps(value, ensure_ascii=False))) == value


def test_prose_keeps_the_invisible_characters_that_writing_needs():
    written = "Vraiment\u202f? Oui\xa0!\r\n\tmi\u200cxaham \U0001f469\u200d\U0001f52c"
    assert printable_prose(f"{written}\x1b[8m") == rf"{written}\u001b[8m"
