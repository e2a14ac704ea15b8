"""npm's `ai` with an agent as its model, through `@ai-sdk/openai`."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.npm import npm_install
from tests.support.plugin import lines
from tests.support.server import ok
from tests.support.users import issue_token
from tests.support.vendors import Call, Say

PACKAGES = ("ai@7.1.5", "@ai-sdk/openai@4.0.133")
CIRCLE = Call("draw", {"shape": "circle"})


@pytest.fixture(params=["whole", "streamed"])
def converse(request, embedded, tmp_path):
    (tmp_path / "node_modules").symlink_to(npm_install(*PACKAGES) / "node_modules")
    script = shutil.copy(Path(__file__).with_name("ai_sdk_provider.mjs"), tmp_path)
    agent_id = embedded.agent(enabledTools={"slow": True, "risky": True})
    ok(embedded.api.patch(f"/agents/{agent_id}", json={"userApprovals": True}))
    given = {"baseURL": f"{embedded.url}/v1/openai", "agentId": agent_id, "streamed": request.param == "streamed"}
    given["apiKey"] = issue_token(embedded, "ada", agentIds=[agent_id])

    def converse(*questions, api="responses"):
        command = ["node", script, json.dumps(given | {"questions": questions, "api": api})]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return converse


def threads_of_runs(server):
    return [run["threadId"] for run in ok(server.api.get("/runs"))["runs"]]


@pytest.mark.parametrize("own_tool", ["slow", "risky"])
def test_tools_on_both_sides_and_a_second_question_make_one_thread(
    converse, embedded, model, marker, tmp_path, own_tool
):
    own = Call(own_tool, {"ledger": str(tmp_path / "ledger")})
    model.script(marker, Say("First.", calls=[own], thinking="Hm."), Say(calls=[CIRCLE]), Say("Done."))

    assert converse(marker, "Thanks.") == ["Done.", "echo: Thanks."]

    assert lines(tmp_path / "ledger") == ["started", "done"]
    first, second = threads_of_runs(embedded)
    assert first == second
    assert [each["content"] for each in embedded.messages(first)][-4:] == [
        "a circle",
        "Done.",
        "Thanks.",
        "echo: Thanks.",
    ]


def test_its_chat_model_calls_a_tool_within_one_run(converse, embedded, model, marker):
    model.script(marker, Say(calls=[CIRCLE]), Say("Done."))
    assert converse(marker, api="chat") == ["Done."]
    assert len(threads_of_runs(embedded)) == 1
