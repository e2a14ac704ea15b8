import pytest

from chalicelib.tools.hiding import hidden, spellings
from chalicelib.tools.services import quoted
from chalicelib.tools.user_values import RunSecrets

SECRET = 'hé/"sh+1'


@pytest.mark.parametrize(
    "echo", [SECRET, "h%C3%A9%2F%22sh%2B1", r"hé/\"sh+1", r"h\u00e9/\"sh+1", r"hé\/\"sh+1", r"h\u00e9\/\"sh+1"]
)
def test_a_secret_is_hidden_however_it_is_spelt(echo):
    assert hidden(f"bad key {echo}!", spellings([SECRET])) == "bad key [hidden]!"
    assert quoted(f"bad key {echo}!", [None, SECRET]) == "bad key [hidden]!"


def test_a_secret_that_holds_another_is_hidden_whole():
    assert hidden("secret-and-more, true", spellings(["secret", "secret-and-more", "true"])) == "[hidden], true"


def test_a_runs_short_secret_is_hidden_as_a_word_or_a_number():
    hide = RunSecrets({"pin": "1234"}).hide
    assert hide({"said": "pin 1234, order 912345", "pin": 1234}) == {
        "said": "pin [hidden], order 912345",
        "pin": "[hidden]",
    }


def test_a_runs_secret_is_hidden_without_its_scheme_and_in_a_file():
    assert RunSecrets({"header": "Bearer abc123"}).hide_bytes(b"\x89 abc123") == b"\x89 [hidden]"
