import os
import pty
import subprocess

import pytest

from tests.support.documents import pdf
from tests.support.server import SKERRY, eventually, ok
from tests.support.vendors import Call, Say


@pytest.fixture
def server(shared_servers):
    return shared_servers("embedded")


@pytest.fixture
def asking(server, model, marker):
    """The arguments of a question whose answer needs an approval."""
    letter = {"to": ["a@example.com"], "subject": "Hi\x9b2K", "body": "Hello"}
    model.script(marker, Say(calls=[Call("send_email", letter)]), Say("Done."))
    return "ask", marker, "--agent", server.agent(enabledTools={"send_email": True})


def test_ask_attaches_small_and_large_files(server, model, marker, tmp_path):
    files = {"q3.pdf": pdf("Revenue rose"), "big.log": b"a long log\n" * 300_000, "bad.docx": b"no"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    result = server.cli("ask", marker, *(f"--attach={tmp_path / name}" for name in files))
    assert result.returncode == 0 and "bad.docx: The file is damaged" in result.stderr
    prompt = model.requests(marker)[-1].prompt
    assert "Revenue rose" in prompt and "of 3300000 characters" in prompt
    assert ok(server.api.get(f"/threads/{result.stderr.split()[-1]}"))["thread"]["title"] == marker
    assert "does not exist" in server.cli("ask", "hi", "--attach", "ghost", cwd=tmp_path).stderr


@pytest.mark.parametrize(("typed", "was_denied"), [(b"y\n", False), (b"\n", True)])
def test_on_a_terminal_ask_prompts_for_an_approval(server, asking, typed, was_denied):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, typed)
        result = server.cli(*asking, stdin=terminal, timeout=120)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert result.stdout.strip() == "Done." and "Allow it?" in result.stderr and "\x9b" not in result.stderr
    assert ("denied" in server.messages(result.stderr.split()[-1])[-2]["content"]) == was_denied


def test_with_no_terminal_ask_says_how_to_decide_and_waits(server, asking, tmp_path):
    env, notes = server.env | {"SKERRY_URL": server.url}, tmp_path / "notes"
    with notes.open("w") as stderr:
        process = subprocess.Popen(
            [SKERRY, *asking], env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr, text=True
        )
    try:
        url = eventually(lambda: notes.read_text().partition("curl ")[2].partition(" -H")[0])
        assert server.api.post(url, json={"decision": "deny"}).is_success
        assert process.communicate(timeout=120)[0] == "Done.\n"
    finally:
        process.kill()


def test_an_answer_cannot_drive_a_terminal_and_reaches_a_pipe_unchanged(server, model, marker):
    model.script(marker, Say("Oui\xa0!\x1b[8m"))
    screen, terminal = pty.openpty()
    try:
        env = server.env | {"SKERRY_URL": server.url}
        subprocess.run([SKERRY, "ask", marker], env=env, stdout=terminal, check=True, timeout=120)
        with open(screen, encoding="utf-8", closefd=False) as shown:
            assert shown.readline() == "Oui\xa0!\\u001b[8m\n"
    finally:
        os.close(screen)
        os.close(terminal)
    assert server.cli("ask", marker).stdout == "Oui\xa0!\x1b[8m\n"
