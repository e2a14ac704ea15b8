"""Runs that a release left unfinished in its data folder finish correctly. `make/unfinished.py` made them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.asking import answer, pending, tool_results
from tests.support.assistants import public
from tests.support.server import Server, ok, text_of
from tests.support.vendors import ModelServer, Say

CITED = "Five days [source: refunds.md]."
ANSWER = f"One moment.\n\n{CITED}"


@pytest.fixture(
    scope="module", params=sorted(Path(__file__).parent.glob("release-*/unfinished")), ids=lambda p: p.parent.name
)
def folder(request):
    return request.param


@pytest.fixture(scope="module")
def runs(folder):
    return json.loads((folder / "runs.json").read_text())


@pytest.fixture(scope="module")
def model(folder):
    """The model repeats its tools' results, so that a run's answer shows what the model was told."""

    def repeat_results(request):
        return Say(" | ".join(message.text for message in request.messages if message.role == "tool"))

    with ModelServer() as model:
        for text in ("Have Cy paid.", "Pay Cy.", "Have it counted.", "Pay both.", "Third node.", "Post it."):
            model.script(text, repeat_results)
        model.script("A refund?", Say(CITED))
        yield model


@pytest.fixture(scope="module")
def server(folder, model, plugin_environment, tmp_path_factory):
    home = tmp_path_factory.mktemp("unfinished")
    shutil.copytree(folder / "data", home / "data")
    (home / "ledger").touch()
    with Server(home, model.environment() | plugin_environment) as server:
        yield server
    assert "Traceback" not in server.log(), server.log()


def times_posted(server, text):
    return (server.folder / "ledger").read_text().split().count(text)


def completed(server, run_id):
    run = server.finished(run_id)
    assert run["status"] == "completed", run
    return run


def event_fields(server, run_id, kind, field):
    return [event[field] for event in server.events(run_id) if event["type"] == kind]


def test_a_sub_agents_request_is_answered_on_its_parent(server, runs):
    [request] = pending(server, runs["childAsks"])
    assert times_posted(server, "Cy") == 0
    ok(answer(server, runs["childAsks"], request, "allow"))
    assert json.loads(completed(server, runs["childAsks"])["content"])["content"] == "Posted Cy"
    assert times_posted(server, "Cy") == 1
    assert event_fields(server, runs["childAsks"], "TOOL_APPROVAL_REQUIRED", "toolCallId") == [request["toolCallId"]]
    assert event_fields(server, runs["childAsks"], "SUB_AGENT_STARTED", "childRunId") == [request["childRunId"]]


def test_a_parent_takes_the_answer_of_a_sub_agent_that_had_ended(server, runs, model):
    assert json.loads(completed(server, runs["childEnded"])["content"])["content"] == "There are nine."
    assert model.requests("Count.") == []


def test_a_sub_agent_that_had_ended_is_counted_once(server, runs):
    parent = completed(server, runs["childEnded"])
    [child] = event_fields(server, runs["childEnded"], "SUB_AGENT_COMPLETED", "usage")
    own_tokens = 1 + len(parent["content"].split())  # the scripted model counts one for each call and each word
    assert parent["usage"]["outputTokens"] == own_tokens + child["outputTokens"]


def test_answers_that_were_given_before_the_stop_are_obeyed(server, runs):
    allowed, denied = completed(server, runs["answered"])["content"].split(" | ")
    assert allowed == "Posted Ada"
    assert "denied" in denied
    assert (times_posted(server, "Ada"), times_posted(server, "Bob")) == (1, 0)
    assert len(event_fields(server, runs["answered"], "TOOL_APPROVAL_REQUIRED", "toolCallId")) == 2


def test_a_workflow_goes_on_and_runs_each_node_once(server, runs, model):
    run_id, nodes = runs["workflow"], ["noted", "unnoted", "asking", "last"]
    [request] = pending(server, run_id)
    ok(answer(server, run_id, request, "allow"))
    assert completed(server, run_id)["content"] == "echo: Join One. Two. Posted Di"
    assert sorted(event_fields(server, run_id, "NODE_STARTED", "nodeId")) == sorted(nodes)
    assert sorted(event_fields(server, run_id, "NODE_FINISHED", "nodeId")) == sorted(nodes)
    assert model.requests("First node.") + model.requests("Second node.") == []
    assert times_posted(server, "Di") == 1


def test_an_unsafe_tool_that_was_cut_short_is_not_run_again(server, runs):
    [result] = tool_results(server, completed(server, runs["inUnsafeTool"])["threadId"])
    assert "outcome is unknown" in result
    assert times_posted(server, "frozen") == 0


@pytest.mark.parametrize("cut_in", ["search", "answer"])
class TestAVisitorsRunThatWasCutShort:
    @pytest.fixture
    def visitor(self, server, runs, cut_in):
        completed(server, runs["visitors"][cut_in]["queued"])
        return runs["visitors"][cut_in]

    def test_it_ends_with_its_citation(self, server, visitor):
        run = completed(server, visitor["cut"])
        assert (run["content"], [source["name"] for source in run["sources"]]) == (ANSWER, ["refunds.md"])

    def test_its_events_add_up_to_its_answer(self, server, visitor):
        assert text_of(server.events(visitor["cut"])) == ANSWER

    def test_the_model_is_called_once_more_and_gets_the_search_result(self, visitor, model, cut_in):
        [request] = model.requests(f"A refund? ({cut_in})")
        assert "A refund takes five days." in request.messages[-1].text

    def test_the_visitor_sees_only_their_own_turns(self, server, visitor, cut_in):
        history = ok(public(server, visitor["agentId"], "GET", "/messages", headers=visitor["headers"]))["messages"]
        question, thanks = f"A refund? ({cut_in})", f"Thanks. ({cut_in})"
        said = ["Hello.", "echo: Hello.", question, ANSWER, thanks, f"echo: {thanks}"]
        assert [message["content"] for message in history] == said

    def test_the_model_sees_only_the_visitors_turns(self, visitor, model, cut_in):
        resumed, queued = model.requests(f"({cut_in})")
        earlier = ["Hello.", "echo: Hello.", f"A refund? ({cut_in})"]
        assert [message.text for message in resumed.messages[:-2]] == earlier
        assert [message.text for message in queued.messages] == [*earlier, ANSWER, f"Thanks. ({cut_in})"]

    def test_the_owner_still_sees_the_private_turn(self, server, visitor):
        messages = server.messages(server.run(visitor["cut"])["threadId"])
        assert "A private note." in [message["content"] for message in messages]
