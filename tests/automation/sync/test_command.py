"""`skerry sync`, and its loop."""

import pytest

from skerry.local import syncing
from skerry.local.api_client import ErrorReply
from tests.support.environment import free_port
from tests.support.keys import with_key
from tests.support.server import TOKEN, Server, ok
from tests.support.syncing import Line, edit_skill, installations, new_skill, prompts


@pytest.fixture
def command(shared_servers, embedded):
    profile = embedded.api.headers["X-Profile-Id"]
    return lambda url, *flags: shared_servers("embedded").cli("sync", url, "--profile", profile, *flags)


def watch(here, there, monkeypatch, *pauses, line=None):
    """Each pause between two rounds does the next thing, and the last presses Ctrl-C."""
    waiting = list(pauses)

    def pause(seconds):
        if not waiting:
            raise KeyboardInterrupt
        waiting.pop(0)()

    monkeypatch.setattr(syncing, "sleep", pause)
    with installations(here, there, line) as both:
        syncing.watch(*both, threads=True, seconds=5)


def test_it_reports_each_change_with_a_server_under_a_base_path(command, embedded, tmp_path):
    port = free_port()
    stage = Server(tmp_path, {"SKERRY_PUBLIC_URL": f"http://127.0.0.1:{port}/prod"})
    stage.port = port
    with stage:
        skill, agent = new_skill(stage, "first"), embedded.agent(systemPrompt="large enough for an upload " * 130_000)
        result = command(f"{stage.url}/prod/", "--token", TOKEN)
    assert result.stdout.splitlines()[2:] == [
        f"Created there: agent {agent}",
        f"Created here: skill {skill}",
        "Sent 1, received 1, conflicts 0, left for later 0, refused 0.",
    ]
    assert result.returncode == 0


def test_a_wrong_token_names_the_installation_that_refused_it(command, other):
    result = command(other.url, "--token", "wrong")
    assert (result.returncode, result.stderr.startswith(f"skerry: {other.url}: ")) == (1, True)


def test_an_address_with_no_scheme_is_refused(command, other):
    assert "starts with http:// or https://" in command(other.url.removeprefix("http://"), "--token", TOKEN).stderr


def test_watching_goes_on_after_the_line_was_down(embedded, other, monkeypatch, capsys):
    skill, line = new_skill(embedded, "first"), Line()
    cut, mend = lambda: setattr(line, "steps", 0), lambda: setattr(line, "steps", float("inf"))
    watch(embedded, other, monkeypatch, cut, lambda: edit_skill(other, skill, "second"), mend, line=line)
    assert prompts(embedded) == ["second"]
    assert capsys.readouterr().err.count("Trying again every 5 s.") == 1


def test_a_round_with_no_news_only_reads_and_repeats_no_refusal(embedded, other, monkeypatch, capsys):
    embedded.ask("hello")
    second, line = embedded.new_profile(), Line()
    watch(embedded, second, monkeypatch, line.requests.clear, line=line)
    assert [request.method for request in line.requests] == ["GET", "GET"]
    assert capsys.readouterr().out.count("Refused there") == 1


def test_watching_ends_when_the_key_is_revoked(embedded, other, monkeypatch):
    editor = with_key(other, "editor")
    with pytest.raises(ErrorReply) as raised:
        watch(embedded, editor, monkeypatch, lambda: ok(other.app.delete(f"/app/keys/{editor.key['id']}"), 204))
    assert raised.value.status == 401
