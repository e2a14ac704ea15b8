import httpx2
import pytest

from chalicelib.resources.evals import EvalCase, EvalOptions
from skerry.local import evaluating
from skerry.local.api_client import ApiClient, ErrorReply
from skerry.local.project.yaml_files import read_yaml

CASE = EvalCase(input=["Où?\nHere.\n", "no\n\n"], tool_results={"order": {"id": "12e45", "paid": "NuLL", "at": None}})
WRITTEN = "# Ours.\nagent: shop\ncases:\n  - input: Hi.  # the first\n# The judge.\njudgeModel: a/b\n"


def added_to(path):
    evaluating.add_case(path, "shop", CASE)
    return read_yaml(path, evaluating.EvalFile).cases


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (None, 1),
        ("", 1),
        ("agent: shop", 1),
        ("agent: shop\ncases:", 1),
        ("cases:  # none yet\nagent: shop\n", 1),
        ("agent: shop\ncases: []  # none yet\n", 1),
        ("agent: shop\ncases:\n  - input: Hi.\n  # the end", 2),
        ("---\nagent: shop\ncases:\n- input: |\n    Hi.\n    # Said.\n\n# The end.\n...\n", 2),
    ],
)
def test_a_case_is_added_with_its_values_as_they_were(tmp_path, text, count):
    if text is not None:
        (tmp_path / "cases.yaml").write_text(text)
    cases = added_to(tmp_path / "cases.yaml")
    assert (len(cases), cases[-1]) == (count, CASE)


@pytest.mark.parametrize(("mark", "encoding"), [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le")])
def test_a_file_from_windows_keeps_its_encoding_and_line_ends(tmp_path, mark, encoding):
    clean, saved = tmp_path / "clean.yaml", tmp_path / "saved.yaml"
    clean.write_text(WRITTEN)
    saved.write_text(mark + WRITTEN, encoding=encoding, newline="\r\n")
    assert added_to(saved) == added_to(clean)
    assert saved.read_bytes().decode(encoding) == mark + clean.read_text(encoding="utf-8").replace("\n", "\r\n")


def test_a_comment_stays_with_the_field_that_follows_the_cases(tmp_path):
    (path := tmp_path / "cases.yaml").write_text(WRITTEN)
    added_to(path)
    assert path.read_text(encoding="utf-8").endswith("# The judge.\njudgeModel: a/b\n")


def evaluated_through(monkeypatch, *troubles):
    waiting = list(troubles)

    def answer(request):
        if request.method != "POST" and waiting:
            if isinstance(trouble := waiting.pop(0), Exception):
                raise trouble
            return trouble
        ended = {"id": "evl_1", "agentId": "shop", "trials": 1, "status": "passed"}
        return httpx2.Response(200, json={"eval": ended, "results": []})

    monkeypatch.setattr(evaluating, "OUTAGE_SECONDS", 0.003)
    monkeypatch.setattr(evaluating, "LONGEST_PAUSE_SECONDS", 0.001)
    api = ApiClient(base_url="http://127.0.0.1", transport=httpx2.MockTransport(answer))
    return evaluating.evaluate(api, [EvalOptions(agent_id="shop")], [CASE])[0].evaluation


def test_the_command_waits_for_a_server_that_restarts(monkeypatch):
    assert evaluated_through(monkeypatch, httpx2.ConnectError("refused"), httpx2.Response(502)).status == "passed"


def test_it_gives_up_on_one_that_stays_away(monkeypatch):
    with pytest.raises(httpx2.ConnectError):
        evaluated_through(monkeypatch, *[httpx2.ConnectError("refused")] * 4)


def test_a_failed_clearing_up_does_not_hide_the_cause(monkeypatch):
    with pytest.raises(ErrorReply, match="The cause"):
        evaluated_through(monkeypatch, httpx2.Response(404, json={"error": "The cause."}), httpx2.Response(403))
